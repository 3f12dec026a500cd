"""Which posterior moments a Student t prior takes away, where the likelihood leaves a coefficient unbounded."""

from collections.abc import Mapping

import numpy as np

from bothways.arrays import Floats, Mask
from bothways.errors import listing
from bothways.inference.separation import Separation
from bothways.model.likelihood import Likelihood
from bothways.model.model import Key, Model
from bothways.numerics.target import safe_log_density
from bothways.results import Estimate

_FAR = 200.0  # on the scale of the link
_ROUNDING = 1e-6


def moment_orders(
    model: Model, likelihood: Likelihood | None = None, separation: Separation | None = None
) -> dict[Key, float]:
    """For each parameter with a heavy tail, the order below which its moments are sure to exist.

    A coefficient that can run off alone keeps its prior's tail (Ghosh, Li and Mitra, 2018). One that needs another to
    run off with it has moments at least up to the sum of their degrees of freedom.
    """
    prior, reduction = model.normal_prior, model.reduction
    if not prior.used.dfs:
        return {}
    unbounded = np.tile(reduction.is_arbitrary, model.predictors)
    to_rows = reduction.to_printed.copy()
    if model.design.printed.start:  # an unprinted intercept has its normal prior on the mean linear predictor
        to_rows[0] = reduction.means[:-1]
    to_working = np.linalg.inv(to_rows)
    alone = np.tile(~np.any(reduction.r @ to_working, axis=0), model.predictors)
    if likelihood is not None and separation is not None:
        likelihood = likelihood.freed() if len(separation.directions) > likelihood.dimension else likelihood
        unbounded |= separation.affects(model.for_each_predictor(to_rows) @ likelihood.to_working)
        steps = model.for_each_predictor(np.linalg.pinv(reduction.r @ likelihood.basis) @ reduction.r @ to_working).T
        alone |= _runs_off(likelihood, steps, unbounded & ~alone & np.isfinite(prior.dfs))
    dfs = np.where(unbounded, prior.dfs, np.inf)
    partners = np.array([np.delete(dfs, index).min(initial=np.inf) for index in range(len(dfs))])
    # With no heavy partner, it is still unbounded alone if the family's parameters can follow it.
    alone |= np.count_nonzero(unbounded) == 1 or bool(likelihood and likelihood.free)
    orders = dfs + np.where(alone, 0.0, partners)
    found = dict(zip(model.coefficient_keys, orders[model.design.printed].tolist(), strict=True))
    found |= {("auxiliary", "", term): float(orders.min()) for term in model.threshold_terms}
    return {key: order for key, order in found.items() if np.isfinite(order)}


def _runs_off(likelihood: Likelihood, steps: Floats, candidates: Mask) -> Mask:
    """Whether the likelihood is no lower far along a step, in one of its two directions."""
    start, found = likelihood.start(), np.zeros(len(steps), bool)
    for index in np.flatnonzero(candidates):
        step = np.pad(steps[index], (0, len(start) - len(steps[index])))
        step *= _FAR / np.abs(likelihood.eta(step) - likelihood.offset).max()
        here, *far = safe_log_density(likelihood, start + np.outer([0, -1, 1], step))
        found[index] = max(far) > here - _ROUNDING
    return found


def notes(orders: Mapping[Key, float]) -> tuple[str, ...]:
    lacks = {key: "mean or SD" if order <= 1 else "SD" for key, order in orders.items() if order <= 2}
    return tuple(
        f"No posterior {lack} is given for {listing(terms)}: the data set no bound, and the t prior's tails are "
        "too heavy. The interval holds. With `df: 3` or more, both exist."
        for lack in ("mean or SD", "SD")
        if (terms := [Estimate(*key).label for key in lacks if lacks[key] == lack])
    )


def too_heavy(orders: Mapping[Key, float]) -> str | None:
    """The reason to give, for a sampler that cannot follow a posterior without a variance."""
    terms = [Estimate(*key).label for key, order in orders.items() if order <= 2]
    if not terms:
        return None
    return (
        f"Not fitted: the data set no bound on {listing(terms)}, and in this model so heavy a tail as this t "
        "prior's cannot be sampled reliably. Use `df: 3` or more."
    )
