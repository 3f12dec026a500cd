"""What it means for a whole term to have no effect: linear functions of the working coefficients that are then zero."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from bothways.arrays import Floats, Mask
from bothways.design.coding import Coding, Variable
from bothways.design.reduction import Reduction

Effect = frozenset[int]
"""Variables whose pure main effect or interaction is meant, as in an analysis of variance."""


class TypeTwo(NamedTuple):
    rows: Floats
    given: Floats
    """The terms that contain it, which are taken to be zero."""


def owners(coding: Coding) -> Floats:
    """Each column's term."""
    return np.array([column.term for column in coding.columns])


def containing(coding: Coding, term: int, factors_only: bool = False) -> list[int]:
    """The other terms that have all of this one's variables. With `factors_only`, and no further covariate."""
    own = coding.terms[term]
    found = [index for index, other in enumerate(coding.terms) if len(other) > len(own) and set(own) < set(other)]
    if factors_only:
        return [index for index in found if _covariates(coding, index) == _covariates(coding, term)]
    return found


def _covariates(coding: Coding, term: int) -> Effect:
    return frozenset(variable for variable in coding.terms[term] if not coding.variables[variable].levels)


def span(r: Floats, columns: Mask) -> Floats:
    """An orthonormal basis of some columns of a triangular factor."""
    chosen = r[:, columns & r.any(axis=0)]
    if len(r) == r.shape[1]:
        return np.linalg.qr(chosen)[0]
    axes, sizes, _ = np.linalg.svd(chosen / np.linalg.norm(chosen, axis=0), full_matrices=False)
    return axes[:, sizes > 1e-10]


def new_directions(r: Floats, base: Mask, added: Mask) -> Floats:
    """An orthonormal basis of what some columns add to others."""
    smaller = span(r, base)
    larger = span(r, base | added)
    axes = np.linalg.svd(larger - smaller @ (smaller.T @ larger), full_matrices=False)[0]
    return axes[:, : larger.shape[1] - smaller.shape[1]]


def type_2(coding: Coding, reduction: Reduction, at_zero: bool = False) -> Iterator[TypeTwo]:
    """For each term. With `at_zero`, as in SAS and lmerTest, a:x does not contain a, which is tested at x = 0."""
    owner = owners(coding)
    coefficients = reduction.to_printed if at_zero else np.eye(len(owner))
    is_arbitrary = reduction.is_arbitrary if at_zero else np.count_nonzero(reduction.null_space, axis=1) > 0
    for term in range(len(coding.terms)):
        own = owner == term
        above = np.isin(owner, containing(coding, term, factors_only=at_zero))
        if not is_arbitrary[own | above].any():
            yield TypeTwo(coefficients[own], coefficients[above])
            continue
        r = solve_triangular(coefficients, reduction.r.T, trans="T").T
        rows = new_directions(r, ~own & ~above, own).T @ reduction.r
        given = new_directions(r, ~above, above).T @ reduction.r
        if coding.intercept:  # rounding here would be multiplied by the response's mean
            rows[:, 0] = given[:, 0] = 0.0
        yield TypeTwo(rows, given)


def type_3(coding: Coding, reduction: Reduction) -> Iterator[Floats | None]:
    """For each term, or None where its type III test is that of type II.

    Any coding of the factors can be rewritten as effects that sum to zero over the levels. A term's test is that its
    own effects vanish. A term that has further factors adds its average over their levels to them.
    """
    owner = owners(coding)
    alike = defaultdict(list)
    for term in range(len(coding.terms)):
        alike[_covariates(coding, term)].append(term)
    claimed = {Effect()} if coding.intercept else set()
    for term in range(len(coding.terms)):
        effects = [effect for effect in _effects(coding, term, owner) if effect not in claimed]
        claimed.update(effects)
        sources = {
            effect: [other for other in alike[_covariates(coding, term)] if effect.issubset(coding.terms[other])]
            for effect in effects
        }
        is_alone = all(found == [term] for found in sources.values())
        if is_alone and not containing(coding, term):
            yield None
        elif not effects:
            yield np.zeros((0, len(owner)))
        else:
            printed = np.concatenate([_effect_rows(coding, effect, found) for effect, found in sources.items()])
            yield _in_own_coefficients(printed, owner == term) @ reduction.to_printed


def _effects(coding: Coding, term: int, owner: Floats) -> Iterator[Effect]:
    """A factor with a column for every level also brings in the term without it, as a does in a + a:b."""
    parts = {part for index in np.flatnonzero(owner == term) for part in coding.columns[index].parts}
    full = [variable for variable in coding.terms[term] if coding.variables[variable].levels and (variable, 0) in parts]
    for size in range(len(full) + 1):
        for left_out in combinations(full, size):
            yield frozenset(coding.terms[term]).difference(left_out)


def _effect_rows(coding: Coding, effect: Effect, terms: list[int]) -> Floats:
    """In printed coefficients: contrasts over the effect's factors, averaged equally over all other factors."""
    owner = owners(coding)
    blocks = []
    for term in terms:
        parts = [dict(coding.columns[index].parts) for index in np.flatnonzero(owner == term)]
        block = np.ones((1, len(parts)))
        for variable in sorted(coding.terms[term]):
            weights = _weights(coding.variables[variable], [part[variable] for part in parts], variable in effect)
            block = (weights[:, None] * block).reshape(-1, len(parts))
        blocks.append(block)
    rows = np.zeros((len(blocks[0]), len(owner)))
    rows[:, np.isin(owner, terms)] = np.hstack(blocks)
    return rows


def _weights(variable: Variable, choices: list[int], is_tested: bool) -> Floats:
    """(function, column): each of a covariate's columns; a factor's differences from its first level, or its mean."""
    if not variable.levels:
        return np.eye(len(variable.centres))[:, choices]
    by_level = np.column_stack([np.eye(len(variable.levels)), *variable.contrasts.values()])[:, choices]
    return by_level[1:] - by_level[0] if is_tested else by_level.mean(axis=0, keepdims=True)


def _in_own_coefficients(rows: Floats, own: Mask) -> Floats:
    """The same hypothesis with one row for each of the term's coefficients. Satterthwaite's df depend on the rows."""
    block = rows[:, own]
    if len(block) != block.shape[1] or np.array_equal(block, np.eye(len(block))):
        return rows
    return np.linalg.solve(block, rows)
