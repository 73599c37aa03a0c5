import numpy as np
import pytest
from sklearn.metrics.pairwise import pairwise_kernels

from dal.blocks import Blocks
from dal.errors import DalError
from dal.graph import Graph, fit_scaling, nearest
from dal.graph.weights import symmetrise
from dal.kernels import choose_kernel, deform, kernel_product, nystroem, roughness
from dal.kernels.staircase import times

SETTINGS = [
    ("linear", {}),
    ("cosine", {}),
    ("rbf", {"gamma": 0.02}),
    ("poly", {"gamma": 0.05, "degree": 2, "coef0": 0.5}),
]
X = np.random.default_rng(0).normal(size=(90, 4)) * [1, 2, 3, 4] + [3, -2, 0, 1]


def in_blocks(rows):
    return Blocks.of(np.array_split(rows, 3))


def fitted(given, name, scale="none", **parameters):
    scaling = fit_scaling(in_blocks(given), given.shape[1], "euclidean", scale)
    rows = scaling.apply(given)
    return rows, choose_kernel(in_blocks(rows), scaling, name, **parameters)


def assert_close(found, expected, tol=1e-5):
    np.testing.assert_allclose(found, expected, atol=tol * np.abs(expected).max())


@pytest.mark.parametrize("scale", ["none", "standard"])
@pytest.mark.parametrize(("name", "parameters"), SETTINGS)
def test_values_products_and_features_are_scikit_learns(name, parameters, scale):
    given = np.vstack([X, np.zeros(4)])
    rows, kernel = fitted(given, name, scale, **parameters)
    expected = pairwise_kernels(given, metric=name, **parameters)
    assert_close(kernel(rows, rows), expected)
    assert_close(kernel.diagonal(rows), expected.diagonal())
    values = np.random.default_rng(1).normal(size=(len(rows), 2))
    product = kernel_product(kernel, in_blocks(rows[:20]), in_blocks(rows), in_blocks(values))
    assert_close(product.gather(), expected[:20] @ values)
    features = nystroem(kernel, rows, np.float64)(rows)
    assert_close(features @ features.T, expected)
    features = nystroem(kernel, rows[:30])(rows)
    assert_close(features[:30] @ features.T, expected[:30], tol=1e-3)


@pytest.mark.parametrize("name", ["rbf", "poly"])
def test_the_default_width_ignores_scale_and_origin(name):
    rows, kernel = fitted(X, name)
    moved, other = fitted(1e6 * X + 1e9, name)
    assert_close(other(moved, moved), kernel(rows, rows))


@pytest.mark.parametrize(("power", "normalised"), [(1, False), (2, False), (3, True)])
def test_the_deformed_kernel_is_the_papers_inside_and_outside_the_pool(power, normalised):
    rows, kernel = fitted(X, "rbf", gamma=0.05)
    pool, n = rows[:75], 75
    index, squares = (part[:, 1:] for part in nearest(pool, pool, 6))
    pieces = np.array_split(np.arange(n), 3)
    neighbours = Blocks.of([{"index": index[p], "distance": squares[p]} for p in pieces], [25] * 3)
    graph = Graph(symmetrise(neighbours, np.ones_like))
    W = np.zeros((n, n))
    np.put_along_axis(W, index, 0.5, axis=1)
    W += W.T
    L = np.diag(W.sum(axis=1)) - W
    if normalised:
        L /= np.sqrt(np.outer(W.sum(axis=1), W.sum(axis=1)))
    M, K = 3 * np.linalg.matrix_power(L, power), pairwise_kernels(X, X[:n], "rbf", gamma=0.05)
    expected = K - K @ np.linalg.solve(np.eye(n) + M @ K[:n], M @ K[:n])
    features = nystroem(kernel, pool, np.float64)
    deformed = deform(features, in_blocks(pool), graph, 3, power, normalised)(rows)
    assert_close(deformed @ deformed[:n].T, expected)


@pytest.mark.parametrize("normalised", [False, True])
def test_roughness_from_drawn_edges_is_near_the_exact_one(normalised, monkeypatch):
    pool = np.random.default_rng(0).normal(size=(6000, 4)).astype("f")
    index, squares = (part[:, 1:] for part in nearest(pool, pool, 6))
    neighbours = Blocks.of([{"index": index, "distance": squares}], [6000]).resized([750] * 8)
    given = Blocks.of(np.split(pool, 8)), 4, Graph(symmetrise(neighbours, np.sqrt)), 1, normalised
    exact = roughness(*given, np.tanh)
    monkeypatch.setattr("dal.graph.shelf.HELD_FLOATS", 0)
    error = np.linalg.norm(roughness(*given, np.tanh) - exact) / np.linalg.norm(exact)
    assert 0 < error < 0.12


@pytest.mark.parametrize(
    ("name", "parameters", "cause"),
    [
        ("gauss", {}, "unknown kernel"),
        ("rbf", {"gamma": -1}, "gamma"),
        ("rbf", {"gamma": "scale"}, "gamma"),
        ("poly", {"degree": 0.5}, "degree"),
        ("poly", {"coef0": -1}, "coef0"),
    ],
)
def test_bad_parameters_are_named(name, parameters, cause):
    with pytest.raises(DalError, match=cause):
        fitted(X, name, **parameters)


@pytest.mark.parametrize("shape", [(500, 500), (500, 400), (300, 500)])
@pytest.mark.parametrize("part", [np.triu, np.tril, np.asarray])
def test_skipping_a_triangles_zeros_changes_no_product(shape, part):
    random = np.random.default_rng(0)
    rows, matrix = random.normal(size=(5, shape[0])), part(random.normal(size=shape))
    np.testing.assert_allclose(times(matrix)(rows), rows @ matrix, atol=1e-10)
