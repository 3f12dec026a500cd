"""What the report needs of a fit's draws. It is published, and the draws are not."""

from dataclasses import replace

import numpy as np

from bothways.arrays import Floats
from bothways.results import Estimate, Fit, Marginal, Sketch

_BINS = 160
_TRACE_CHAINS, _TRACE_STEPS = 4, 150
_HEIGHT_DECIMALS = 6


def sketched(fit: Fit, level: float) -> Fit:
    if fit.draws is None or fit.sketch is not None:
        return fit
    marginals = tuple(_marginal(draws.ravel(), level) for draws in fit.draws)
    if fit.sampler is None:
        return replace(fit, sketch=Sketch(marginals))
    slowest = min(range(len(marginals)), key=lambda index: slowness(fit.estimates[index]))
    chains = fit.draws[slowest, :_TRACE_CHAINS, :_TRACE_STEPS].tolist()
    return replace(fit, sketch=Sketch(marginals, slowest, tuple(map(tuple, chains))))


def slowness(estimate: Estimate) -> float:
    """Least for the term that is furthest from its targets."""
    return min(estimate.ess_bulk or 0, 2 * (estimate.ess_tail or 0))


def density_curve(marginal: Marginal) -> tuple[Floats, Floats]:
    """The grid, and the density on it."""
    grid = np.linspace(marginal.start, marginal.stop, len(marginal.heights))
    return grid, np.array(marginal.heights) / marginal.scale


def _marginal(sample: Floats, level: float) -> Marginal:
    """The density is a histogram smoothed by a normal kernel, over the bulk of the draws."""
    if np.isnan(sample).any():  # it has no posterior
        return Marginal(0.0, 1.0, 1.0, (0.0, 0.0), {})
    ranked = np.sort(sample)
    least, first, median, third, most = _quantiles(ranked, np.array([0.001, 0.25, 0.5, 0.75, 0.999]))
    scale = (third - first) / 1.349 or abs(median) * 1e-15 or 1.0
    low, high = np.clip([(least - median) / scale - 0.3, (most - median) / scale + 0.3], -12, 12)
    edges = np.linspace(low, high, _BINS + 1)
    counts = np.diff(np.searchsorted((ranked - median) / scale, edges))
    grid = (edges[:-1:2] + edges[1::2]) / 2
    bandwidth = 1.2 * len(sample) ** -0.2
    gaps = np.arange(1 - _BINS, _BINS) * (high - low) / _BINS
    kernel = np.exp(-0.5 * (gaps / bandwidth) ** 2) / (bandwidth * np.sqrt(2 * np.pi))
    heights = (np.convolve(kernel, counts, "valid")[::2] / len(sample)).round(_HEIGHT_DECIMALS)
    start, stop = (median + scale * grid[[0, -1]]).tolist()
    return Marginal(start, stop, float(scale), tuple(heights.tolist()), errors_of_one_draw(ranked, level))


def errors_of_one_draw(ranked: Floats, level: float) -> dict[str, float]:
    """Each summary of n independent draws has a standard error of this over sqrt(n). The draws are in rising order."""
    tail = (1 - level) / 2
    around = tail * np.array([0.7, 1.3])
    ends = _quantiles(ranked, np.array([around, 1 - around]))
    lower, upper = np.abs(ends[:, 1] - ends[:, 0]) / (0.6 * tail) * np.sqrt(tail * (1 - tail))
    squares = (ranked - ranked.mean()) ** 2
    sd = float(np.sqrt(squares.mean()))
    return {"estimate": sd, "sd": float(squares.std() / (2 * sd or 1.0)), "lower": float(lower), "upper": float(upper)}


def _quantiles(ranked: Floats, shares: Floats) -> Floats:
    """R's type 7. np.quantile would take longer than the sort did."""
    fractions, places = np.modf(shares * (len(ranked) - 1))
    below, above = (ranked.take(places.astype(int) + step, mode="clip") for step in (0, 1))
    return np.asarray(below + fractions * (above - below))
