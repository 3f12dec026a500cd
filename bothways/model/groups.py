"""Normal group effects: the parameters of their covariances, their prior, and how they are printed.

The covariances are those of standardised effects, whose columns are orthonormal: see design/encoder.py.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import betaln

from bothways.arrays import Floats, Integers, row_norms
from bothways.design.coding import INTERCEPT
from bothways.design.design import Design
from bothways.results import LKJ_SHAPE


class Block(NamedTuple):
    """A run of one grouping's effects that are correlated."""

    grouping: int
    effects: slice
    parameters: slice
    """One for each sd, and then one for each correlation."""
    sd_terms: list[str]
    correlation_terms: list[str]

    @property
    def size(self) -> int:
        return len(self.sd_terms)


def blocks(design: Design) -> Iterator[Block]:
    used = 0
    for index, grouping in enumerate(design.groupings):
        for size, stop in zip(grouping.blocks, np.cumsum(grouping.blocks).tolist(), strict=True):
            names = grouping.effects[stop - size : stop]
            sds = [f"sd({name}|{grouping.name})" for name in names]
            correlations = [f"cor({one},{other}|{grouping.name})" for one, other in combinations(names, 2)]
            count = len(sds) + len(correlations)
            yield Block(index, slice(stop - size, stop), slice(used, used + count), sds, correlations)
            used += count


def scale_parameters(design: Design) -> Floats:
    """1 for each parameter that sets a scale, and 0 for each that sets a correlation."""
    return np.concatenate([[1.0] * block.size + [0.0] * len(block.correlation_terms) for block in blocks(design)])


def factors_from(design: Design, points: Floats, build: Callable[[Floats, Floats], Floats]) -> tuple[Floats, ...]:
    """`build` makes a block from its scale parameters (batch, p) and a matrix with the others below the diagonal."""
    factors = [np.zeros((len(points), len(grouping.effects), len(grouping.effects))) for grouping in design.groupings]
    for block in blocks(design):
        own = points[:, block.parameters]
        below = np.zeros((len(points), block.size, block.size))
        if block.size > 1:
            below[:, *np.tril_indices(block.size, -1)] = own[:, block.size :]
        factors[block.grouping][:, block.effects, block.effects] = build(own[:, : block.size], below)
    return tuple(factors)


def covariance_factor(log_sds: Floats, below: Floats) -> Floats:
    """`below` holds the inverse hyperbolic tangents of the canonical partial correlations."""
    if below.shape[1] == 1:
        return np.exp(log_sds)[:, :, None]
    partial = np.tanh(below) + np.eye(below.shape[1])
    left = np.cumprod(np.concatenate([np.ones_like(below[:, :, :1]), 1 / np.cosh(below[:, :, :-1])], axis=2), axis=2)
    return np.exp(log_sds)[:, :, None] * partial * left


def log_prior(design: Design, points: Floats) -> Floats:
    """Of the arguments of `covariance_factor`: each sd is a unit exponential, and the correlations are LKJ.

    Under LKJ the partial correlations in column j are independent, and beta on (-1, 1).
    """
    total = np.zeros(len(points))
    for block in blocks(design):
        log_sds, partials = np.split(points[:, block.parameters], [block.size], axis=1)
        shapes = _beta_shapes(block.size)
        total += np.sum(log_sds - np.exp(log_sds), axis=1)
        total += np.sum(np.log(2) - betaln(shapes, shapes)) - 2 * np.logaddexp(partials, -partials) @ shapes
    return total


def log_prior_gradient(own: Sequence[Block], points: Floats) -> Floats:
    gradient = 1 - np.exp(points)
    for block in own:
        if block.size > 1:
            partials = slice(block.parameters.start + block.size, block.parameters.stop)
            gradient[:, partials] = -2 * np.tanh(points[:, partials]) * _beta_shapes(block.size)
    return gradient


@cache
def _beta_shapes(size: int) -> Floats:
    return LKJ_SHAPE + (size - 2 - np.tril_indices(size, -1)[1]) / 2


