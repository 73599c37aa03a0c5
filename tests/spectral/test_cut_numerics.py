from itertools import product

import numpy as np
import pytest
from scipy.linalg import eigh
from sklearn.datasets import make_blobs
from sklearn.metrics.pairwise import rbf_kernel

from dal.blocks import Blocks
from dal.errors import ConvergenceError
from dal.solvers import least_eigenpairs
from dal.spectral import AverageGap, NormalizedCut, SemidefiniteCut
from dal.spectral.basis import Basis
from tests.spectral import dense_cuts as dense

X, TRUTH = make_blobs(300, centers=[[0, 0], [4, 0], [1, 4]], cluster_std=1.2, random_state=0)


def labels(n_rows, n_labels, n_classes):
    return np.where(
        (np.arange(n_rows) < n_labels) & (TRUTH[:n_rows] < n_classes), TRUTH[:n_rows], -1
    )


@pytest.mark.parametrize("seed", range(3))
def test_the_eigensolver_matches_a_dense_one_or_says_that_it_stopped(seed):
    rng = np.random.default_rng(seed)
    root, masses, start = rng.normal(size=(60, 90)), rng.uniform(1, 3, 60), rng.normal(size=(60, 5))
    matrix = Blocks.of(np.split(root @ root.T, [7, 40]))

    def solve(max_steps):
        return least_eigenpairs(
            lambda values: matrix.map(np.matmul, values.resized([60])),
            matrix.split(masses),
            matrix.split(start),
            3,
            precondition=lambda residuals: residuals,
            tol=1e-7,
            max_steps=max_steps,
        )

    values, vectors = eigh(root @ root.T, np.diag(masses), subset_by_index=(0, 2))
    found = solve(500)
    assert found.values == pytest.approx(values, rel=1e-10)
    assert np.abs(found.vectors.gather()) == pytest.approx(np.abs(vectors), abs=1e-6)
    with pytest.raises(ConvergenceError, match="after 2 steps"):
        _ = solve(2).vectors


@pytest.mark.parametrize("kind", [NormalizedCut, AverageGap])
def test_graph_vectors_are_the_laplacians(kind, small_blocks, monkeypatch):
    monkeypatch.setattr("dal.graph.coarsening.MOST_GROUPS", 30)
    weights, model = dense.graph(X), kind(4).fit(X)
    degrees = np.diag(weights.sum(axis=1))
    values, vectors = eigh(degrees - weights, degrees if kind is NormalizedCut else None)
    assert 1 / model.eigenvalues_ == pytest.approx(values[1:4], rel=1e-4)
    assert np.abs(model.embedding_) == pytest.approx(np.abs(vectors[:, 1:4]), abs=1e-5)


@pytest.mark.parametrize("kind", [NormalizedCut, AverageGap])
def test_kernel_vectors_are_the_dense_ones_and_copies_count(kind, small_blocks):
    rows = np.vstack([X[:200], X[:50]])
    kernel, model = rbf_kernel(rows, gamma=0.3), kind(3, gamma=0.3).fit(rows)
    masses = np.diag(kernel.sum(axis=1)) if kind is NormalizedCut else None
    values, vectors = (part[..., :-3:-1] for part in eigh(dense.constrained(kernel), masses))
    assert model.eigenvalues_ == pytest.approx(values, rel=1e-6)
    assert np.abs(model.embedding_) == pytest.approx(np.abs(vectors), abs=1e-6)


def test_the_price_of_a_cut_is_its_normalized_cut(small_blocks, monkeypatch):
    seen, price = [], Basis.price
    monkeypatch.setattr(Basis, "price", lambda *given: seen.append(price(*given)) or seen[-1])
    members, weights = np.eye(3)[NormalizedCut(3).fit_predict(X)], dense.graph(X)
    leaving = (members * (weights @ (1 - members))).sum(axis=0)
    assert min(seen) == pytest.approx((leaving / (weights.sum(axis=0) @ members)).sum(), rel=1e-4)


