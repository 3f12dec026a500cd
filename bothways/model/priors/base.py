"""What every prior shares. Each says its own words, from what a fit stores of it."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from bothways.arrays import Floats
from bothways.design.design import Design
from bothways.design.reduction import Reduction
from bothways.results import PriorUsed

MOST_LISTED = 6
GLOBAL_SCALE = "global scale"


class Wording(NamedTuple):
    in_paper: str
    """Completes "estimated with ..."."""
    formulas: tuple[str, ...]
    """In Typst."""
    sentence: str = ""
    """Beside the formulas. It may hold $math$, and {terms}."""
    terms: str = ""
    """The user's own names, which must not be read as markup."""
    tabulated: bool = False
    """Whether a reader needs each coefficient's mean and sd beside the formulas."""
    reference: str = ""
    """The key of the work to cite after `in_paper`."""


class Numerals(Protocol):
    """The report's ways to write a number."""

    def significant(self, value: float, figures: int = ...) -> str: ...

    def in_math(self, value: float, figures: int = ...) -> str: ...


@dataclass(frozen=True)
class NormalPrior:
    """The log density is -|root (gamma - mean)|^2 / 2. A flat prior's root has no rows.

    Under a scale mixture the root has a row for each printed coefficient, and the variances of some rows are random.
    """

    root: Floats
    mean: Floats
    used: PriorUsed

    @property
    def flat(self) -> bool:
        return not len(self.root)

    @property
    def is_mixture(self) -> bool:
        return bool(self.used.dfs or self.used.horseshoe)

    @property
    def hyperparameters(self) -> tuple[str, ...]:
        """Their logs end a sampler's states. They are not printed: the global scale has no posterior mean."""
        return (GLOBAL_SCALE, "slab scale") if self.used.horseshoe else ()

    @property
    def dfs(self) -> Floats:
        """Of each row, and infinite where it is not Student's t."""
        unprinted = [None] * (len(self.root) - len(self.used.dfs))  # which come first
        return np.array([df or np.inf for df in (*unprinted, *self.used.dfs)], dtype=float)

    @property
    def a(self) -> float:
        """With normal errors, the precision is Gamma(a/2, b/2)."""
        return self.used.a or 0.0

    @property
    def b(self) -> float:
        return self.used.b or 0.0


def response_sd(design: Design, reduction: Reduction) -> float:
    """Of the response less any offset, unless the offset explains it to the last digit."""
    sd = float(np.linalg.norm(reduction.spread[:, -1])) * (design.n / (design.n - 1)) ** 0.5
    return sd or float(np.std(design.store.read("y"), ddof=1))


def error_variance(design: Design, reduction: Reduction) -> float:
    if reduction.rss > 0:
        return float(reduction.rss / (design.n - reduction.rank))
    # sigma^2 belongs to a row of weight 1, so it carries the units of precision weights.
    return float(response_sd(design, reduction) ** 2 * reduction.total_weight / design.n)


def printed_moments(used: PriorUsed) -> list[tuple[float, float]]:
    """Each coefficient's mean and sd. Rounding leaves a mean of zero a few ulps off."""
    return [(mean if abs(mean) > 1e-12 * sd else 0.0, sd) for mean, sd in zip(used.means, used.sds, strict=True)]


def normal_formula(used: PriorUsed, quantity: str, mean: str, scale: str, shape: str = "") -> str:
    """Its covariance is scale times shape, and for a conjugate prior times sigma^2."""
    if used.scaled_by_sigma:
        quantity += " | sigma^2"
        scale += " sigma^2"
    covariance = " thin ".join(filter(None, (scale.strip(), shape)))
    return f'{quantity} tilde "Normal"({mean}, {covariance})'
