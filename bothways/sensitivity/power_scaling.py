"""Power-scaling, prior-data conflict and tipping points."""

import numpy as np
from scipy.special import stdtr

from bothways.design.coding import INTERCEPT
from bothways.results.explanation import Sensitivity, Shift, Tipping
from bothways.sensitivity.disagreement import side
from bothways.sensitivity.posterior import Posterior, Refits, reported

_MOVED = 0.25  # posterior sds
_WIDENED = 0.1
_CONFLICT = 0.01  # for all coefficients together
_MOST_TIPPED = 12


def sensitivities(refits: Refits, posterior: Posterior, flat: list[Shift] | None) -> tuple[Sensitivity, ...]:
    """The flat prior counts too: one that pins a coefficient moves its neighbours equally at any other power."""
    if posterior.prior is None or posterior.prior.flat:
        return ()
    used, count = posterior.prior.used, len(posterior.coefficients)
    variants = [flat, posterior.scaled(0.5), posterior.scaled(2.0)]
    widths = (reported(posterior.coefficients) if posterior.exact is None else posterior.exact)[1]
    unit = (refits.classical.sigma or posterior.fit.sigma or np.nan) if used.scaled_by_sigma else 1.0
    found = []
    for index, e in enumerate(posterior.coefficients):
        absent, weaker, stronger = (variant[index] if variant else None for variant in variants)
        sd, shifts = used.sds[index] * unit, [shift for shift in (weaker, stronger) if shift]
        if not (e.sd and np.isfinite(sd)):
            continue
        sizes = [max(abs(s.mean) / e.sd / _MOVED, abs(s.width) / widths[index] / _WIDENED) for s in shifts]
        sizes += [abs(absent.mean) / e.sd / _MOVED] if absent else []
        size, p = float(max(sizes, default=0.0)), _conflict_p(refits, index, used.means[index], sd)
        sensitive = True if size >= 1 else False if len(shifts) == 2 else None
        conflict = p is not None and p < _CONFLICT / count
        found.append(Sensitivity(index, sd, absent, weaker, stronger, p, conflict, sensitive, size))
    return tuple(found)


def _conflict_p(refits: Refits, index: int, mean: float, sd: float) -> float | None:
    """Box's check: under the prior, the classical estimate has the prior's variance plus its own."""
    e = refits.classical.estimates[index]
    if e.estimate is None or not e.sd or len(refits.model.reduction.aliased):
        return None
    df = refits.classical.solution.df
    df = np.inf if callable(df) else df  # Satterthwaite's are of the estimate alone
    return float(2 * stdtr(df, -abs(e.estimate - mean) / np.hypot(sd, e.sd)))


def tipping_points(posterior: Posterior) -> tuple[Tipping, ...]:
    """For the slopes whose intervals exclude zero, the clearest first, as they are the first to be refitted."""
    estimates = posterior.coefficients
    clear = [index for index, e in enumerate(estimates) if side(e) and e.term != INTERCEPT]
    clear.sort(key=lambda index: -abs(estimates[index].estimate or 0) / (estimates[index].sd or np.inf))
    found = [posterior.tipping(index, side(estimates[index])) for index in clear[:_MOST_TIPPED]]
    return tuple(sorted(found + [Tipping(index) for index in clear[_MOST_TIPPED:]], key=lambda point: point.index))
