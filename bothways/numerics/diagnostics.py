"""Summaries of draws, with their Monte Carlo errors (Vehtari and others, 2021).

Draws are arrays (quantity, chain, step); each result has one entry for each quantity.
"""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Concatenate, ParamSpec

import numpy as np
from scipy.special import betaincinv, ndtr, ndtri

from bothways.arrays import Floats
from bothways.numerics.effective_size import effective_size, split
from bothways.threads import shared

Columns = dict[str, Floats]
_Options = ParamSpec("_Options")
_Summary = Callable[Concatenate[Floats, _Options], Columns]
_BLOCK = 1 << 17  # draws, which with their temporaries stay in the processor's cache
_FEWEST_STEPS = 4


def _in_blocks(summarise: _Summary[_Options]) -> _Summary[_Options]:
    @wraps(summarise)
    def of_all(draws: Floats, /, *arguments: _Options.args, **options: _Options.kwargs) -> Columns:
        count = max(_BLOCK // (draws.shape[1] * draws.shape[2]), 1)
        starts = range(0, max(len(draws), 1), count)
        parts = shared(lambda start: summarise(draws[start : start + count], *arguments, **options), starts)
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    return of_all


@_in_blocks
def convergence(draws: Floats) -> Columns:
    """Rank-normalised split R-hat, and bulk and tail effective sample sizes."""
    _, chains, steps = draws.shape
    names = "rhat", "ess_bulk", "ess_tail"
    if steps < _FEWEST_STEPS:
        return {name: np.full(len(draws), np.nan) for name in names}
    halves = split(draws)
    with np.errstate(all="ignore"):
        scores, ranked = _normal_scores(halves)
        folded, _ = _normal_scores(np.abs(halves - _quantile(ranked, 0.5)[:, None, None]))
        rhat = np.fmax(_rhat(scores), _rhat(folded)) if chains > 1 else np.nan
        if steps % 2:  # the halves lack the middle step
            ranked = _sorted(draws)
        tails = [effective_size(halves <= _quantile(ranked, tail)[:, None, None]) for tail in (0.05, 0.95)]
    found = rhat, effective_size(scores), np.minimum(*tails)
    has_nan = np.isnan(ranked[:, -1])
    return {name: np.where(has_nan, np.nan, values) for name, values in zip(names, found, strict=True)}


def _normal_scores(halves: Floats) -> tuple[Floats, Floats]:
    """Of each draw's rank within its quantity; and the sorted draws. Ties share their mean rank."""
    flat = _flat(halves)
    count, size = flat.shape
    order = flat.argsort(axis=1) + size * np.arange(count)[:, None]
    ranked = flat.take(order)
    is_first = np.ones((count, size), bool)
    np.not_equal(ranked[:, 1:], ranked[:, :-1], out=is_first[:, 1:])
    firsts = np.flatnonzero(is_first)
    ties = np.diff(firsts, append=count * size)
    scores = np.empty(count * size)
    scores[order.ravel()] = np.repeat(_score_table(size)[2 * (firsts % size) + ties - 1], ties)
    return scores.reshape(halves.shape), ranked


@lru_cache(1)
def _score_table(size: int) -> Floats:
    """Blom's scores for the ranks 1, 1.5, 2 and so on."""
    return ndtri((np.arange(2, 2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4))


def _rhat(halves: Floats) -> Floats:
    steps = halves.shape[1]
    means = np.ones(steps) @ halves / steps
    deviations = _flat(halves - means[:, None])
    within = np.vecdot(deviations, deviations) / (deviations.shape[1] - halves.shape[2])
    return np.sqrt(means.var(axis=1, ddof=1) / within + (steps - 1) / steps)


def _flat(draws: Floats) -> Floats:
    return draws.reshape(len(draws), draws.shape[1] * draws.shape[2])


def _sorted(draws: Floats) -> Floats:
    return np.sort(_flat(draws), axis=1)


def _quantile(ranked: Floats, share: float, discrete: bool = False) -> Floats:
    """Of sorted rows, by R's type 7, or type 1 if discrete. NaN sorts last, and makes every quantile NaN."""
    size = ranked.shape[1]
    if discrete:
        found = ranked[:, max(int(np.ceil(size * share)) - 1, 0)]
    else:
        place, fraction = divmod((size - 1) * share, 1)
        found = np.quantile(ranked[:, int(place) : int(place) + 2], fraction, axis=1)
    return np.where(np.isnan(ranked[:, -1]), np.nan, found)


def _quantile_error(halves: Floats, ranked: Floats, share: float) -> Floats:
    """Half the distance between the order statistics that are one sd either side."""
    size = ranked.shape[1]
    ess = effective_size(halves <= _quantile(ranked, share)[:, None, None])
    below, above = betaincinv(ess * share + 1, ess * (1 - share) + 1, ndtr([[-1], [1]])) * size - 1
    places = np.nan_to_num([np.floor(below), np.ceil(above)]).clip(0, size - 1).astype(int)
    low, high = ranked[np.arange(len(ranked)), places]
    return np.where(np.isnan(ess) | np.isnan(ranked[:, -1]), np.nan, (high - low) / 2)


def _quantiles(draws: Floats, shares: dict[tuple[str, str], float], discrete: bool, errors: bool) -> Columns:
    """`shares` has the names of each quantile and of its error."""
    ranked = _sorted(draws)
    result = {name: _quantile(ranked, share, discrete) for (name, _), share in shares.items()}
    if errors:
        halves = split(draws)
        result |= {name: _quantile_error(halves, ranked, share) for (_, name), share in shares.items()}
    return result


@_in_blocks
def interval(draws: Floats, level: float, discrete: bool = False, errors: bool = True) -> Columns:
    ends = {("lower", "mcse_lower"): (1 - level) / 2, ("upper", "mcse_upper"): (1 + level) / 2}
    return _quantiles(draws, ends, discrete, errors)


@_in_blocks
def median(draws: Floats, errors: bool = True) -> Columns:
    """The estimate where there is no mean."""
    return _quantiles(draws, {("estimate", "mcse"): 0.5}, False, errors)


@_in_blocks
def moments(draws: Floats, errors: bool = True) -> Columns:
    # Subtracting one draw first keeps the digits of a mean that is huge beside the sd.
    shifted = draws - draws[:, :1, :1]
    mean, sd = shifted.mean(axis=(1, 2)), shifted.std(axis=(1, 2), ddof=1)
    result = {"estimate": draws[:, 0, 0] + mean, "sd": sd}
    if errors:
        standard = (shifted - mean[:, None, None]) / np.where(sd > 0, sd, 1.0)[:, None, None]
        result["mcse"] = sd / np.sqrt(effective_size(split(standard)))
        # The delta method on the mean of the squares. The ESS of the draws themselves would overstate the precision
        # of Hamiltonian chains.
        squares = standard**2
        result["mcse_sd"] = squares.std(axis=(1, 2), ddof=1) / np.sqrt(effective_size(split(squares))) * sd / 2
    return result


@_in_blocks
def summary_given(draws: Floats, level: float, ess: float) -> Columns:
    """`moments` and `interval` for quantities too many to diagnose, with the errors that this effective size gives."""
    result, ranked = moments(draws, errors=False), _sorted(draws)
    squares = ((ranked - result["estimate"][:, None]) / np.where(result["sd"] > 0, result["sd"], 1.0)[:, None]) ** 2
    result |= {"mcse": result["sd"] / np.sqrt(ess), "mcse_sd": squares.std(axis=1) / np.sqrt(ess) * result["sd"] / 2}
    for end, tail in {"lower": (1 - level) / 2, "upper": (1 + level) / 2}.items():
        below, above = betaincinv(ess * tail + 1, ess * (1 - tail) + 1, ndtr([-1, 1]))
        low, result[end], high = (_quantile(ranked, share) for share in (below, tail, above))
        result[f"mcse_{end}"] = (high - low) / 2
    return result
