"""Why a fit differs from the others, how much its prior matters, and its effects. See docs/explanations.md."""

from dataclasses import dataclass
from typing import Literal

Route = Literal["exact", "reweighted", "refitted"]
Cause = Literal["prior", "shape", "error_model", "monte_carlo"]
GROUP_SDS, THRESHOLDS = "group_sd", "thresholds"
Setting = tuple[tuple[str, str], ...]
"""Columns of the data, each with a level or a value as it is printed."""


@dataclass(frozen=True)
class Split:
    """A Bayesian number less a frequentist one. The parts that are known add up to the total."""

    total: float
    prior: float | None
    shape: float | None
    error_model: float | None
    monte_carlo: float | None
    """Known only where the posterior has an exact form. Otherwise it hides in the other parts."""
    mcse: float = 0.0
    mcse_prior: float = 0.0
    mcse_shape: float = 0.0

    @property
    def systematic(self) -> float:
        return self.total - (self.monte_carlo or 0.0)


@dataclass(frozen=True)
class Gap:
    index: int
    """Of the coefficient, in `Fit.estimates`."""
    reference: str
    """The label of the frequentist fit."""
    verdict: Literal["agree", "differ slightly", "differ"]
    size: float
    """The larger of the two gaps, each over its threshold of agreement."""
    about: Literal["estimate", "width"]
    cause: Cause | None
    estimate: Split
    width: Split


@dataclass(frozen=True)
class Shift:
    """What another prior adds to a posterior mean, and to the width of its interval."""

    mean: float
    width: float
    mcse: float
    mcse_width: float
    route: Route


@dataclass(frozen=True)
class Sensitivity:
    index: int
    prior_sd: float
    """In the coefficient's units: a conjugate prior's is taken at the estimated sigma."""
    flat: Shift | None
    weaker: Shift | None
    stronger: Shift | None
    conflict_p: float | None
    conflict: bool
    sensitive: bool | None
    size: float
    """The largest change, over its threshold."""


@dataclass(frozen=True)
class VarianceSensitivity:
    """Of one parameter, to one of the priors beside the coefficients'."""

    prior: str
    """GROUP_SDS, THRESHOLDS, or the name of one of the family's parameters."""
    index: int
    weaker: Shift | None
    stronger: Shift | None
    sensitive: bool | None
    size: float


@dataclass(frozen=True)
class Tipping:
    index: int
    sd: float | None = None
    mcse: float = 0.0
    route: Route | None = None


@dataclass(frozen=True)
class PredictiveCheck:
    """A summary of the response, and its central 95% over data sets drawn from the prior."""

    statistic: str
    observed: float
    lower: float
    upper: float
    mcse_lower: float
    mcse_upper: float
    p_value: float
    mcse: float
    surprising: bool


@dataclass(frozen=True)
class PriorPredictive:
    checks: tuple[PredictiveCheck, ...]
    observations: int
    sigma_fixed: bool


@dataclass(frozen=True)
class EffectCurve:
    """The fitted mean along one predictor."""

    column: str
    outcome: str
    grid: tuple[float, ...]
    levels: tuple[str, ...]
    is_date: bool
    estimate: tuple[float | None, ...]
    lower: tuple[float | None, ...]
    upper: tuple[float | None, ...]
    within: Setting = ()
    """The level of a factor that the predictor interacts with."""


