"""What is kept of chains whose states are too large to store: evenly spaced draws, and every chain's moments."""

import numpy as np

from bothways.arrays import Floats

_FEWEST_STEPS, _FEWEST_CHAINS = 50, 2


class ThinnedDraws:
    def __init__(self, first: Floats, numbers: int) -> None:
        """`first` is a state (chains, dimension), and about so many `numbers` are kept."""
        most = numbers // first.shape[1]
        self.chains = min(max(most // _FEWEST_STEPS, _FEWEST_CHAINS), len(first))
        self.most_steps = max(most // self.chains, _FEWEST_STEPS)
        self.states: list[Floats] = []
        self.steps, self.stride = 0, 1
        self.origin = first.mean(axis=0)
        self.sums, self.squares = np.zeros((2, *first.shape))

    def add(self, state: Floats) -> None:
        if self.steps % self.stride == 0:
            self.states.append(state[: self.chains].copy())
            if len(self.states) > self.most_steps:
                self.states, self.stride = self.states[::2], 2 * self.stride
        self.steps += 1
        gaps = state - self.origin
        self.sums += gaps
        self.squares += gaps**2

    def draws(self) -> Floats:
        """(draw, dimension): the first chain's steps, then the second's."""
        return np.stack(self.states, axis=1).reshape(-1, len(self.origin))

    def rhat(self) -> Floats:
        """Gelman and Rubin's, over every step of every chain. It is infinite where no chain has moved."""
        means = self.sums / self.steps
        within = np.mean(self.squares / self.steps - means**2, axis=0)
        with np.errstate(all="ignore"):
            squared = (1 + means.var(axis=0, ddof=1) / within) * (self.steps - 1) / self.steps
        return np.sqrt(np.where(within > 0, squared, np.inf))
