"""Independence Metropolis from a multivariate t: very fast, and right only where its weights are even."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bothways import progress
from bothways.arrays import Floats, Integers
from bothways.sampling.proposal import Proposal
from bothways.sampling.target import Squeeze, Target, safe_log_density

PILOT_DRAWS = 2000
_AT_ONCE = 250
_WIDEST_SQUEEZE = 0.2


class UnevenWeightsError(Exception):
    """The run has shown that its proposal does not cover the posterior."""


class Proposals(NamedTuple):
    points: Floats
    log_proposal: Floats
    log_weights: Floats
    slack: Floats
    """How far each log weight may be from the exact one."""

    def part(self, some: slice | Integers) -> "Proposals":
        return Proposals._make(field[some] for field in self)


class IndependenceKernel:
    name = "Independence Metropolis"
    chains = 8
    warmup = 0  # the chains start from the pilot, resampled by weight
    stride = 1024
    default_cap = 1_000_000
    divergences = None

    def __init__(
        self,
        target: Target,
        proposal: Proposal,
        rng: np.random.Generator,
        squeeze: Squeeze | None = None,
        hopeless: float = 0.0,
        is_safe: Callable[["IndependenceKernel"], bool] = lambda _: True,
    ) -> None:
        """The pilot stops early if its first draws have an efficiency below `hopeless`.

        `advance` raises UnevenWeightsError as soon as the weights so far are not safe.
        """
        self.target, self.proposal, self.rng, self.squeeze = target, proposal, rng, squeeze
        self.is_safe = is_safe
        self.dimension = len(proposal.shapes[0].centre)
        self.log_weights: list[Floats] = []
        self.accepted = self.proposed = 0
        self.pilot = self._propose(_AT_ONCE)
        if self.efficiency >= hopeless:
            self.pilot = _joined(self.pilot, self._propose(PILOT_DRAWS - _AT_ONCE))
        self.current = self.resample(self.chains)
        self.latest = self.pilot
        self.unused = self.pilot  # proposals do not depend on the chains, so the pilot's serve first
        self.draws_per_ess = 1.3 / max(self.efficiency, 0.1) ** 2

    @property
    def efficiency(self) -> float:
        """(sum w)^2 / (S sum w^2) over all proposals so far."""
        return float(1 / np.mean(_relative(np.concatenate(self.log_weights)) ** 2))

    @property
    def greatest_weight(self) -> float:
        """Over the mean weight."""
        return float(_relative(np.concatenate(self.log_weights)).max())

    def weighted_points(self) -> tuple[Floats, Floats]:
        """The latest proposals, which hold any that stopped the run, with weights that sum to 1."""
        return self.latest.points, _relative(self.latest.log_weights) / len(self.latest.points)

    @property
    def acceptance(self) -> float:
        return self.accepted / self.proposed

    def resample(self, count: int) -> Proposals:
        """Distinct pilot points, chosen by weight."""
        keys = self.pilot.log_weights + self.rng.gumbel(size=len(self.pilot.points))
        return self.pilot.part(np.argsort(-keys, kind="stable")[:count])

    def advance(self, steps: int) -> Floats:
        count = steps * self.chains
        spare, self.unused = self.unused.part(slice(count)), self.unused.part(slice(count, None))
        fresh = self._propose(count - len(spare.points))
        if not self.is_safe(self):
            self.latest = _joined(self.pilot, fresh)
            raise UnevenWeightsError
        pool = _joined(self.current, spare, fresh)
        held = self._decide(pool, self.rng.standard_exponential((steps, self.chains)))
        self.accepted += int(np.sum(held[1:] != held[:-1]))
        self.proposed += count
        self.current = pool.part(held[-1])
        return pool.points[held[1:]]

    def _decide(self, pool: Proposals, luck: Floats) -> Integers:
        """Which of the pool each chain holds at first and after each step.

        A weight is computed exactly only where its slack could change a decision. So the chain is the exact one.
        """
        _, _, weights, slack = pool
        offered = np.arange(len(weights)).reshape(-1, self.chains)
        new = offered[1:]
        held: Integers = offered
        while True:
            held = _settled(offered, held, weights, weights[new] + luck)
            old = held[:-1]
            with np.errstate(invalid="ignore"):
                close = np.abs(weights[new] + luck - weights[old]) < slack[new] + slack[old]
            if not close.any():
                return held
            self._make_exact(pool, np.unique(np.where(slack[new] > slack[old], new, old)[close]))

    def _propose(self, count: int) -> Proposals:
        points, log_proposal = self.proposal.draw(count, self.rng)
        values, slack = self.squeeze(points) if self.squeeze else (np.zeros(count), np.full(count, np.inf))
        found = Proposals(points, log_proposal, values - log_proposal, slack)
        self._make_exact(found, np.flatnonzero(~(slack <= _WIDEST_SQUEEZE)))
        self.log_weights.append(found.log_weights)
        return found

    def _make_exact(self, pool: Proposals, which: Integers) -> None:
        for start in range(0, len(which), _AT_ONCE):
            progress.report("proposal", self.proposed + start)
            some = which[start : start + _AT_ONCE]
            pool.log_weights[some] = safe_log_density(self.target, pool.points[some]) - pool.log_proposal[some]
        pool.slack[which] = 0.0


def _settled(offered: Integers, held: Integers, weights: Floats, hurdles: Floats) -> Integers:
    """Takes all steps at once, from a guess. Each round corrects at least the earliest wrong step."""
    while True:
        taken = offered.copy()
        taken[1:] *= hurdles > weights[held[:-1]]
        guess, held = held, np.maximum.accumulate(taken, axis=0)
        if np.array_equal(guess, held):
            return held


def _joined(*parts: Proposals) -> Proposals:
    return Proposals._make(map(np.concatenate, zip(*parts, strict=True)))


def _relative(log_weights: Floats) -> Floats:
    weights = np.exp(log_weights - log_weights.max())
    return weights / weights.mean()