@dataclass(frozen=True)
class Comparison:
    """One effect on each of its scales. A scale names a row of `Fit.estimates`, with `outcome`, or is empty."""

    level: str = ""
    baseline: str = ""
    """Both are empty for a slope."""
    within: Setting = ()
    """Empty for the average over all observations."""
    outcome: str = ""
    difference: str = ""
    ratio: str = ""
    link: str = ""
    """The change of the linear predictor, if there is a ratio, which is its exponential. It has the p-value."""
    standardised: str = ""
    """In SDs of the response if `Effects.response_sd` is known. Otherwise the ratio, or else the difference, per SD."""
    corrected_difference: str = ""
    corrected_ratio: str = ""
    corrected_link: str = ""
    hazard_ratio: str = ""
    """Beside a ratio of times."""
    typical_difference: str = ""
    """Where `difference` is averaged over the groups: that in a group whose effects are zero."""
    count_ratio: str = ""
    count_link: str = ""
    zero_ratio: str = ""
    zero_link: str = ""
    """In a model of two parts, `ratio` is of the overall means. These are each part's, if the change moves it."""

    def on(self, ratio: str, link: str) -> "Comparison":
        """The same change, on the scale of one part."""
        return Comparison(self.level, self.baseline, self.within, self.outcome, ratio=ratio, link=link)

    @property
    def direction(self) -> str:
        """The name, in a Bayesian fit's statistics, of the probability that the effect is an increase."""
        term = self.link or self.difference
        return f"probability_positive({self.outcome}: {term})" if self.outcome else f"probability_positive({term})"


@dataclass(frozen=True)
class CellMean:
    cell: Setting = ()
    term: str = ""
    outcome: str = ""
    typical: str = ""
    """Where `term` is averaged over the groups: the mean of a group whose effects are zero."""


@dataclass(frozen=True)
class Answer:
    """What a fit says of one column of the data."""

    column: str = ""
    kind: Literal["slope", "levels", "quartiles"] = "slope"
    is_coefficient: bool = True
    """Whether the column is in no interaction and no curve."""
    adjusted_for: tuple[str, ...] = ()
    modifiers: tuple[str, ...] = ()
    """The other columns that it interacts with."""
    comparisons: tuple[Comparison, ...] = ()
    """The averages, and then the effects within each modifier's levels, or at quartiles."""
    doubling: tuple[Comparison, ...] = ()
    """Of a number that enters only by its logarithm: the average effect of doubling it."""
    means: tuple[CellMean, ...] = ()
    """On the response's scale, in each cell of this factor and the factors that it interacts with."""
    curves: tuple[EffectCurve, ...] = ()
    """Where a number is in an interaction: the mean along it, at each level or quartile of the other column."""
    sd: float | None = None
    """Of a numeric column, if its standardised effect is per standard deviation."""


@dataclass(frozen=True)
class Effects:
    """The numbers are derived rows of `Fit.estimates`, under these terms."""

    ratio: str = ""
    ratios: tuple[tuple[str, str], ...] = ()
    """Each coefficient's term, and its ratio's."""
    marginal: tuple[str, ...] = ()
    repeated: tuple[str, ...] = ()
    """The marginal effects that equal a coefficient."""
    omitted: tuple[str, ...] = ()
    """Predictors without a marginal effect."""
    curves: tuple[EffectCurve, ...] = ()
    held: tuple[tuple[str, str], ...] = ()
    answers: tuple[Answer, ...] = ()
    """For each column in focus or, without a focus, each predictor in the formula's order."""
    answer_ratio: str = ""
    """What the answers' ratios are ratios of: `ratio`, or "geometric mean" for a response that is a logarithm."""
    exposure: str = ""
    """Under a log link with an offset: the answers' differences, means and curves are for one unit of this."""
    absorbed: tuple[str, ...] = ()
    """The columns whose own effects are lost in the fixed effects."""
    response_sd: float | None = None
    """If standardised effects are in standard deviations of the response."""
    correction: Literal["", "dispersion", "hc3"] = ""
    """The covariance behind the corrected rows. Only the fit whose residuals were checked has them."""

    @property
    def comparisons(self) -> list[Comparison]:
        return [comparison for answer in self.answers for comparison in (*answer.comparisons, *answer.doubling)]


@dataclass(frozen=True)
class Explanation:
    gaps: tuple[Gap, ...] = ()
    sensitivities: tuple[Sensitivity, ...] = ()
    tipping: tuple[Tipping, ...] = ()
    predictive: PriorPredictive | None = None
    effects: Effects | None = None
    failed: tuple[str, ...] = ()
    """The steps whose arithmetic broke down."""
    variance_sensitivities: tuple[VarianceSensitivity, ...] = ()

    @property
    def verdicts(self) -> list[Sensitivity | VarianceSensitivity]:
        return [*self.sensitivities, *self.variance_sensitivities]
