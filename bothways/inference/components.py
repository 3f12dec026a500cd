"""The variance components of a mixed model: their parameters, and how they are printed."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations

import numpy as np

from bothways.arrays import Floats, row_norms
from bothways.data.design import Design
from bothways.inference.mixed import Factors, MixedModel
from bothways.inference.tabulate import Key

EXACT_FIT = "the groups and the fixed terms fit the data exactly, so nothing is left to estimate sigma from"


def blocks(design: Design) -> Iterator[tuple[int, slice, slice]]:
    """For each run of correlated effects: its grouping, its effects, and its parameters (diagonal ones first)."""
    used = 0
    for index, grouping in enumerate(design.groupings):
        for size, stop in zip(grouping.blocks, np.cumsum(grouping.blocks).tolist(), strict=True):
            yield index, slice(stop - size, stop), slice(used, used := used + size * (size + 1) // 2)


def diagonal_parameters(design: Design) -> Floats:
    """1 for each parameter that sets a scale, and 0 for each that sets a correlation."""
    return np.concatenate([np.arange(p.stop - p.start) < e.stop - e.start for _, e, p in blocks(design)]).astype(float)


def factors_from(design: Design, points: Floats, build: Callable[[Floats, Floats], Floats]) -> list[Floats]:
    """`build` makes a block from its diagonal parameters (batch, p) and a matrix with the others below the diagonal."""
    factors = [np.zeros((len(points), len(grouping.effects), len(grouping.effects))) for grouping in design.groupings]
    for index, effects, parameters in blocks(design):
        size, own = effects.stop - effects.start, points[:, parameters]
        below = np.zeros((len(points), size, size))
        below[:, *np.tril_indices(size, -1)] = own[:, size:]
        factors[index][:, effects, effects] = build(own[:, :size], below)
    return factors


def printed_components(design: Design, factors: Factors) -> Floats:
    """(component, batch), in the order of `tabulate.auxiliary_keys`. A correlation with a zero sd is NaN."""
    values = []
    for index, effects, _ in blocks(design):
        rows = (design.store.read(f"grouping{index}.to_printed") @ factors[index])[:, effects]
        sds = row_norms(rows)
        unit = rows / np.where(sds > 0, sds, np.nan)[:, :, None]
        values += [*sds.T, *(np.sum(unit[:, a] * unit[:, b], axis=1) for a, b in combinations(range(sds.shape[1]), 2))]
    return np.array(values)


def printed_effects(design: Design, effects: Sequence[Floats]) -> Floats:
    """(effect, batch), in the order of `group_keys`."""
    printed = (found @ design.store.read(f"grouping{index}.to_printed").T for index, found in enumerate(effects))
    return np.concatenate([found.transpose(2, 1, 0).reshape(-1, len(found)) for found in printed])


def group_keys(design: Design) -> list[Key]:
    return [
        ("group", "", f"{effect}|{grouping.name}[{level}]")
        for grouping in design.groupings
        for effect in grouping.effects
        for level in grouping.levels
    ]


def fits_exactly(model: MixedModel) -> bool:
    """With huge group variances the misfit falls as their inverse, unless something is left over."""
    factors = [np.eye(p) * np.array([1e3, 1e4])[:, None, None] for _, p in model.shapes]
    unit = model.coordinates.request.design.n / model.coordinates.request.reduction.total_weight
    flat = np.diag(np.r_[np.full(model.coordinates.size, 1e-12), 0.0])  # aliased columns are zero
    large, larger = model.given([factor * np.sqrt(unit) for factor in factors], flat).block.misfit
    return not larger > 0.0101 * large
