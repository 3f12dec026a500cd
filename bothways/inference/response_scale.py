"""Predictions of a generalised linear model from an estimate that is approximately normal."""

import numpy as np
from scipy.special import expit, ndtr, stdtrit

from bothways.arrays import Floats, Mask
from bothways.data.design import Design, NewRows
from bothways.families import Family, Multinomial
from bothways.families.log_link import Gamma
from bothways.inference.solution import Wald
from bothways.inference.tabulate import Columns, Predictor, blanked

# Equally spaced normal deviates, for averaging over the estimate's uncertainty.
_NODES = np.linspace(-6, 6, 121)
_NODE_WEIGHTS = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()


def glm_predictor(design: Design, family: Family, wald: Wald) -> Predictor:
    """The mean's interval is symmetric on the link scale, or for a class in its log odds against the rest."""
    classes, tails = len(design.outcomes), np.array([1 - wald.level, 1 + wald.level]) / 2

    def predict(rows: NewRows, errors: bool) -> tuple[Columns, Columns]:
        eta = wald.centre.reshape(classes, -1) @ rows.x.T + rows.offset
        gradients = rows.x[None]
        inverse_link = family.mean
        if isinstance(family, Multinomial):
            eta, derivative = family.log_odds(eta)
            gradients, inverse_link = np.einsum("cmn,nk->cnmk", derivative, rows.x).reshape(*eta.shape, -1), expit
        sd, centre = wald.sd(gradients), {"estimate": inverse_link(eta)}
        lower, upper = (inverse_link(eta + deviate * sd) for deviate in stdtrit(wald.df, tails))
        means = inverse_link(eta + stdtrit(wald.df, ndtr(_NODES))[:, None, None] * sd)
        own = Gamma(family.parameter * rows.precision) if isinstance(family, Gamma) else family
        least, most = (_mixture_quantile(own, means, tail, design.discrete) for tail in tails)
        if design.response.fractional:  # only its mean is modelled
            least = most = np.full_like(eta, np.nan)
        unknown = ~wald.known(np.tile(rows.x, classes))
        return (
            blanked(centre | {"lower": lower, "upper": upper}, unknown),
            blanked(centre | {"lower": least, "upper": most}, unknown),
        )

    return predict


def _mixture_quantile(family: Family, means: Floats, probability: float, discrete: bool) -> Floats:
    """The least value at which the distribution function, averaged over the nodes, reaches the probability."""

    def reaches(value: Floats) -> Mask:
        with np.errstate(all="ignore"):
            return np.tensordot(_NODE_WEIGHTS, family.cdf(value, means), 1) >= probability

    below, above = np.full(means.shape[1:], -1.0 if discrete else 0.0), np.ceil(means[len(means) // 2])
    above = np.maximum(above, 1) if discrete else means[len(means) // 2]
    for _ in range(60):
        if not np.any(short := ~reaches(above) & np.isfinite(means[0])):
            break
        below, above = np.where(short, above, below), np.where(short, 2 * above, above)
    found = reaches(above)
    for _ in range(200):
        if not np.any(found & (above - below > np.maximum(1e-11 * above, discrete))):
            break
        middle = np.ceil((below + above) / 2) if discrete else (below + above) / 2
        enough = reaches(middle)
        below, above = np.where(enough, below, middle), np.where(enough, middle, above)
    return np.where(found, above, np.nan)
