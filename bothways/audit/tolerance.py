"""How far two honest computations of one number can be apart. docs/audit.md gives the reasons and measurements."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from scipy.special import chdtri, stdtrit

from bothways.audit.published import Row

ROUNDING = 1e-5
"""In standard errors. Optimisers agree across environments to about a tenth of this."""
FALSE_ALARMS = 0.002
"""For a whole report. The promise is 1%; the rest is room for errors that are not quite normal."""

_FLOAT_NOISE = 1e-13
_NO_SPREAD, _ZERO, _LOG_UNITS = 1e-6, 1e-12, 1e-3
_LOG_STATISTICS = ("log_", "elpd", "aic", "bic")
_NORMAL_DF = 1000
_MCSE_FACTOR, _ESS_FACTOR, _RHAT_GAP = 10.0, 5.0, 0.01
_FMI_ERRORS = 6.0
_ENDS = ("lower", "upper")
_SIMULATED = ("truth", "bias", "rmse", "width")
_SHARES = {"coverage": "with_interval", "with_estimate": "", "with_interval": ""}
"""Each with the column that says of how many data sets it is a share, if not of all."""


def number(text: str | None) -> float | None:
    try:
        value = float(text or "")
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def is_diagnostic(column: str) -> bool:
    return column.startswith(("mcse", "ess", "rhat", "fmi"))


def is_p_value(row: Row, column: str) -> bool:
    return column == "p_value" or (column == "value" and row.get("statistic", "").startswith("p_value("))


def spread(row: Row) -> float | None:
    """The row's standard error, or what its interval suggests for one."""
    lower, upper = (number(row.get(end)) for end in _ENDS)
    return number(row.get("sd")) or (None if lower is None or upper is None else abs(upper - lower) / 4)


def rounding(row: Row, column: str, value: float) -> float:
    size = abs(value)
    if column == "p_value" or row.get("statistic", "").partition("(")[0].endswith("p_value"):
        return ROUNDING * size * (1 - 2 * math.log(size)) if 0 < size <= 1 else 0.0  # z^2 is about -2 log p
    if is_diagnostic(column):
        return ROUNDING * size
    if column in ("estimate", "sd", *_ENDS):
        return ROUNDING * (spread(row) or size) + _FLOAT_NOISE * size
    if column in _SIMULATED:
        noise = _FLOAT_NOISE * abs(number(row.get("truth")) or 0)
        return ROUNDING * (number(row.get("rmse")) or size) + noise
    if row.get("statistic", "").startswith(_LOG_STATISTICS):
        return min(_NO_SPREAD * max(size, 1), _LOG_UNITS) + _FLOAT_NOISE * size
    # A term without any effect has a sum of squares that is only noise. F says so whatever the units.
    f = number(row.get("f"))
    if column == "sum_sq":
        return _ZERO if f == 0 else size * (_NO_SPREAD + (_ZERO / abs(f) if f else 0))
    return min(_NO_SPREAD * size, 0.5 if value.is_integer() and size < 1 / _ZERO else math.inf) + _ZERO


def error_of(row: Row, column: str) -> float | None:
    """The Monte Carlo standard error of a number; None if it is exact."""
    own = number(row.get("mcse" if column in ("estimate", "value") else f"mcse_{column}"))
    if own is None and column == "estimate":
        # A mean whose variance does not exist has no error of its own, and is no steadier than the interval.
        return max((e for end in _ENDS if (e := number(row.get(f"mcse_{end}"))) is not None), default=None)
    return own


def diagnostics_agree(row: Row, column: str, old: float, new: float) -> bool:
    """R-hat, ESS and MCSE are noisy themselves, and follow a chain length that the sampler chooses as it goes."""
    if column == "fmi":  # the variance between imputations is known to a factor of about 1 ± sqrt(2 / (m - 1))
        return abs(old - new) <= _FMI_ERRORS * math.sqrt(2 / ((number(row.get("imputations")) or 2) - 1)) / 4
    if column == "mcse_p_value" or (column == "mcse" and is_p_value(row, "value")):  # it moves as its p-value does
        return min(old, new) >= 0
    if column == "rhat":
        return abs(old - new) <= max(_RHAT_GAP, new - 1)
    if "_loo" in row.get("statistic", ""):  # this error jumps whenever a noisy Pareto k passes 0.5
        return min(old, new) >= 0
    factor = _ESS_FACTOR if column.startswith("ess") else _MCSE_FACTOR
    step = 1.0 if is_count(row) and column.endswith(_ENDS) else 0.0
    return min(old, new) >= 0 and max(old, new) <= factor * min(old, new) + step


