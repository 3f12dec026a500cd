"""Rubin's rules, and the Monte Carlo error of using so few imputations. Arrays have the imputation first."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from bothways.arrays import Floats, Integers
from bothways.inference.solution import JointTest, t_summary

Columns = dict[str, Floats]

_MOST_JACKKNIVES = 20
_LEAST_LOG = 1e-300
_ERROR_NAMES = {"estimate": "mcse", "sd": "mcse_sd", "lower": "mcse_lower", "upper": "mcse_upper"}


class Variance(NamedTuple):
    """Of each entry."""

    within: Floats
    between: Floats
    imputations: int

    @classmethod
    def of(cls, estimates: Floats, variances: Floats) -> "Variance":
        return cls(variances.mean(axis=0), estimates.var(axis=0, ddof=1), len(estimates))

    @property
    def total(self) -> Floats:
        return self.within + (1 + 1 / self.imputations) * self.between

    @property
    def missing_share(self) -> Floats:
        """Lambda: the share of the total that is due to the missing values."""
        return (1 + 1 / self.imputations) * self.between / self.total

    def df(self, complete: Floats | float = np.inf) -> Floats:
        """Barnard and Rubin (1999), from the degrees of freedom that complete data would have."""
        share = self.missing_share
        observed = (1 - 2 / (complete + 3)) * complete * (1 - share)
        return 1 / (share**2 / (self.imputations - 1) + 1 / observed)

    def missing_information(self, df: Floats) -> Floats:
        share = self.missing_share
        return share + (1 - share) * 2 / (df + 3)


def rubin(estimates: Floats, sds: Floats, dfs: Floats, level: float) -> Columns:
    """With `df`, the pooled degrees of freedom. An entry that any imputation lacks is NaN."""
    variance = Variance.of(estimates, sds**2)
    df = variance.df(dfs.mean(axis=0))
    columns = t_summary(estimates.mean(axis=0), np.sqrt(variance.total), df, level)
    return columns | {"fmi": variance.missing_information(df), "df": df}


def from_limits(estimates: Floats, lowers: Floats, uppers: Floats, level: float) -> Columns:
    """Rubin's rules where only intervals are known. Each side implies its own variance, which keeps any skew."""
    centre, deviate = estimates.mean(axis=0), ndtri((1 + level) / 2)
    columns = {"estimate": centre}
    for end, limits, sign in (("lower", lowers, -1), ("upper", uppers, 1)):
        variance = Variance.of(estimates, ((limits - estimates) / deviate) ** 2)
        reach = stdtrit(variance.df(), (1 + level) / 2) * np.sqrt(variance.total)
        columns[end] = centre + sign * np.where(variance.total == 0, 0.0, reach)
    whole = Variance.of(estimates, ((uppers - lowers) / (2 * deviate)) ** 2)
    return columns | {"fmi": whole.missing_information(whole.df())}


def d1(estimates: Floats, covariances: Floats, dfs: Floats) -> JointTest:
    """The pooled Wald test that several functions are zero (Li, Raghunathan and Rubin, 1991)."""
    m, k = estimates.shape
    within = covariances.mean(axis=0)
    units = np.sqrt(np.diag(within))
    within = within / np.outer(units, units)
    centre = estimates.mean(axis=0) / units
    between = np.atleast_2d(np.cov((estimates / units).T))
    increase = (1 + 1 / m) * np.trace(np.linalg.solve(within, between)) / k
    chi_squared = centre @ np.linalg.solve(within, centre) / (1 + increase)
    return JointTest(k, float(chi_squared), _reiter(float(increase), k * (m - 1), float(dfs.mean())))


def _reiter(increase: float, t: int, complete: float) -> float:
    """Reiter's (2007) degrees of freedom or, where there are too few for his formula, Barnard and Rubin's."""
    adjusted = (complete + 1) / (complete + 3) * complete
    a = increase * t / (t - 2) if t > 4 else np.inf
    c1 = adjusted - 2 * (1 + a)
    c2 = adjusted - 4 * (1 + a)
    if c2 <= 0:
        share = increase / (1 + increase)
        return 1 / (share**2 / t + 1 / (adjusted * (1 - share)))
    terms = (
        c1 / ((1 + a) ** 2 * c2),
        8 * c1 / ((1 + a) * c2**2),
        4 / ((1 + a) * c2),
        4 / (c2 * c1),
        16 * c1 / c2**3,
        8 / c2**2,
    )
    return 4 + 1 / (1 / c2 + a**2 * sum(terms) / (t - 4))


def jackknife(pool: Callable[[Integers], Columns], imputations: int) -> tuple[Columns, Columns]:
    """What `pool` makes of all imputations, and each number's Monte Carlo error, from leaving some out in turn."""
    places = np.arange(imputations)
    count = min(imputations, _MOST_JACKKNIVES)
    with np.errstate(all="ignore"):
        whole = pool(places)
        parts = [pool(places[places % count != left_out]) for left_out in range(count)]
        errors = {}
        for name, value in whole.items():
            values = np.array([part[name] for part in parts], dtype=float)
            if name == "p_value":  # whose logarithm is far nearer to normal
                values = value * np.log(np.maximum(values, _LEAST_LOG))
            errors[name] = np.sqrt(count - 1) * values.std(axis=0)
    return whole, errors


def with_errors(pool: Callable[[Integers], Columns], imputations: int) -> Columns:
    """As columns of an Estimate."""
    columns, errors = jackknife(pool, imputations)
    names = _ERROR_NAMES | {"p_value": "mcse_p_value"}
    return columns | {names[name]: errors[name] for name in names if name in columns}
