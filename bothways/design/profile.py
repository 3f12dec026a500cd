"""What the report says about the data: how each column was read, and which rows were left out."""

from dataclasses import dataclass, field

from bothways.design.missingness import Imputed, Missingness


@dataclass(frozen=True)
class ColumnProfile:
    name: str
    kind: str
    missing: int
    moments: tuple[float, float, float, float] | None = None
    """Mean, sd, least and greatest."""
    levels: tuple[tuple[str, float], ...] = ()
    groups: int = 0
    """Of a column that only identifies groups or clusters: how many. Their names stay out of the report."""


@dataclass(frozen=True)
class Curve:
    """The fitted curve runs along one column, with the others held at typical values."""

    column: str
    grid: tuple[float, ...]
    levels: tuple[str, ...]
    """The label of each grid point, if the column is a factor."""
    is_date: bool
    held: tuple[tuple[str, str], ...]
    points: tuple[tuple[float, float], ...]
    """Observed (x, y): all rows, or a sample spread over them."""


@dataclass(frozen=True)
class Series:
    """The response in time: its last observations, and the time of each row to predict for."""

    column: str
    is_date: bool
    points: tuple[tuple[float, float], ...]
    predict_times: tuple[float, ...] = ()


@dataclass(frozen=True)
class Tally:
    name: str = ""
    counts: tuple[float, ...] = ()
    weighted: tuple[float, ...] = ()
    """Under sampling weights, their sums, from which percentages are taken."""


@dataclass(frozen=True)
class Attendance:
    """Observations before the incomplete ones are left out. Counts are for each arm, and last for those of none."""

    column: str = ""
    """The focus, whose levels are the arms."""
    levels: tuple[str, ...] = ()
    total: tuple[float, ...] = ()
    incomplete: tuple[float, ...] = ()
    missing: tuple[Tally, ...] = ()
    """For each column that lacks some values."""
    time: str = ""
    complete_at: tuple[Tally, ...] = ()
    """For each value of the column `time`."""
    incomplete_at: tuple[Tally, ...] = ()


@dataclass(frozen=True)
class ColumnByArm:
    """It has means and sds, or levels, or else how many `distinct` levels there are."""

    name: str = ""
    per: str = ""
    """The kind of unit within which it is constant. Each unit then counts once."""
    means: tuple[float | None, ...] = ()
    sds: tuple[float | None, ...] = ()
    levels: tuple[Tally, ...] = ()
    distinct: tuple[int, ...] = ()


@dataclass(frozen=True)
class Arms:
    """The observations used. Numbers are for each arm of `attendance`, and last for all arms together."""

    n: tuple[float, ...] = ()
    units: tuple[Tally, ...] = ()
    """How many there are of each kind of group, cluster or series."""
    columns: tuple[ColumnByArm, ...] = ()
    attendance: Attendance = field(default_factory=Attendance)


@dataclass(frozen=True)
class SurvivalCurve:
    """The Kaplan-Meier estimate of one arm."""

    name: str
    n: float
    events: float
    median: float | None
    longest: float
    at_risk: tuple[float, ...]
    """At each of the `FollowUp.ticks`."""
    times: tuple[float, ...]
    survival: tuple[float, ...]
    log_sd: tuple[float | None, ...]
    censored: tuple[float, ...]
    """The times, if they are few."""
    is_thinned: bool


@dataclass(frozen=True)
class FollowUp:
    events: float
    exposure: float
    """The total time at risk."""
    median: float | None
    """By the Kaplan-Meier estimate with censoring as the event."""
    longest: float
    middle_event: float
    """The time by which half of the events have happened."""
    strata: int
    ticks: tuple[float, ...]
    column: str
    """The focus, or else the first predictor."""
    arms: tuple[SurvivalCurve, ...]
    settings: tuple[str, ...]
    """The column's value in each row of `Fit.curve`."""
    held: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class SurveyProfile:
    """The strata and clusters that have rows in use."""

    strata: int = 1
    clusters: int = 0
    empty_clusters: int = 0
    """The others of those strata, which count for the variance."""
    weight_ratio: float = 1.0
    """The greatest weight over the least."""
    weighting_effect: float = 1.0
    """Kish's design effect of unequal weights: their mean square over their squared mean."""
    outcome_shares: tuple[float, ...] = ()
    """Weighted, for each of `Profile.outcomes`."""


@dataclass(frozen=True)
class Profile:
    source: str = ""
    rows_read: int = 0
    left_out: dict[str, int] = field(default_factory=dict)
    """Rows by reason: skipped, subset, other_level and no_level (of `by`), missing, weight."""
    columns: tuple[ColumnProfile, ...] = ()
    curve: Curve | None = None
    predict_rows: tuple[dict[str, str], ...] = ()
    """The first rows of `predict`, as text."""
    warnings: tuple[str, ...] = ()
    series: Series | None = None
    outcomes: tuple[float, ...] = ()
    """The number of events, or of observations in each class."""
    trials: float = 0.0
    """Of a response that has `outcomes`: how many chances there were."""
    labels: dict[str, str] = field(default_factory=dict)
    """What the data file says a column means, for the columns in use that have such a label."""
    arms: Arms | None = None
    """If a focus is categorical."""
    follow_up: FollowUp | None = None
    """If the response is censored."""
    survey: SurveyProfile | None = None
    missingness: Missingness | None = None
    """Under `impute`."""
    imputed: tuple[Imputed, ...] = ()
    """Of one completed data set."""