def simulate(factor: Floats, columns: Floats, codes: Integers, rng: np.random.Generator) -> Floats:
    """(draw, row): what newly drawn effects of one grouping add."""
    present, codes = np.unique(codes, return_inverse=True)
    effects = rng.standard_normal((len(factor), len(present), factor.shape[1])) @ factor.mT
    return np.vecdot(effects[:, codes], columns)


def component_terms(design: Design) -> list[str]:
    return [term for block in blocks(design) for term in block.sd_terms + block.correlation_terms]


def components(design: Design, factors: Sequence[Floats]) -> dict[str, Floats]:
    """The sds and correlations of the effects as printed. A correlation with a zero sd is NaN."""
    found: dict[str, Floats] = {}
    for block in blocks(design):
        rows = (_to_printed(design, block.grouping) @ factors[block.grouping])[:, block.effects]
        sds = row_norms(rows)
        unit = rows / np.where(sds > 0, sds, np.nan)[:, :, None]
        found |= dict(zip(block.sd_terms, sds.T, strict=True))
        for term, (one, other) in zip(block.correlation_terms, combinations(range(block.size), 2), strict=True):
            found[term] = np.vecdot(unit[:, one], unit[:, other])
    return found


def intraclass_terms(design: Design) -> list[str]:
    """None with random slopes or precision weights, under which the variance differs from row to row."""
    if design.weighting == "precision" or any(grouping.effects != (INTERCEPT,) for grouping in design.groupings):
        return []
    if not design.outline.has("normal errors") and design.distribution.latent_variance is None:
        return []
    terms = [f"icc({grouping.name})" for grouping in design.groupings]
    is_taken = any(derived.term in terms for derived in design.derived)  # a user's contrast keeps its name
    return [] if is_taken else terms


def intraclass(design: Design, printed: Mapping[str, Floats]) -> dict[str, Floats]:
    """Each grouping's share of the variance that the fixed terms leave, on the latent scale if there is one."""
    if not intraclass_terms(design):
        return {}
    variances = [printed[term] ** 2 for block in blocks(design) for term in block.sd_terms]
    total = (design.distribution.latent_variance or printed["sigma"] ** 2) + sum(variances)
    return {term: variance / total for term, variance in zip(intraclass_terms(design), variances, strict=False)}


def factors_of(design: Design, printed: Mapping[str, float]) -> tuple[Floats, ...]:
    """The inverse of `components`, for one estimate."""
    roots = [np.zeros((len(grouping.effects),) * 2) for grouping in design.groupings]
    for block in blocks(design):
        correlations = np.eye(block.size)
        correlations[np.triu_indices(block.size, 1)] = [printed[term] for term in block.correlation_terms]
        # The symmetric root is unique, as Cholesky's factor is, and exists at a correlation of 1 too.
        sizes, axes = np.linalg.eigh(correlations, "U")
        root = axes * np.sqrt(np.maximum(sizes, 0)) @ axes.T
        sds = np.array([printed[term] for term in block.sd_terms])
        roots[block.grouping][block.effects, block.effects] = sds[:, None] * root
    return tuple(np.linalg.solve(_to_printed(design, index), root)[None] for index, root in enumerate(roots))


def effect_keys(design: Design) -> list[tuple[str, str, str]]:
    return [
        ("group", "", f"{effect}|{grouping.name}[{level}]")
        for grouping in design.groupings
        for effect in grouping.effects
        for level in grouping.levels
    ]


def printed_effects(design: Design, effects: Sequence[Floats]) -> Floats:
    """From each grouping's (batch, levels, p) to (effect, batch), in the order of `effect_keys`."""
    printed = (found @ _to_printed(design, index).T for index, found in enumerate(effects))
    return np.concatenate([found.transpose(2, 1, 0).reshape(-1, len(found)) for found in printed])


def _to_printed(design: Design, grouping: int) -> Floats:
    return design.store.read(f"grouping{grouping}.to_printed")
