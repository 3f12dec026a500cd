"""The values that a column of numbers could take, seen or not, and the scale on which they are modelled."""

from dataclasses import dataclass

import numpy as np

from bothways.arrays import Floats, Mask

_PILE = 0.02  # of the rows, and more than two, at the least or greatest value
_COMMON = 0.1
_CEILINGS = (1.0, 100.0)  # of proportions and percentages
_NEAR_CEILING = 0.9


@dataclass(frozen=True)
class Continuum:
    lower: float
    upper: float
    """The values lie strictly between the two, but for the `pile`."""
    pile: float | None
    """A bound that many rows have, such as a spending of zero."""
    is_whole: bool

    @classmethod
    def of(cls, observed: Floats) -> "Continuum | None":
        """None if rows pile up at both ends, as on a rating scale: the observed range is then no accident."""
        least, most = float(observed.min()), float(observed.max())
        piles = [end for end in (least, most) if np.sum(observed == end) > max(_PILE * len(observed), 2)]
        at_top = np.mean(observed == most)
        if most in piles and at_top < min(_COMMON, np.mean(observed == most - 1)):  # the thinning tail of a count
            piles.remove(most)
        if len(piles) == 2 or len(np.unique(observed)) < 4:
            return None
        is_whole = bool(np.all(observed == np.rint(observed)))
        margin = 0.5 if is_whole else 0.0
        lower, upper = -np.inf, np.inf
        if least >= 0:
            lower = -margin if least == 0 else margin
            upper = next((top + margin for top in _CEILINGS if _NEAR_CEILING * top < most <= top), upper)
        if most <= 0:
            upper = margin if most == 0 else -margin
        if least in piles:
            lower = least + margin
        if most in piles:
            upper = most - margin
        return cls(lower, upper, piles[0] if piles else None, is_whole)

    def holds(self, values: Floats) -> Mask:
        return (values > self.lower) & (values < self.upper)

    def unrounded(self, values: Floats, rng: np.random.Generator) -> Floats:
        return values + rng.uniform(-0.5, 0.5, len(values)) if self.is_whole else values

    def rounded(self, values: Floats) -> Floats:
        return np.rint(values) + 0.0 if self.is_whole else values  # the sum turns -0 into 0


@dataclass(frozen=True)
class Power:
    """Box and Cox's transformation, standardised."""

    exponent: float
    centre: float = 0.0
    sd: float = 1.0

    @classmethod
    def likeliest(cls, values: Floats, x: Floats) -> "Power":
        """The values, their root or their logarithm: whichever a normal regression on `x` (column, row) fits best."""
        exponents = np.array([1.0, 0.5, 0.0] if values.min() > 0 else [1.0])
        scaled = np.array([cls(exponent).forward(values) for exponent in exponents])
        best = 0
        if len(exponents) > 1:
            residuals = scaled - np.linalg.lstsq(x.T, scaled.T, rcond=None)[0].T @ x
            jacobians = (exponents - 1) * np.log(values).mean()
            best = int(np.argmin(residuals.std(axis=1) / np.exp(jacobians)))
        return cls(float(exponents[best]), float(scaled[best].mean()), float(scaled[best].std()) or 1.0)

    def forward(self, values: Floats) -> Floats:
        scaled = np.log(values) if self.exponent == 0 else values**self.exponent / self.exponent
        return (scaled - self.centre) / self.sd

    def back(self, standardised: Floats) -> Floats:
        """NaN where no value has this root."""
        scaled = self.centre + self.sd * standardised
        if self.exponent == 1:
            return scaled
        if self.exponent == 0:
            return np.exp(scaled)
        return np.where(scaled > 0, self.exponent * scaled, np.nan) ** (1 / self.exponent)
