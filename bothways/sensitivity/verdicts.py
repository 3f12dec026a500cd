"""Judges each coefficient: whether the fits agree, and how much the prior matters. A gap is split along this chain:

frequentist -(error model)- classical errors -(shape)- flat prior -(prior)- exact posterior -(Monte Carlo)- as reported
"""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from scipy.special import stdtr

from bothways.arrays import Floats
from bothways.design.coding import INTERCEPT
from bothways.model.priors import marginals
from bothways.results import Estimate, Fit, finite
from bothways.results.explanation import Cause, Gap, Sensitivity, Shift, Split, Tipping, VarianceSensitivity
from bothways.sensitivity.posterior import Posterior, Refits, reported, reported_errors

_AGREEMENT = 0.1  # in standard errors, and as a share of the interval's width
_SLIGHT = 2.5  # times that
_ROUNDING = 1e-6  # below this, the machine would decide what a gap is about
_NOISE = 3.0  # Monte Carlo errors
_MOVED = 0.25  # posterior sds
_WIDENED = 0.1
_CONFLICT = 0.01  # for all coefficients together
_MOST_TIPPED = 12


def gaps(refits: Refits, posterior: Posterior, flat: list[Shift] | None) -> tuple[Gap, ...]:
    references = [fit for fit in refits.case.fits if fit.interval == "confidence" and fit.status == "ok"]
    return tuple(gap for reference in references for gap in _against(refits, reference, posterior, flat))


def _against(refits: Refits, reference: Fit, posterior: Posterior, flat: list[Shift] | None) -> Iterator[Gap]:
    """Arrays are (estimate and width, coefficient)."""
    own, theirs = posterior.coefficients, reference.estimates[: len(posterior.coefficients)]
    start, end, mcse = reported(theirs), reported(own), reported_errors(own)
    classical = refits.classical_summary if refits.is_robust(reference) else start
    exact = posterior.exact
    prior, prior_error = np.full((2, *end.shape), np.nan)
    if flat is not None:
        prior, prior_error = np.array([[(-s.mean, -s.width), (s.mcse, s.mcse_width)] for s in flat]).transpose(1, 2, 0)
    shape = (end if exact is None else exact) - prior - classical
    shape_error = np.hypot(mcse, np.nan_to_num(prior_error))
    if refits.design.outline.least_squares:  # under a flat prior its posterior intervals are the classical ones
        shape, shape_error = 0 * shape, 0 * mcse
    noise = np.full(end.shape, np.nan) if exact is None else end - exact
    parts = np.array([end - start, prior, shape, classical - start, noise, mcse, prior_error, shape_error])
    for index, (first, second) in enumerate(zip(theirs, own, strict=True)):
        if first.sd and np.isfinite(parts[0, :, index]).all():
            yield judged_gap(
                index, reference.label, first, second, _split(parts[:, 0, index]), _split(parts[:, 1, index])
            )


def _split(parts: Floats) -> Split:
    prior, shape, error_model, monte_carlo = map(finite, parts[1:5])
    return Split(float(parts[0]), prior, shape, error_model, monte_carlo, *np.nan_to_num(parts[5:]).tolist())


def judged_gap(index: int, label: str, first: Estimate, second: Estimate, estimate: Split, width: Split) -> Gap:
    """Monte Carlo error is taken out first, where it is known, so that the verdict does not depend on the seed."""
    assert first.sd and first.lower is not None and first.upper is not None
    sizes = abs(estimate.systematic) / first.sd, abs(width.systematic) / (first.upper - first.lower)
    size = max(sizes) / _AGREEMENT
    verdict: Literal["agree", "differ slightly", "differ"] = "agree" if size < 1 else "differ slightly"
    if size >= _SLIGHT or (size >= 1 and side(first) != side(second)):
        verdict = "differ"
    if max(sizes) < _ROUNDING:
        return Gap(index, label, verdict, size, "estimate", None, estimate, width)
    if sizes[0] >= sizes[1]:
        return Gap(index, label, verdict, size, "estimate", _cause(estimate), estimate, width)
    return Gap(index, label, verdict, size, "width", _cause(width), estimate, width)


def _cause(split: Split) -> Cause | None:
    """The part that goes furthest in the gap's direction."""
    if split.monte_carlo is None and abs(split.total) < _NOISE * split.mcse:
        return "monte_carlo"
    if split.prior is None or split.shape is None or split.error_model is None:
        return None
    parts: dict[Cause, float] = {"prior": split.prior, "shape": split.shape, "error_model": split.error_model}
    return max(parts, key=lambda cause: parts[cause] * np.sign(split.systematic))


