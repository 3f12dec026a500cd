"""Values of a model's parameters, by name: one estimate, or many draws."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from bothways.arrays import Floats

_CENTRAL_SHARE = 0.8


@dataclass(frozen=True)
class Parameters:
    """Every array has one row for each draw: the first chain's steps, then the second's. An estimate is one row."""

    coefficients: Floats
    """Working coefficients (see design/coding.py), one run for each linear predictor of the mean."""
    further: dict[str, Floats] = field(default_factory=dict)
    """The family's own, such as sigma. One with a formula has working coefficients (draw, q), on the log scale."""
    partials: Floats | None = None
    """With autoregressive errors, the inverse hyperbolic tangents of the partial autocorrelations."""
    factors: tuple[Floats, ...] = ()
    """For each grouping, F (draw, p, p) such that its standardised effects have covariance F F'."""
    chains: int = 1
    visit_roots: Floats | None = None
    """L (draw, visit, visit), lower triangular, where the errors have the free covariance sigma^2 L L'."""
    effects: tuple[Floats, ...] = ()
    """For each grouping, its levels' standardised effects (draw, levels, p), where a fit keeps them."""
    heavy_tailed: bool = False
    """Whether a coefficient has no posterior variance, so that a few draws can carry their mean away."""

    def __len__(self) -> int:
        return len(self.coefficients)

    @property
    def steps(self) -> int:
        return len(self) // self.chains

    @property
    def with_partials(self) -> Floats:
        """All that a forecast's mean depends on."""
        return self.coefficients if self.partials is None else np.c_[self.coefficients, self.partials]

    def by_chain(self, values: Floats) -> Floats:
        """(..., draw) -> (..., chain, step)."""
        return values.reshape(*values.shape[:-1], self.chains, self.steps)

    def part(self, some: slice | np.ndarray, chains: int = 1) -> "Parameters":
        return self._mapped(lambda values: values[some], chains)

    def thinned(self, most: int) -> "Parameters":
        """Evenly spaced steps of every chain; or, if that leaves too few steps to a chain, of the first chains."""
        if len(self) <= most:
            return self
        chains = min(self.chains, max(most // min(self.steps, 25), 1))
        steps = np.linspace(0, self.steps - 1, min(most // chains, self.steps)).astype(int)
        return self.part((np.arange(chains)[:, None] * self.steps + steps).ravel(), chains)

    def typical(self) -> "Parameters":
        """The mean of the coefficients, and the median of the rest, whose means need not exist."""
        if len(self) == 1:
            return self
        medians = replace(self, coefficients=self.coefficients[:1])._mapped(lambda v: np.median(v, axis=0)[None], 1)
        central = self.coefficients
        if self.heavy_tailed:  # whole draws are left out, which keeps the coefficients in step with each other
            gaps = np.abs(central - np.median(central, axis=0))
            distances = np.max(gaps / np.maximum(np.median(gaps, axis=0), 1e-300), axis=1)
            central = central[distances <= np.quantile(distances, _CENTRAL_SHARE)]
        return replace(medians, coefficients=central.mean(axis=0)[None])

    def _mapped(self, change: Callable[[Floats], Floats], chains: int) -> "Parameters":
        return Parameters(
            change(self.coefficients),
            {name: change(values) for name, values in self.further.items()},
            None if self.partials is None else change(self.partials),
            tuple(map(change, self.factors)),
            chains,
            None if self.visit_roots is None else change(self.visit_roots),
            tuple(map(change, self.effects)),
            heavy_tailed=self.heavy_tailed,
        )
