"""What the model checks and the measures of predictive accuracy found, for one fit."""

from dataclasses import dataclass

SIGNIFICANCE = 0.01
"""Of every check that is a test."""
GREATEST_INFLATION = 10.0
GREATEST_COOK = 0.5
LEAST_SERIAL_CORRELATION = 0.1
"""Below this, standard errors are off by under about a tenth."""
OVERDISPERSED = "is overdispersed for"
"""The words that mark a fit's note on overdispersion."""
GAPS, INNOVATIONS = "gaps", "innovations"
"""What a check of serial correlation may be `about`: rows that are not one unbroken series, or a model with `ar`."""
_WORRYING_DISPERSION = 1.5
_VALUE_NAMES = {"influence": "cooks_distance", "collinearity": "variance_inflation"}


@dataclass(frozen=True)
class Part:
    """A check's test of one term or, if `term` is empty, of all together. It has no numbers if it was not made."""

    term: str
    df: int
    chi_squared: float | None = None
    p_value: float | None = None
    is_score: bool = False
    """Whether it is a score test, and not a likelihood ratio."""


@dataclass(frozen=True)
class Check:
    name: str
    failed: bool = False
    value: float | None = None
    p_value: float | None = None
    about: str = ""
    """The term, row or class that the value belongs to, or the direction of a departure."""
    skipped: str = ""
    """Why the check could not be made."""
    cause: str = ""
    """Of collinearity: the fixed effects that explain it, which makes it no fault."""
    parts: tuple[Part, ...] = ()

    @property
    def inconclusive(self) -> bool:
        """Large enough to matter, though the test cannot rule out chance."""
        sizes = {"overdispersion": _WORRYING_DISPERSION, "influence": GREATEST_COOK}
        return not self.failed and self.name in sizes and (self.value or 0) > sizes[self.name]


@dataclass(frozen=True)
class Point:
    row: int
    """Among the rows used, from 1."""
    fitted: float
    residual: float
    normal_score: float
    leverage: float
    cook: float | None


@dataclass(frozen=True)
class CalibrationBin:
    outcome: str
    predicted: float
    observed: float
    lower: float
    upper: float


@dataclass(frozen=True)
class EffectQuantiles:
    """Some of one group effect's sorted values, over their sd, beside those of a normal sample."""

    name: str
    normal_scores: tuple[float, ...]
    values: tuple[float, ...]


@dataclass(frozen=True)
class TimeTest:
    """Of whether a hazard ratio changes with time."""

    term: str
    """Empty for all terms together."""
    chi_squared: float
    df: int
    p_value: float


@dataclass(frozen=True)
class Period:
    time: float
    estimate: float
    sd: float


@dataclass(frozen=True)
class Drift:
    """A log hazard ratio over all follow-up, and in periods of it."""

    term: str
    estimate: float
    periods: tuple[Period, ...]


@dataclass(frozen=True)
class Diagnosis:
    """Of the model itself, so only one fit of an analysis carries it."""

    source: str
    """The fit whose residuals were checked."""
    checks: tuple[Check, ...]
    points: tuple[Point, ...] = ()
    calibration: tuple[CalibrationBin, ...] = ()
    time_tests: tuple[TimeTest, ...] = ()
    drifts: tuple[Drift, ...] = ()
    shape: tuple[tuple[float, float], ...] = ()
    """Survival by a Weibull model, and by the Kaplan-Meier estimate from its residuals."""
    concordance: float | None = None
    group_effects: tuple[EffectQuantiles, ...] = ()

    @property
    def statistics(self) -> dict[str, float]:
        """The checks' numbers, as statistics.csv names them. The fits give those of overdispersion themselves."""
        checks = [check for check in self.checks if check.name != "overdispersion"]
        found = {f"{check.name}_p_value": check.p_value for check in checks}
        found |= {f"{c.name}_p_value({part.term})": part.p_value for c in checks for part in c.parts if part.term}
        found |= {_VALUE_NAMES[check.name]: check.value for check in checks if check.name in _VALUE_NAMES}
        found |= {f"proportional_hazards_p_value({test.term or 'all terms'})": test.p_value for test in self.time_tests}
        found["concordance"] = self.concordance
        return {name: value for name, value in found.items() if value is not None}


@dataclass(frozen=True)
class Feature:
    """A summary of the response, against the same summary of replicated data."""

    name: str
    observed: float
    share_above: float
    """Ties count half."""
    share_error: float
    failed: bool


@dataclass(frozen=True)
class Bar:
    position: float
    observed: float
    lower: float
    upper: float


@dataclass(frozen=True)
class Replication:
    count: int
    features: tuple[Feature, ...]
    histogram: tuple[Bar, ...]


@dataclass(frozen=True)
class Loo:
    pointwise: tuple[float, ...]
    """For the examined observations, which analyses of the same response and rows share."""
    unreliable: int
    """How many have a Pareto k above `k_limit`."""
    k_limit: float
    series: int = 0
    """How many there are, if whole series are left out in place of observations."""


@dataclass(frozen=True)
class Outcome:
    """What a likelihood is the probability of."""

    label: str
    digest: str
    discrete: bool
    distinctive: bool
    """Whether the values vary so much that other rows could not give the same digest by chance."""
    incomplete: tuple[str, ...]
    """The columns whose missing values cost rows."""


@dataclass(frozen=True)
class Criticism:
    outcome: Outcome | None
    """None if the likelihood is not a probability of the data."""
    examined: int
    """The observations that checks and leave-one-out looked at: all, or a subsample."""
    diagnosis: Diagnosis | None = None
    replication: Replication | None = None
    loo: Loo | None = None
    no_replication: str = ""
    no_loo: str = ""
    no_evidence: str = ""
