"""Cheap stand-ins for a posterior's density and gradient. The samplers stay exact when they use them."""

from dataclasses import replace

import numpy as np

from bothways.arrays import Floats, triangle
from bothways.families.base import OneParameterFamily
from bothways.families.pieces import Direct, Margin, Piece, PiecedFamily
from bothways.model.columns import SparseColumns
from bothways.model.cubic import cubic_of_risk_sets, cubic_of_rows
from bothways.model.likelihood import Likelihood
from bothways.model.partial_likelihood import PartialLikelihood
from bothways.model.posterior import Posterior
from bothways.numerics.optimise import jacobian
from bothways.numerics.target import Approximation, Ellipsoid, Gradient, standard_gradient
from bothways.products import product

_MOST_COEFFICIENTS = 100
_TOLERANCE = 0.01  # of a gradient, in standard errors
_MOST_CELLS_COPIED = 1 << 26
_POINTS_AT_ONCE, _ROWS_AT_ONCE = 32, 1024
_ROUNDING = 1e-15  # of a piece, which others may all but cancel


def cubic_bound(posterior: Posterior, laplace: Ellipsoid) -> Approximation | None:
    """There is none where the bound, about d^3 / 5n, would be too wide to settle most decisions."""
    likelihood, d, found = posterior.likelihood, len(laplace.centre), None
    if d > _MOST_COEFFICIENTS or len(likelihood.z) < max(d**3, 200):
        return None
    if isinstance(likelihood, PartialLikelihood):
        found = cubic_of_risk_sets(likelihood, laplace)
    elif isinstance(likelihood.family, OneParameterFamily):
        found = cubic_of_rows(likelihood, laplace)
    elif likelihood.has_constant_parameters and likelihood.z.size <= _MOST_CELLS_COPIED:
        found = _by_pieces(likelihood, laplace)
    if found is None:
        return None

    def approximate(points: Floats) -> tuple[Floats, Floats]:
        with np.errstate(all="ignore"):
            values, error = found(points)
        return values + posterior.prior.log_density(points), np.where(np.isfinite(values), error, np.inf)

    return approximate


def _by_pieces(likelihood: Likelihood, laplace: Ellipsoid) -> Approximation | None:
    family = likelihood.held(laplace.centre).family
    if not isinstance(family, PiecedFamily):
        return None
    pieces, rest = family.pieces(likelihood.y, likelihood.weights)
    parts = [_of_any_piece(piece, likelihood, laplace) for piece in pieces if piece.weights.any()]
    if not all(parts):
        return None

    def approximate(points: Floats) -> tuple[Floats, Floats]:
        values, errors = np.stack([part(points) for part in parts if part], axis=1)
        total = values.sum(axis=0) + rest(*np.exp(points[:, likelihood.mean_dimension :].T))
        return total, np.sum(errors + _ROUNDING * np.abs(values), axis=0)

    return approximate


def _of_any_piece(piece: Piece | Direct | Margin, likelihood: Likelihood, laplace: Ellipsoid) -> Approximation | None:
    if isinstance(piece, Margin):
        total, free = piece.weights.sum(), slice(likelihood.mean_dimension, None)
        return lambda points: (np.zeros(len(points)), total * piece.bound(*np.exp(points[:, free].T)))
    return _direct(piece, likelihood) if isinstance(piece, Direct) else _of_piece(piece, likelihood, laplace)


def _direct(piece: Direct, likelihood: Likelihood) -> Approximation:
    own = replace(likelihood, weights=piece.weights).restricted(piece.weights != 0, np.eye(likelihood.mean_dimension))

    def exact(points: Floats) -> tuple[Floats, Floats]:
        total = np.zeros(len(points))
        for some in (slice(start, start + _POINTS_AT_ONCE) for start in range(0, len(points), _POINTS_AT_ONCE)):
            family = own.family_at(points[some])
            for rows in own.row_blocks(_ROWS_AT_ONCE):
                total[some] += piece.function(family, own.eta(points[some], rows))[:, 0] @ own.weights[rows]
        return total, np.zeros(len(points))

    return exact


