import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import pairwise_kernels, rbf_kernel
from sklearn.neighbors import NearestCentroid
from sklearn.svm import SVC

from dal.learn import KernelMean, LapRLS, LapSVM
from tests.learn import dense

X, TRUTH = dense.blobs(200)
X = 3 * X + 5
OUTSIDE = X[:30] + np.random.default_rng(1).normal(size=(30, 4))
N, L, GAMMA, AMBIENT, INTRINSIC = 200, 21, 0.02, 1e-3, 500.0
Y = dense.hide(TRUTH, L)
SIGNS = 2 * np.eye(3)[TRUTH[:L]] - 1
GIVEN = {"gamma": GAMMA, "ambient": AMBIENT, "intrinsic": INTRINSIC}


def penalty(width="local", power=1, normalised=False):
    W = dense.weights(X)
    if width == "global":
        distances = dense.neighbour_distances(X, 10)
        W = np.exp(-((distances / distances[np.isfinite(distances)].mean()) ** 2) / 2)
        W = np.maximum(W, W.T)
    scale = W.sum(axis=1) ** -0.5 if normalised else np.ones(N)
    return np.linalg.matrix_power(dense.laplacian(W) * scale * scale[:, None], power)


@pytest.mark.parametrize("graph", [{}, {"power": 2}, {"width": "global", "normalised": True}])
def test_laprls_matches_the_representer_solution(graph):
    K, targets = rbf_kernel(X, gamma=GAMMA), np.vstack([SIGNS, np.zeros((N - L, 3))])
    system = (Y >= 0)[:, None] * K + AMBIENT * L * np.eye(N)
    alpha = np.linalg.solve(system + INTRINSIC * L / N**2 * penalty(**graph) @ K, targets)
    found = LapRLS(**GIVEN, **graph).fit(X, Y).decision_function(OUTSIDE)
    np.testing.assert_allclose(found, rbf_kernel(OUTSIDE, X, gamma=GAMMA) @ alpha, atol=1e-4)


def test_lapsvm_is_the_svm_on_the_deformed_kernel():
    K, M = rbf_kernel(X, gamma=GAMMA), INTRINSIC / (N**2 * AMBIENT) * penalty()
    to_labels = np.linalg.inv(np.eye(N) + M @ K)[:, :L]
    known, outside = K[:L] @ to_labels, rbf_kernel(OUTSIDE, X, gamma=GAMMA) @ to_labels
    svm = SVC(kernel="precomputed", C=1 / (2 * AMBIENT * L))
    exact = np.transpose([svm.fit(known, side).decision_function(outside) for side in SIGNS.T])
    found = LapSVM(**GIVEN).fit(X, Y).decision_function(OUTSIDE)
    np.testing.assert_allclose(found, exact, atol=5e-3)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_with_no_graph_term_laprls_is_kernel_ridge(kernel):
    peer = KernelRidge(alpha=AMBIENT * L, kernel=kernel, gamma=GAMMA).fit(X[:L], SIGNS)
    model = LapRLS(kernel, gamma=GAMMA, ambient=AMBIENT, intrinsic=0).fit(X, Y)
    np.testing.assert_allclose(model.decision_function(OUTSIDE), peer.predict(OUTSIDE), atol=1e-3)


@pytest.mark.parametrize("kind", [LapRLS, LapSVM])
def test_the_large_pool_path_agrees_with_the_exact_one(kind, small_blocks, monkeypatch):
    exact = kind(**GIVEN).fit(X, Y).transduction_
    monkeypatch.setattr("dal.learn.kernel_models.SMALL", 0)
    monkeypatch.setattr("dal.learn.tikhonov.fit.EXACT_LABELS", 0)
    assert (kind(**GIVEN, n_landmarks=80).fit(X, Y).transduction_ == exact).mean() > 0.95


@pytest.mark.parametrize("kernel", ["rbf", "poly", "cosine"])
def test_kernel_mean_matches_its_formula(kernel):
    def mean(a, b, **axis):
        return pairwise_kernels(a, b, kernel, filter_params=True, gamma=GAMMA).mean(**axis)

    y = dense.hide(TRUTH % 2, L)
    minus, plus = X[y == 0], X[y == 1]
    exact = mean(OUTSIDE, plus, axis=1) - mean(OUTSIDE, minus, axis=1)
    exact += (mean(minus, minus) - mean(plus, plus)) / 2
    found = KernelMean(kernel, gamma=GAMMA).fit(X, y).decision_function(OUTSIDE)
    np.testing.assert_allclose(2 * found, exact, atol=1e-4 * np.abs(exact).max())


def test_the_linear_kernel_mean_is_the_nearest_centroid():
    peer = NearestCentroid().fit(X[:L], TRUTH[:L])
    assert (KernelMean("linear").fit(X, Y).transduction_ == peer.predict(X))[L:].all()
