"""Summaries of draws, with their Monte Carlo errors (Vehtari and others, 2021).

Draws are arrays (quantity, chain, step); each result has one entry for each quantity.
"""

import numpy as np
from arviz_stats.base import array_stats
from scipy.special import betaincinv, ndtr

from bothways.arrays import Floats

Columns = dict[str, Floats]


def convergence(draws: Floats) -> Columns:
    """Rank-normalised split R-hat, and bulk and tail effective sample sizes."""
    with np.errstate(all="ignore"):
        return {
            "rhat": array_stats.rhat(draws),
            "ess_bulk": array_stats.ess(draws, method="bulk"),
            "ess_tail": array_stats.ess(draws, method="tail", prob=(0.05, 0.95)),
        }


def interval(draws: Floats, level: float, discrete: bool = False, errors: bool = True) -> Columns:
    tails = (1 - level) / 2, (1 + level) / 2
    method = "inverted_cdf" if discrete else "linear"
    lower, upper = np.quantile(draws.reshape(len(draws), -1), tails, axis=1, method=method)  # type: ignore[call-overload]
    result = {"lower": lower, "upper": upper}
    if errors:
        for end, tail in zip(("lower", "upper"), tails, strict=True):
            result[f"mcse_{end}"] = array_stats.mcse(draws, method="quantile", prob=tail)
    return result


def median(draws: Floats, errors: bool = True) -> Columns:
    """The estimate where there is no mean."""
    result = {"estimate": np.median(draws, axis=(1, 2))}
    if errors:
        result["mcse"] = array_stats.mcse(draws, method="quantile", prob=0.5)
    return result


def moments(draws: Floats, errors: bool = True) -> Columns:
    # Subtracting one draw first keeps the digits of a mean that is huge beside the sd.
    shifted = draws - draws[:, :1, :1]
    mean, sd = shifted.mean(axis=(1, 2)), shifted.std(axis=(1, 2), ddof=1)
    result = {"estimate": draws[:, 0, 0] + mean, "sd": sd}
    if errors:
        # ArviZ takes a range below 1e-15 for a constant, so it gets standardised draws.
        standard = (shifted - mean[:, None, None]) / np.where(sd > 0, sd, 1.0)[:, None, None]
        result["mcse"] = array_stats.mcse(standard, method="mean") * sd
        # The delta method on the mean of the squares. ArviZ's own uses the ESS of the draws themselves,
        # which overstates the precision of Hamiltonian chains.
        result["mcse_sd"] = array_stats.mcse(standard**2, method="mean") * sd / 2
    return result


def summary_given(draws: Floats, level: float, ess: float) -> Columns:
    """`moments` and `interval` for quantities too many to diagnose, with the errors that this effective size gives."""
    result, ranked = moments(draws, errors=False), np.sort(draws.reshape(len(draws), -1), axis=1)
    squares = ((ranked - result["estimate"][:, None]) / np.where(result["sd"] > 0, result["sd"], 1.0)[:, None]) ** 2
    result |= {"mcse": result["sd"] / np.sqrt(ess), "mcse_sd": squares.std(axis=1) / np.sqrt(ess) * result["sd"] / 2}
    for end, tail in {"lower": (1 - level) / 2, "upper": (1 + level) / 2}.items():
        below, above = betaincinv(ess * tail + 1, ess * (1 - tail) + 1, ndtr([-1, 1]))
        low, result[end], high = np.quantile(ranked, [below, tail, above], axis=1)
        result[f"mcse_{end}"] = (high - low) / 2
    return result
