"""Do events happen as often as a classifier says they will?"""

import numpy as np
from scipy.special import betaincinv, chdtrc

from bothways.arrays import Floats, Integers, row_norms
from bothways.assessment.criticism.linearised import Linearised, orthonormal
from bothways.assessment.criticism.unavailable import UnavailableError
from bothways.records.criticism import SIGNIFICANCE, CalibrationBin, Check

_MOST_BINS = 10
_LEAST_VARIANCE = 4.0  # of a bin's count, for the chi-squared distribution to hold
_ROWS_PER_BIN = 10
_MOST_CLASSES_DRAWN = 6


def calibration(model: Linearised) -> Check:
    """A score test for giving each bin of predicted probability its own intercept; Bonferroni over classes."""
    names, found = model.rows.design.response.classes or ("",), []
    for index, (name, predicted) in enumerate(zip(names, model.mean, strict=True)):
        variance = model.rows.weights * predicted * (1 - predicted)
        bins = _bins(predicted, variance, min(int(variance.sum() / _LEAST_VARIANCE), _MOST_BINS))
        # Raising the baseline class is lowering all the others.
        direction = model.root[:, :, index - 1] if index else model.root.sum(axis=2)
        columns = direction[:, :, None] * (bins[:, None] == np.arange(bins.max() + 1))[:, None]
        span = orthonormal(model.unexplained(columns), row_norms(direction.ravel()).item())
        if bins.any() and span.shape[1]:
            statistic = float(np.sum((model.residual @ span) ** 2))
            found.append((float(chdtrc(span.shape[1], statistic)), statistic, name))
    if not found:
        raise UnavailableError("there are too few events, or too few distinct predictions, for a test")
    least, statistic, name = min(found)
    p_value = min(least * len(found), 1.0)
    return Check("calibration", p_value < SIGNIFICANCE, statistic, p_value, name)


def calibration_curve(model: Linearised, level: float) -> tuple[CalibrationBin, ...]:
    """Bins with equal numbers of trials, each with a Clopper-Pearson interval."""
    trials, found = model.rows.weights, []
    names = model.rows.design.response.classes[:_MOST_CLASSES_DRAWN] or ("",)
    for name, predicted, observed in zip(names, model.mean, model.observed, strict=False):
        bins = _bins(predicted, trials, int(np.clip(trials.sum() // _ROWS_PER_BIN, 2, _MOST_BINS)))
        count, expected, events = (np.bincount(bins, trials * values) for values in (1.0, predicted, observed))
        events = np.round(events)
        lower = np.nan_to_num(betaincinv(events, count - events + 1, (1 - level) / 2), nan=0.0)
        upper = np.nan_to_num(betaincinv(events + 1, count - events, (1 + level) / 2), nan=1.0)
        found += [CalibrationBin(name, *row) for row in np.c_[expected / count, events / count, lower, upper].tolist()]
    return tuple(found)


def _bins(predicted: Floats, mass: Floats, count: int) -> Integers:
    """About equal in mass. Equal predictions stay together, so the order of the rows does not matter."""
    codes = np.unique(np.round(predicted, 12), return_inverse=True)[1]
    totals = np.bincount(codes, mass)
    middles = (np.cumsum(totals) - totals / 2) / max(totals.sum(), 1e-300)
    return np.unique(np.minimum(middles * count, max(count - 1, 0)).astype(int), return_inverse=True)[1][codes]
