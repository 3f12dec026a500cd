"""The Fit that every method returns. A number that does not exist, or does not apply, is None."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import Field

from bothways.config.catalogue import Interval
from bothways.formula.hypotheses import Statement
from bothways.results.conventions import Convention
from bothways.results.criticism import Criticism
from bothways.results.explanation import Explanation
from bothways.results.instruments import Identification

LASSO_HYPERPRIOR = (1.0, 1.78)  # the shape and rate of lambda^2, as in Park and Casella (2008)
LKJ_SHAPE = 1.0
COMPLETE_CASES = "complete_cases("

TermTest = Literal[
    "F",
    "likelihood ratio",
    "penalised likelihood ratio",
    "Satterthwaite",
    "Wald",
    "robust Wald",
    "design-based Wald",
    "D1",
]
Solving = Literal["exact", "one step", "effects held", "linear", "normal"]
VarianceIntervals = Literal["", "profile", "Wald"]


@dataclass(frozen=True)
class Estimate:
    role: str
    outcome: str
    term: str
    estimate: float | None = None
    sd: float | None = None
    lower: float | None = None
    upper: float | None = None
    p_value: float | None = None
    mcse: float | None = None
    mcse_sd: float | None = None
    mcse_lower: float | None = None
    mcse_upper: float | None = None
    ess_bulk: float | None = None
    ess_tail: float | None = None
    rhat: float | None = None
    mcse_p_value: float | None = None
    fmi: float | None = None
    """The fraction of missing information. Only a pooled row has these two."""

    @property
    def key(self) -> tuple[str, str, str]:
        return self.role, self.outcome, self.term

    @property
    def label(self) -> str:
        return f"{self.outcome}: {self.term}" if self.outcome else self.term


@dataclass(frozen=True)
class Prediction:
    row: int
    outcome: str
    kind: str
    """`mean`, `new` for a new observation, or `typical` for the mean with all group effects at zero.
    For a censored response it is `survival`, up to the time in `outcome`."""
    estimate: float | None = None
    lower: float | None = None
    upper: float | None = None
    mcse: float | None = None
    mcse_lower: float | None = None
    mcse_upper: float | None = None


@dataclass(frozen=True)
class AnovaRow:
    type: int
    term: str
    df: float
    sum_sq: float | None
    """Or the deviance or χ² that the term explains."""
    f: float | None = None
    p_value: float | None = None
    den_df: float | None = None
    """Of an F test: the denominator's degrees of freedom."""
    test: TermTest | Literal[""] = ""
    mcse_f: float | None = None
    mcse_p_value: float | None = None
    """Only a pooled test has these two."""


@dataclass(frozen=True)
class Hypothesis:
    """One of the config's, in printed terms. Its p-value or probability is among the fit's statistics."""

    name: str
    statements: tuple[Statement, ...]
    df: int = 0
    chi_squared: float | None = None
    den_df: float | None = None
    """With it, the Wald test of equalities is by F = chi_squared / df."""
    untested: str = ""
    """Why a frequentist fit has no test."""

    @property
    def is_equality(self) -> bool:
        return self.statements[0].relation == "="

    @property
    def p_value(self) -> str:
        return f"p_value({self.name})"

    @property
    def probability(self) -> str:
        return f"probability({self.name})"


@dataclass(frozen=True)
class Learnt:
    """What the `auto` prior took from the data."""

    centres: tuple[float, ...]
    """The intercept-only fit, one for each linear predictor."""
    added: dict[str, float]
    """For each widened effect, its further variance as a multiple of the one that all slopes share."""


@dataclass(frozen=True)
class HorseshoeUsed:
    """Its scales are those of the slopes of standardised columns."""

    expected: float
    slopes: int
    global_scale: float
    """Of the half-Cauchy prior on tau. With normal errors it is in units of sigma."""
    slab_scale: float


@dataclass(frozen=True)
class PriorUsed:
    kind: Literal["flat", "auto", "given", "partly given", "laplace", "horseshoe"]
    means: tuple[float, ...] = ()
    sds: tuple[float, ...] = ()
    """Marginal, one for each coefficient. In units of sigma if `scaled_by_sigma`."""
    correlated: bool = False
    scaled_by_sigma: bool = False
    a: float | None = None
    b: float | None = None
    sigma_from_residuals: bool = False
    """Whether sigma keeps the posterior that it has under a flat prior, on n - k degrees of freedom."""
    auto_form: Literal["centred", "origin"] | None = None
    auto_slopes: int = 0
    learnt: Learnt | None = None
    auto_sd: float = 0.0
    group_scale: float = 0.0
    log_normal: dict[str, tuple[float, float]] = field(default_factory=dict)
    """The mean and sd of the logarithm of each of the family's own parameters."""
    dfs: tuple[float | None, ...] = ()
    """Of a Student t prior, whose scales are then in `sds`. None for a coefficient whose prior is normal."""
    horseshoe: HorseshoeUsed | None = None
    """With it, `sds` has the slab's scale in each slope's units."""


@dataclass(frozen=True)
class PenaltyPath:
    penalties: tuple[float, ...]
    slopes: dict[str, tuple[float, ...]]
    """The largest ones, on the scale on which they are penalised."""
    errors: tuple[float, ...]
    """Of cross-validation, if it was used."""
    standard_errors: tuple[float, ...]


