"""Each piece against a peer library or a dense version of its equations."""

import numpy as np
import pytest
from open_pools import blobs, labelled_rows, space_of
from scipy import stats
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Lasso
from sklearn.svm import SVC, OneClassSVM
from spgl1 import spg_lasso

from dal.errors import ConvergenceError
from dal.kernels import choose_kernel, rbf
from dal.learn.scores import folds
from dal.openset import signs, srosr, wsvm
from dal.openset.labels import distinct, share_of_each_class
from dal.openset.lasso import lasso
from dal.openset.svm import solve_svm
from dal.openset.tails import Pareto, Weibull


@pytest.mark.parametrize("count", [3, 20, 200])
def test_weibull_is_scipys_fit_of_the_shifted_tail(count):
    values = np.random.default_rng(count).normal(size=300)
    tail = np.sort(values)[-count:]
    shape, _, scale = stats.weibull_min.fit(tail - tail[0] + 1, floc=0)
    probes = np.linspace(tail[0], tail[-1] + 0.2, 9)
    ours = -np.expm1(-np.exp(Weibull.of_highest(values, count, 1e4).log_hazard(probes)))
    theirs = stats.weibull_min.cdf(probes - tail[0] + 1, shape, scale=scale)
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize("shape", [-0.4, 0.0, 0.5])
def test_pareto_is_close_to_scipys_fit(shape):
    values = stats.genpareto.rvs(shape, scale=3, size=4000, random_state=0)
    ours = Pareto.of_highest(values, 0.25)
    theirs = stats.genpareto.fit(values[values > ours.origin], floc=ours.origin)
    probes = np.linspace(0, 2 * values.max(), 200)
    np.testing.assert_allclose(ours.cdf(probes), stats.genpareto.cdf(probes, *theirs), atol=0.005)


@pytest.mark.parametrize("values", [[1.0], [2.0] * 9, [0.0, 0.0, 0.0, 1.0], [0.0] * 30 + [1.0] * 9])
def test_tails_of_a_few_equal_values_still_rise(values):
    probes = np.array([-5.0, 0.5, 3.0, 50.0])
    for curve in (
        Weibull.of_highest(np.array(values), 3, 15.0).log_hazard(probes),
        Pareto.of_highest(np.array(values), 0.25).cdf(probes),
    ):
        assert np.isfinite(curve).all() and (np.diff(curve) >= 0).all() and curve[0] < curve[-1]


def on_sphere(rows):
    lifted = np.c_[np.ones(len(rows)), rows]
    return lifted / np.linalg.norm(lifted, axis=1, keepdims=True)


def coding_problems(count, columns, whole=False):
    points = np.random.default_rng(columns).normal(size=(count, 17, columns))
    units = on_sphere((points.round() if whole else points).reshape(-1, columns))
    units = units.reshape(count, 17, -1)
    return units[:, 1:], units[:, 0]


def coded(atoms, rows, sparsity):
    return lasso(atoms @ atoms.mT, np.einsum("rad,rd->ra", atoms, rows), sparsity)


@pytest.mark.parametrize("columns", [8, 40])
def test_the_codes_are_spgl1s(columns):
    atoms, rows = coding_problems(5, columns)
    for near, row, code in zip(atoms, rows, coded(atoms, rows, 0.03), strict=True):
        theirs = spg_lasso(near.T, row, np.abs(code).sum(), opt_tol=1e-10, iter_lim=5000)[0]
        np.testing.assert_allclose(code, theirs, atol=1e-3)


@pytest.mark.parametrize("columns", [1, 2, 4, 30])
@pytest.mark.parametrize("whole", [False, True], ids=["real", "tied"])
def test_the_codes_are_optimal_even_with_dependent_atoms(columns, whole):
    atoms, rows = coding_problems(2000, columns, whole)
    codes = coded(atoms, rows, 0.03)
    left = np.einsum("rad,rd->ra", atoms, rows - np.einsum("ra,rad->rd", codes, atoms))
    used = np.abs(codes) > 1e-5
    assert np.abs(left).max() < 0.03 + 1e-5
    np.testing.assert_allclose(left[used], 0.03 * np.sign(codes[used]), atol=1e-5)


def test_a_code_that_is_not_finished_is_an_error(monkeypatch):
    monkeypatch.setattr("dal.openset.lasso._solve_all", lambda *_: False)
    with pytest.raises(ConvergenceError):
        coded(*coding_problems(1, 4), 0.03)


def test_residuals_are_those_of_each_class_alone_and_leave_the_row_out():
    X, y = blobs([6, 6, 5], columns=30, spread=6)
    X = np.float32(X / 30)
    ours, units = srosr.code_rows(X, X, y), on_sphere(X)
    for row in range(17):
        atoms, classes = np.delete(units, row, axis=0), np.delete(y, row)
        peer = Lasso(srosr.SPARSITY / 31, fit_intercept=False, tol=1e-10, max_iter=10**5)
        code = peer.fit(atoms.T, units[row]).coef_
        residuals = [np.linalg.norm(units[row] - (code * (classes == c)) @ atoms) for c in range(3)]
        best = np.argmin(residuals)
        expected = (best, residuals[best], 2 - np.delete(residuals, best).sum())
        assert ours[row].tolist() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("penalty", [0.001, 1.0, 100.0])