def side(estimate: Estimate) -> int:
    return ((estimate.lower or 0) > 0) - ((estimate.upper or 0) < 0)


def sensitivities(refits: Refits, posterior: Posterior, flat: list[Shift] | None) -> tuple[Sensitivity, ...]:
    """The flat prior counts too: one that pins a coefficient moves its neighbours equally at any other power."""
    if posterior.prior is None or posterior.prior.flat:
        return ()
    used, count = posterior.prior.used, len(posterior.coefficients)
    variants = [flat, posterior.scaled(0.5), posterior.scaled(2.0)]
    widths = (reported(posterior.coefficients) if posterior.exact is None else posterior.exact)[1]
    sigma = refits.classical.sigma
    unit = (sigma or posterior.fit.sigma or np.nan) if used.scaled_by_sigma else 1.0
    found = []
    for index, e in enumerate(posterior.coefficients):
        absent, weaker, stronger = (variant[index] if variant else None for variant in variants)
        sd, shifts = used.sds[index] * unit, [shift for shift in (weaker, stronger) if shift]
        if used.dfs and e.sd is None:  # its tail is the prior's own
            found.append(Sensitivity(index, sd, None, None, None, None, False, True, 1.0))
        if not (e.sd and np.isfinite(sd)):
            continue
        sizes = [_size(shift, e.sd, widths[index]) for shift in shifts]
        sizes += [abs(absent.mean) / e.sd / _MOVED] if absent else []
        size, p = float(max(sizes, default=0.0)), _conflict_p(refits, posterior.fit, index, sd, sigma)
        # Only both powers together can clear a prior. They keep the horseshoe's shape, so it needs the flat one too.
        is_settled = size >= 1 or (len(shifts) == 2 and (absent is not None or not used.horseshoe))
        sensitive = size >= 1 if is_settled else None
        conflict = p is not None and p < _CONFLICT / count
        found.append(Sensitivity(index, sd, absent, weaker, stronger, p, conflict, sensitive, size))
    return tuple(found)


def variance_sensitivities(posterior: Posterior) -> tuple[VarianceSensitivity, ...]:
    """Of every parameter but sigma's square, which would repeat sigma."""
    found = []
    for name, *variants in posterior.variances():
        for index, e in enumerate(posterior.fit.estimates[: len(posterior.fit.draws)]):
            if not e.sd or e.lower is None or e.upper is None or e.key == ("auxiliary", "", "sigma2"):
                continue
            weaker, stronger = (variant[index] if variant else None for variant in variants)
            sizes = [_size(shift, e.sd, e.upper - e.lower) for shift in (weaker, stronger) if shift]
            size = max(sizes, default=0.0)
            sensitive = size >= 1 if size >= 1 or len(sizes) == 2 else None
            found.append(VarianceSensitivity(name, index, weaker, stronger, sensitive, size))
    return tuple(found)


def _size(shift: Shift, sd: float, width: float) -> float:
    return float(max(abs(shift.mean) / sd / _MOVED, abs(shift.width) / width / _WIDENED))


def _conflict_p(refits: Refits, fit: Fit, index: int, sd: float, sigma: float | None) -> float | None:
    """Box's check: under the prior, the classical estimate has the prior's variance plus its own."""
    e = refits.classical.estimates[index]
    assert fit.prior is not None
    mixture = marginals.variances(refits.design, fit.prior, index, sigma)
    if e.estimate is None or not e.sd or len(refits.model.reduction.aliased) or mixture is None:
        return None
    variances, weights = mixture
    df = refits.classical.solution.df
    df = np.inf if callable(df) else df  # Satterthwaite's are of the estimate alone
    return float(
        2 * weights @ stdtr(df, -abs(e.estimate - fit.prior.means[index]) / np.hypot(sd * variances**0.5, e.sd))
    )


def tipping_points(posterior: Posterior) -> tuple[Tipping, ...]:
    """For the slopes whose intervals exclude zero, the clearest first, as they are the first to be refitted."""
    estimates = posterior.coefficients
    clear = [index for index, e in enumerate(estimates) if side(e) and e.term != INTERCEPT]
    clear.sort(key=lambda index: -abs(estimates[index].estimate or 0) / (estimates[index].sd or np.inf))
    found = [posterior.tipping(index, side(estimates[index])) for index in clear[:_MOST_TIPPED]]
    return tuple(sorted(found + [Tipping(index) for index in clear[_MOST_TIPPED:]], key=lambda point: point.index))