@dataclass(frozen=True)
class MonteCarlo:
    """The allowance for sampled numbers in one report."""

    comparisons: int
    level: float
    sizes: Mapping[tuple[str, str], float]
    """The smallest effective sample size of each fit, for rows that do not give their own."""
    yes_or_no: frozenset[str]
    """The analyses in which a new observation is 0 or 1."""
    chains: Mapping[tuple[str, str], int]
    """Of each sampled fit."""

    def allowance(self, row: Row, column: str, error: float) -> float:
        """`error` is that of the difference. Student's t allows for its being an estimate too."""
        if column != "truth" and (datasets := number(row.get("datasets"))):
            return self._simulated(row, column, error, datasets)
        size = number(row.get("ess_tail")) or self.sizes.get((row.get("analysis", ""), row.get("fit", "")), 1000.0)
        tail = (1 - self.level) / 2
        # A quantile's error is the gap between two draws that lie 2 sqrt(ESS p (1 - p)) ranks apart.
        df = math.sqrt(max(size, 1) * (tail * (1 - tail) if column in _ENDS else 1))
        if imputations := number(row.get("imputations")):  # the error is then estimated from so few values
            df = min(df, imputations - 1)
        critical = _critical(max(round(df), 2), self.comparisons)
        if column not in _ENDS or not is_count(row):
            return critical * error
        # A count's quantile can move a whole step while its estimated error is zero.
        if row.get("analysis") not in self.yes_or_no:
            return critical * error + 1
        switch = tail if column == "upper" else 1 - tail
        distance = abs((number(row.get("estimate")) or 0) - switch)
        return float(distance <= critical * math.sqrt(2 * tail * (1 - tail) / max(size, 1)))

    def rhat_allowance(self, row: Row) -> float:
        """Over m half-chains that have mixed, R-hat is a constant plus m / (2 ESS) times chi-squared / its m - 1 df.

        Two runs differ by no more than the range of that, for the ranks and for the folded ranks alike.
        """
        halves = 2 * self.chains.get((row.get("analysis", ""), row.get("fit", "")), 0)
        sizes = [size for column in ("ess_bulk", "ess_tail") if (size := number(row.get(column)))]
        if halves < 2 or not sizes:
            return 0.0
        tail = FALSE_ALARMS / max(self.comparisons, 1) / 4
        return float(chdtri(halves - 1, tail) - chdtri(halves - 1, 1 - tail)) * halves / (halves - 1) / (2 * min(sizes))

    def _simulated(self, row: Row, column: str, error: float, datasets: float) -> float:
        counted_by = _SHARES.get(column, "with_interval" if column == "width" else "with_estimate")
        count = max(datasets * (number(row.get(counted_by)) or 1), 1)
        if column not in _SHARES:
            return _critical(max(round(math.sqrt(count)), 2), self.comparisons) * error
        # A share near 1 is far from normal. Anscombe's arcsine of it is not, and has variance 1/(4 count + 2).
        share = min(max(number(row.get(column)) or 0, 0), 1)
        angle = math.asin(math.sqrt((share * count + 3 / 8) / (count + 3 / 4)))
        reach = _critical(_NORMAL_DF, self.comparisons) * math.sqrt(2 / (4 * count + 2))
        ends = (max(angle - reach, 0), min(angle + reach, math.pi / 2))
        return max(abs(math.sin(end) ** 2 - share) for end in ends)


@cache
def _critical(df: int, comparisons: int) -> float:
    """Bonferroni's bound holds however the numbers are correlated."""
    return -float(stdtrit(df, FALSE_ALARMS / max(comparisons, 1) / 2))


def is_count(row: Row) -> bool:
    ends = (number(row.get(end)) for end in _ENDS)
    return row.get("kind") == "new" and all(end is not None and end.is_integer() for end in ends)