def _of_piece(piece: Piece, likelihood: Likelihood, laplace: Ellipsoid) -> Approximation | None:
    """The piece is a model of its own, whose coefficients are functions of a point.

    They are measured from the centre, as far from it a large scale would make the columns cancel, and lose digits.
    """
    k, centre = likelihood.mean_dimension, laplace.centre
    columns, origin, level = [likelihood.z.T], centre[:k], likelihood.eta(centre)[0] + piece.shift
    if piece.moves and piece.columns is not None:
        moves = piece.moves(*np.exp(centre[k:, None]))[:, 0]
        columns, origin, level = [*columns, piece.columns], np.r_[origin, moves], level + moves @ piece.columns

    def coefficients(points: Floats) -> Floats:
        values = np.exp(points[:, k:].T)
        steps = (np.vstack([points[:, :k].T, piece.moves(*values)]) if piece.moves else points[:, :k].T) - origin[
            :, None
        ]
        if callable(piece.scale):
            return (np.vstack([steps, np.ones(len(points))]) * piece.scale(*values)).T
        return steps.T * piece.scale

    z, offset = (
        (np.vstack([*columns, level]), 0 * level)
        if callable(piece.scale)
        else (np.vstack(columns), piece.scale * level)
    )
    y = np.broadcast_to(piece.y, (1, len(level)))
    own = replace(likelihood, family=piece.family, z=z.T, y=y, offset=offset, weights=piece.weights, free=())
    own = replace(own, origin=np.zeros(len(z)), basis=np.eye(len(z)))
    # Any shape gives a true bound. The narrowest is midway between the posterior's and that which the rows see.
    slopes = jacobian(lambda standard: coefficients(laplace.points(standard)), np.zeros(len(centre)), 0.1)
    root = triangle(slopes)
    sizes, axes = np.linalg.eigh(root @ ((z * piece.weights) @ z.T) @ root.T)
    slopes = (axes / np.maximum(sizes / sizes[-1], 1e-4) ** 0.25).T @ root
    cubic = cubic_of_rows(own, Ellipsoid(coefficients(centre[None])[0], triangle(slopes[:, ::-1]).T[::-1, ::-1]))
    if cubic is None:
        return None

    def approximate(points: Floats) -> tuple[Floats, Floats]:
        factor = piece.factor(*np.exp(points[:, k:].T)) if piece.factor else 1.0
        values, error = cubic(coefficients(points))
        return factor * values, np.abs(factor) * error

    return approximate


def quick_gradient(posterior: Posterior, shape: Ellipsoid) -> Gradient:
    """In the shape's standard coordinates, and in single precision where that is close enough. It is twice as fast."""
    exact = standard_gradient(posterior, shape)
    if posterior.likelihood.z.size > _MOST_CELLS_COPIED:
        return exact
    with np.errstate(all="ignore"):
        single = _in_single_precision(posterior, shape)
    return single if _agree(single, exact, shape) else exact


def quick_likelihood_gradient(likelihood: Likelihood, shape: Ellipsoid) -> Gradient:
    """Likewise of the likelihood alone, in its own coordinates."""
    if likelihood.z.size > _MOST_CELLS_COPIED:
        return likelihood.gradient
    rough = likelihood.in_single_precision()

    def single(points: Floats) -> Floats:
        return rough.gradient(points.astype("f4"))

    is_close = _agree(lambda at: single(shape.points(at)) @ shape.factor, standard_gradient(likelihood, shape), shape)
    return single if is_close else likelihood.gradient


def _agree(quick: Gradient, exact: Gradient, shape: Ellipsoid) -> bool:
    probes = np.outer([-2, 0, 2], np.ones(len(shape.centre)))
    with np.errstate(all="ignore"):
        return np.allclose(quick(probes), exact(probes), rtol=_TOLERANCE, atol=_TOLERANCE)


def _in_single_precision(posterior: Posterior, shape: Ellipsoid) -> Gradient:
    likelihood = posterior.likelihood
    prior = posterior.prior.standardised(shape)
    gradient: Gradient
    is_dense = not isinstance(likelihood.columns, SparseColumns)
    if likelihood.predictors == 1 and not likelihood.free and is_dense:  # the shape then folds into the columns
        z = np.asfortranarray(product(likelihood.z, shape.factor))
        gradient = replace(likelihood, z=z, offset=likelihood.eta(shape.centre)[0]).in_single_precision().gradient
    else:
        rough_shape = Ellipsoid(shape.centre.astype("f4"), shape.factor.astype("f4"))
        gradient = standard_gradient(likelihood.in_single_precision(), rough_shape)
    return lambda standard: np.add(gradient(standard.astype("f4")), prior.gradient(standard), dtype="f4")
