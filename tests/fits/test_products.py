"""Arithmetic that spares the zeros of wide matrices gives the answers of the plain kind."""

import numpy as np
import pytest

from bothways.arrays import WIDE, inverse_triangle, triangle
from bothways.products import gram, orthonormal, product, sparse

K = WIDE + 7


@pytest.fixture
def rng(monkeypatch):
    monkeypatch.setattr("bothways.products.WORTH_SHARING", 0)
    return np.random.default_rng(2)


@pytest.mark.parametrize("order", ["C", "F"])
def test_products(rng, order):
    dense = np.asarray(rng.normal(size=(K, K)), order=order)
    few = np.asarray(dense * (rng.random((K, K)) < 0.01), order=order)
    almost_upper = np.triu(dense)
    almost_upper[-1, -2] = 1.0
    assert sparse(few) is not None and sparse(dense) is None
    for special in (few, np.triu(dense), almost_upper):
        np.testing.assert_allclose(product(special, dense), special @ dense, atol=1e-12)
        np.testing.assert_allclose(product(dense, special), dense @ special, atol=1e-12)
    np.testing.assert_allclose(product(dense, dense[:, 3:]), dense @ dense[:, 3:], atol=1e-12)


def test_weighted_squares(rng):
    x = rng.normal(size=(200, K))
    for weights in (rng.random(200), rng.normal(size=200)):
        np.testing.assert_allclose(gram(x, weights), np.einsum("n,ni,nj->ij", weights, x, x), atol=1e-11)


@pytest.mark.parametrize("heights", [(K,), (K, K), (K - 3, 0, 5), (0, K)])
def test_stacked_triangles(rng, heights):
    parts = [np.triu(rng.normal(size=(height, K)) + 5 * np.eye(height, K)) for height in heights]
    upper, rows = triangle(*parts), np.vstack(parts)
    assert np.array_equal(upper, np.triu(upper)) and upper.diagonal().min() >= 0
    np.testing.assert_allclose(upper.T @ upper, rows.T @ rows, atol=1e-11)
    if heights[0] == K:
        np.testing.assert_allclose(inverse_triangle(upper) @ upper, np.eye(K), atol=1e-11)


@pytest.mark.parametrize(("gap", "rank"), [(1.0, K - 1), (1e-5, K - 1), (1e-9, K - 3)])
def test_a_basis_keeps_near_copies_and_drops_rounding(rng, gap, rank):
    x = rng.normal(size=(300, K))
    x[:, :2] = x[:, 2:4] + gap * x[:, :2]
    x[:, 9] = 0
    basis = orthonormal(x)
    np.testing.assert_allclose(basis.T @ basis, np.eye(rank), atol=1e-9)
    np.testing.assert_allclose(basis @ (basis.T @ x), x, atol=1e-8)
    assert orthonormal(1e-9 * x, size=1.0).shape == (300, 0)