def test_the_svm_is_scikit_learns_even_with_copies(penalty):
    X, y = blobs([40, 40], columns=3, spread=1)
    kernel, rows = rbf(X, X, 0.3), np.r_[10:80, 10:15]
    signs = 2.0 * y[rows] - 1
    peer = SVC(C=penalty, gamma=0.3, tol=1e-6).fit(X[rows], signs)
    weights, bias, scores = solve_svm(kernel, rows, signs, penalty * signs, 0 * signs)
    np.testing.assert_allclose(
        kernel[:, rows] @ weights + bias, peer.decision_function(X), atol=2e-3
    )
    np.testing.assert_allclose(scores, peer.decision_function(X[rows]), atol=2e-3)


def test_an_svm_that_is_not_finished_is_an_error(monkeypatch):
    monkeypatch.setattr("dal.openset.svm._descend", lambda *_: False)
    with pytest.raises(ConvergenceError):
        wsvm.fit_machines(*blobs([5, 5]), 0.1)


def textbook_wsvm(X, own, probes, gamma):
    """P_η P_ψ [P_O > 0.001] for one class."""

    def law(tail, support):
        tail = np.sort(tail)[-max(3, round(1.5 * support)) :]
        z = tail - tail[0] + 1
        shape = min(stats.weibull_min.fit(z, floc=0)[0], wsvm.STEEPEST)
        return stats.weibull_min(shape, tail[0] - 1, stats.weibull_min.fit(z, fc=shape, floc=0)[2])

    svm = SVC(C=wsvm.PENALTY, gamma=gamma, class_weight="balanced").fit(X, own)
    alone = OneClassSVM(nu=wsvm.NU, gamma=gamma, tol=1e-4).fit(X[own])
    f, g = svm.decision_function, lambda x: alone.decision_function(x) / (wsvm.NU * own.sum())
    eta = law(-f(X[own]), svm.n_support_[1]).sf(-f(probes))
    psi = law(f(X[~own]), svm.n_support_[0]).cdf(f(probes))
    return eta * psi * (law(-g(X[own]), len(alone.support_)).sf(-g(probes)) > 0.001)


def test_wsvm_gives_the_textbook_probability():
    X, y = blobs([150] * 3, columns=3, spread=2)
    X, probes, y = np.float32(X[:150]), np.float32(np.r_[X[150:], X[:5] + 40]), y[:150]
    theirs = np.max([textbook_wsvm(X, y == c, probes, 0.05) for c in range(3)], axis=0)
    ours = np.exp(1 - np.exp(wsvm.fit_machines(X, y, 0.05).novelty(probes).clip(max=20)))
    assert np.mean(np.abs(ours - theirs) < 0.03) > 0.98
    assert theirs[:-5].std() > 0.1 and not ours[-5:].any()


def test_doubt_is_that_of_kernel_ridge_refitted_without_each_label():
    X, y = blobs([60] * 3, spread=4)
    space = space_of(X)
    labelled, rows = distinct(labelled_rows(space, y, np.arange(30))), space.features.gather()
    gamma = signs.WIDTH * choose_kernel(space.features, space.scaling).gamma
    expected = []
    for node in range(50):
        kept = labelled.nodes != node
        model = KernelRidge(signs.RIDGE, kernel="rbf", gamma=gamma)
        model.fit(rows[labelled.nodes[kept]], labelled.one_hot()[kept])
        expected.append(1 - model.predict(rows[[node]]).max().clip(0, 1))
    np.testing.assert_allclose(signs.doubt(space, labelled)[:50], expected, atol=2e-3)


def test_scarcity_is_the_dense_walk_without_each_fold(small_blocks):
    X, y = blobs([120] * 3)
    space = space_of(X)
    labelled = distinct(labelled_rows(space, y, np.arange(30)))
    weights = space.graph.product(space.features.split(np.eye(360))).gather()
    step, fold = weights / weights.sum(axis=1, keepdims=True), folds(labelled.classes, signs.FOLDS)

    def dense(nodes):
        stops = np.isin(np.arange(360), nodes)
        walk = np.where(stops[:, None], np.eye(360), step)
        chance = np.linalg.matrix_power(walk, signs.WALK_STEPS) @ stops
        blur = np.linalg.matrix_power(0.25 * np.eye(360) + 0.75 * step, signs.BLUR_STEPS)
        return blur @ -np.log(chance + signs.LEAST_MASS * 30 / 360)

    expected = dense(labelled.nodes)
    for f in range(signs.FOLDS):
        hidden = labelled.nodes[fold == f]
        expected[hidden] = dense(labelled.nodes[fold != f])[hidden]
    assert len(space.features) > 1
    np.testing.assert_allclose(signs.label_scarcity(space, labelled), expected, atol=1e-4)


def test_a_capped_sample_keeps_every_class_in_proportion():
    classes = np.random.default_rng(0).permutation(np.r_[[0] * 3000, [1] * 1000, 2:12])
    counts = np.bincount(classes[share_of_each_class(classes, 100)])
    assert counts[:2] == pytest.approx([75, 25], abs=2) and counts[2:].tolist() == [1] * 10