@pytest.mark.parametrize("k", [2, 3])
def test_labelled_rows_are_merged_in_the_eigenproblem(k):
    y = labels(120, 20, k)
    merge, costs = dense.merging(y, k), dense.cost_matrix(rbf_kernel(X[:120], gamma=0.3), 2.0)
    vectors = eigh(merge.T @ costs @ merge, merge.T @ merge)[1][:, : k - 1]
    model = AverageGap(gamma=0.3, ridge=2.0, label_weight=1).fit(X[:120], y)
    assert dense.angle(model.embedding_, merge @ vectors) < 1e-5


@pytest.mark.parametrize(("k", "n_labels"), [(2, 0), (2, 8), (3, 8)])
def test_the_relaxation_equals_cvxpy(k, n_labels):
    import cvxpy as cp

    y = labels(30, n_labels, k)
    merge, costs = dense.merging(y, k), dense.cost_matrix(rbf_kernel(X[:30], gamma=0.5), 0.3)
    gram = cp.Variable((merge.shape[1],) * 2, PSD=True)
    rules = [cp.diag(gram) == 1, *([gram[-1, -2] == 0] if k == 3 else [])]
    program = cp.Problem(cp.Minimize(cp.trace(merge.T @ costs @ merge @ gram)), rules)
    best = program.solve(cp.SCS, eps=1e-8)
    model = SemidefiniteCut(k, gamma=0.5, ridge=0.3, label_weight=1, tol=1e-6).fit(X[:30], y)
    assert [model.bound_, model.relaxed_cost_] == pytest.approx([best, best], rel=1e-5)


@pytest.mark.parametrize(("k", "n_labels", "seed"), list(product([2, 3], [0, 3], range(3))))
def test_no_cut_costs_less_than_the_bound_even_far_from_convergence(k, n_labels, seed, monkeypatch):
    monkeypatch.setattr("dal.spectral.relaxation.ROUNDS", (1 + 10 * seed,))
    monkeypatch.setattr("dal.spectral.rounding.SPLIT_TOL", 1e9)
    rows, y = np.random.default_rng(seed).normal(size=(8, 2)), np.full(8, -1)
    y[:n_labels] = [0, 1, 0][:n_labels]
    model = SemidefiniteCut(k, gamma=1.0, ridge=0.2, label_weight=1, tol=1e9).fit(rows, y)
    costs = dense.cost_matrix(rbf_kernel(rows, gamma=1.0), 0.2)

    def cost(cuts):
        alike = cuts[..., None] == cuts[..., None, :]
        return (np.where(alike, 1, -1 / (k - 1)) * costs).sum(axis=(-1, -2))

    cuts = np.array(list(product(range(k), repeat=8)))
    least = cost(cuts[((cuts == y) | (y < 0)).all(axis=1)]).min()
    assert model.bound_ <= least * (1 + 1e-6)
    assert model.cost_ == pytest.approx(cost(model.labels_), rel=1e-5)
    assert seed == 0 or k > 2 or model.cost_ <= 1.1 * least


def test_a_relaxation_that_stops_short_is_an_error(monkeypatch):
    monkeypatch.setattr("dal.spectral.relaxation.ROUNDS", (1,))
    with pytest.raises(ConvergenceError, match="gap"):
        SemidefiniteCut().fit(X)


def test_uneven_clusters_are_halved_because_that_costs_less_than_parting_them():
    rows, truth = make_blobs([200, 20], centers=[[0, 0], [5, 0]], random_state=1)
    model, codes = SemidefiniteCut(gamma=0.3).fit(rows), 2.0 * truth - 1
    parted = codes @ dense.cost_matrix(rbf_kernel(rows, gamma=0.3), model.ridge_) @ codes
    assert np.bincount(model.labels_).min() > 80
    assert model.cost_ < len(rows) * codes.mean() ** 2 / model.ridge_ < parted