@dataclass(frozen=True)
class Sampler:
    name: str
    chains: int
    draws: int
    """In all chains together, as is `cap`."""
    warmup: int
    """Steps of each chain."""
    target: int
    cap: int
    acceptance: float | None = None
    divergences: int | None = None


@dataclass(frozen=True)
class Bootstrap:
    """How the Bayesian bootstrap drew. Nothing here depends on the seed."""

    draws: int
    clusters: tuple[int, ...]
    """How many weights each way of clustering has. A row may be a cluster."""
    solving: Solving
    medians: bool
    """Whether the estimates are medians, and each sd half the central 68% interval."""
    least_df: float
    most_stretch: float
    """Of the widening for a small sample, over its axes."""


@dataclass(frozen=True)
class Integration:
    """How maximum likelihood integrated over the group effects, where the errors are not simply normal."""

    method: Literal["quadrature", "Laplace", "exact"]
    points: int = 0
    """Of quadrature, along each effect."""
    doubtful: bool = False
    """Whether Laplace's approximation may bias the estimates."""


@dataclass(frozen=True)
class ImputedValues:
    """Of one column, over all imputations: their moments, or the count of each level."""

    name: str
    settled: bool
    """Whether their mean had stopped drifting from sweep to sweep."""
    mean: float | None = None
    sd: float | None = None
    levels: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Pooling:
    """Of a fit to several completed data sets."""

    imputations: int
    imputed: tuple[ImputedValues, ...] = ()
    complete_cases: float = 0
    """How many observations the same fit has without imputation. Its rows are named by `on_complete_cases`."""
    no_complete_cases: str = ""
    """Why there is no such fit."""


def on_complete_cases(term: str) -> str:
    return f"{COMPLETE_CASES}{term})" if term else ""


@dataclass(frozen=True)
class Marginal:
    """One parameter's posterior density, on an even grid from `start` to `stop`."""

    start: float
    stop: float
    scale: float
    heights: tuple[float, ...]
    """The density times `scale`."""
    errors: dict[str, float]
    """For each summary, sqrt(n) times its standard error from n independent draws."""


@dataclass(frozen=True)
class Sketch:
    """What the report shows of the draws."""

    marginals: tuple[Marginal, ...]
    """In the order of `Fit.draws`."""
    traced: int = 0
    """Which parameter `trace` follows: the slowest."""
    trace: tuple[tuple[float, ...], ...] = ()
    """The first steps of the first chains."""


@dataclass(frozen=True)
class Fit:
    interval: Interval
    estimates: tuple[Estimate, ...]
    status: Literal["ok", "not_estimable", "not_converged"] = "ok"
    predictions: tuple[Prediction, ...] = ()
    curve: tuple[Prediction, ...] = ()
    statistics: dict[str, float | None] = field(default_factory=dict)
    statistic_errors: dict[str, float | None] = field(default_factory=dict)
    """The Monte Carlo error of each statistic that depends on draws."""
    anova: tuple[AnovaRow, ...] = ()
    hypotheses: tuple[Hypothesis, ...] = ()
    prior: PriorUsed | None = None
    sampler: Sampler | None = None
    notes: tuple[str, ...] = ()
    """What a reader must know before using the numbers."""
    software: tuple[str, ...] = ()
    """The libraries that made the fit, beyond NumPy and SciPy."""
    path: PenaltyPath | None = None
    autocorrelation: tuple[float, ...] = ()
    """Of the residuals, from lag 1."""
    unpooled: tuple[float | None, ...] = ()
    """For each group effect, what the group's own rows say."""
    variance_intervals: VarianceIntervals = ""
    """How a frequentist fit of a mixed model found the intervals of its variance components."""
    integration: Integration | None = None
    pooling: Pooling | None = None
    identification: Identification | None = None
    conventions: tuple[Convention, ...] = ()
    """Only for a fit that printed numbers are checked against."""
    conventional_df: float | None = None
    """One fewer than the clusters, where intervals may have been widened because few of them carry an estimate."""
    bootstrap: Bootstrap | None = None
    assumes: str = ""
    """About dependence and variance, in the words of config/assumptions.py."""
    criticism: Criticism | None = None
    explanation: Explanation | None = None
    sketch: Sketch | None = None
    solution: Any = field(default=None, compare=False, repr=False)
    """The joint uncertainty, in working coefficients: see inference/solution.py. It is not stored."""
    draws: Any = field(default=None, compare=False, repr=False)
    """An array (parameter, chain, draw), for the coefficients and auxiliary terms, which lead `estimates`."""
    forecaster: Annotated[Any, Field(exclude=True)] = field(default=None, compare=False, repr=False)
    """From a Design with other rows to predict for, to the `predictions` that it would have had. It is not stored."""
    label: str = ""
    method: str = ""
    seed: int = 0

    @property
    def sigma(self) -> float | None:
        return next((e.estimate for e in self.estimates if e.key == ("auxiliary", "", "sigma")), None)


def tabled_tests(fits: Sequence[Fit]) -> Fit | None:
    """The fit whose tests of terms are in anova.csv: the first that has all three types, or else any."""
    tested = [fit for fit in fits if fit.anova]
    return min(tested, key=lambda fit: fit.anova[0].type, default=None)


def finite(number: Any) -> float | None:
    return float(number) + 0.0 if number is not None and math.isfinite(number) else None
