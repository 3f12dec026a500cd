"""Summaries of the draws of all imputations together. Draws are arrays (entry, imputation, draw).

The mixture of m posteriors has variance U + (1 - 1/m) B, where Rubin's is U + (1 + 1/m) B with the tails of a t, so
its central intervals cover too seldom unless m is large. Its quantiles are therefore read a little further out, by
just that difference. U and B are measured on the draws' normal scores, so any rising function gives the same answer.
"""

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from bothways.arrays import Floats, Integers
from bothways.pooling.rules import Columns, Variance, jackknife, with_errors

_CELLS_AT_ONCE = 1 << 21


class _Mixture:
    def __init__(self, draws: Floats) -> None:
        entries, self.imputations, self.each = draws.shape
        flat = draws.reshape(entries, -1)
        order = np.argsort(flat, axis=1)
        self.ranked = np.take_along_axis(flat, order, axis=1)
        self.owners = order // self.each
        scores = np.empty(flat.shape)
        np.put_along_axis(scores, order, ndtri((np.arange(flat.shape[1]) + 0.5) / flat.shape[1]), axis=1)
        scores[np.isnan(flat)] = np.nan
        self.means = scores.reshape(draws.shape).mean(axis=2).T
        self.variances = scores.reshape(draws.shape).var(axis=2).T

    def variance(self, kept: Integers) -> Variance:
        return Variance.of(self.means[kept], self.variances[kept])

    def limits(self, kept: Integers, level: float) -> Columns:
        variance = self.variance(kept)
        is_kept = np.isin(np.arange(self.imputations), kept)
        ranked = self.ranked[is_kept[self.owners]].reshape(len(self.ranked), -1)
        tail = ndtr(_stretch(variance) * stdtrit(variance.df(), (1 - level) / 2))
        return {
            "lower": _quantiles(ranked, tail),
            "upper": _quantiles(ranked, 1 - tail),
            "fmi": variance.missing_information(variance.df()),
        }


def _stretch(variance: Variance) -> Floats:
    """Rubin's standard deviation over the mixture's."""
    mixed = variance.within + (1 - 1 / variance.imputations) * variance.between
    return np.sqrt(variance.total / mixed)


def _quantiles(ranked: Floats, shares: Floats) -> Floats:
    """One for each row."""
    places = np.nan_to_num(shares) * (ranked.shape[1] - 1)
    below = np.minimum(places.astype(int), ranked.shape[1] - 2)
    rows = np.arange(len(ranked))
    low, high = ranked[rows, below], ranked[rows, below + 1]
    return np.where(np.isnan(shares), np.nan, low + (places - below) * (high - low))


def mixed_summary(draws: Floats, estimates: Floats, sds: Floats, level: float, errors: bool = True) -> Columns:
    """`estimates` and `sds` are each imputation's own (imputation, entry), and NaN where they do not exist."""
    size = max(_CELLS_AT_ONCE // draws[0].size, 1)
    parts = []
    for start in range(0, len(draws), size):
        some = slice(start, start + size)
        parts.append(_summary(_Mixture(draws[some]), estimates[:, some], sds[:, some], level, errors))
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _summary(mixture: _Mixture, estimates: Floats, sds: Floats, level: float, errors: bool) -> Columns:
    def pool(kept: Integers) -> Columns:
        total = Variance.of(estimates[kept], sds[kept] ** 2).total
        return {"estimate": estimates[kept].mean(axis=0), "sd": np.sqrt(total)} | mixture.limits(kept, level)

    if errors:
        return with_errors(pool, mixture.imputations)
    with np.errstate(all="ignore"):
        return pool(np.arange(mixture.imputations))


def mixed_shares(draws: Floats) -> tuple[Floats, Floats]:
    """The probability that each entry is positive, in step with its interval; and the Monte Carlo errors."""
    mixture = _Mixture(draws)
    shares = (draws > 0).mean(axis=2).T

    def pool(kept: Integers) -> Columns:
        variance = mixture.variance(kept)
        return {"share": stdtr(variance.df(), ndtri(shares[kept].mean(axis=0)) / _stretch(variance))}

    found, errors = jackknife(pool, mixture.imputations)
    least = 2 / draws[0].size  # where no draw has the other sign, a few more could
    return found["share"], np.hypot(errors["share"], least)
