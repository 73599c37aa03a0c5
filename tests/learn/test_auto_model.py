import numpy as np
import pytest
from scipy.linalg import fractional_matrix_power
from scipy.spatial.distance import cdist, pdist
from sklearn.datasets import make_blobs, make_moons
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression

import dal
from dal.learn import metric, ridge
from dal.learn.probe import fit_probe
from dal.learn.trust import judge


def cauchy(a, b, gamma):
    return 1 / (1 + gamma * cdist(a, b, "sqeuclidean"))


def textbook_ridge(rows, targets, gamma, alpha, others):
    model = KernelRidge(alpha=alpha, kernel="precomputed").fit(cauchy(rows, rows, gamma), targets)
    return model.predict(cauchy(others, rows, gamma))


def accuracy(X, truth, n_labels):
    return (dal.predict(X, dict(enumerate(truth[:n_labels])))["predicted"] == truth).mean()


@pytest.mark.parametrize("noise", [0.05, 0.4])
def test_the_ridge_is_the_one_that_refitting_without_each_row_would_choose(noise):
    X, truth = make_moons(60, noise=noise, random_state=0)
    rows, targets = X[:30], np.eye(2)[truth[:30]] - 0.5
    typical = np.median(pdist(rows, "sqeuclidean"))

    def error(setting):
        return sum(
            ((textbook_ridge(rows[~out], targets[~out], *setting, rows[out]) - targets[out]) ** 2)
            for out in np.eye(30, dtype=bool)
        ).sum()

    best = min(((w / typical, r) for w in ridge.WIDTHS for r in ridge.RIDGES), key=error)
    expected = textbook_ridge(rows, targets, *best, X)
    assert np.allclose(ridge.fit_ridge(rows, targets).scores(X), expected, atol=1e-4)


def test_left_out_residuals_match_refits():
    X, truth = make_moons(25, noise=0.3, random_state=0)
    targets, (width, alpha) = np.eye(2)[truth], ridge.UNTUNED
    gamma = width / np.median(pdist(X, "sqeuclidean"))
    refits = [textbook_ridge(X[~o], targets[~o], gamma, alpha, X[o]) for o in np.eye(25) > 0]
    assert np.allclose(ridge.left_out_residuals(X, targets), targets - np.vstack(refits))


def test_the_probe_is_scikit_learns_logistic_regression():
    X, truth = make_blobs(120, 8, centers=3, center_box=(0, 2), random_state=0)
    expected = LogisticRegression(C=5, tol=1e-8, max_iter=1000).fit(X, truth).predict_proba(X)
    assert np.allclose(fit_probe(X, np.eye(3)[truth], 5).probabilities(X), expected, atol=0.01)


def test_smoothed_features_are_trusted_only_if_they_tell_the_classes_apart():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=300)
    X = rng.normal(size=(300, 4)) + truth[:, None]
    useful, useless = truth[:, None] + X / 10, 3 * rng.normal(size=(300, 4))
    assert judge(X, 3 * useful, np.eye(2)[truth])[0] > 0.9
    assert judge(X, useless, np.eye(2)[truth])[0] < 0.5


def test_flat_boundaries_that_the_graph_cannot_see_are_learned_as_by_a_linear_model():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 30))
    truth = (X @ rng.normal(size=(30, 4))).argmax(axis=1)
    linear = LogisticRegression(C=3).fit(X[:500], truth[:500]).score(X, truth)
    assert accuracy(X, truth, 500) > linear - 0.01


def test_a_fit_through_landmarks_is_close_to_the_exact_one(monkeypatch):
    X, truth = make_moons(400, noise=0.2, random_state=0)
    exact = ridge.fit_ridge(X, np.eye(2)[truth], ridge.UNTUNED)
    monkeypatch.setattr(ridge, "MOST_LANDMARKS", 100)
    capped = ridge.fit_ridge(X, np.eye(2)[truth], ridge.UNTUNED)
    assert len(capped.landmarks) == 100
    assert np.abs(capped.scores(X) - exact.scores(X)).mean() < 0.002


@pytest.mark.parametrize("seed", range(3))
def test_the_metric_follows_its_formula_and_ignores_a_wild_row(seed):
    X, classes = make_blobs(300, 6, centers=4, center_box=(-2, 2), random_state=seed)
    X = X @ np.random.default_rng(seed).normal(size=(6, 6))
    means = np.array([X[classes == c].mean(axis=0) for c in range(4)])[classes]

    def power(matrix, shrinkage, exponent):
        shrunk = (1 - shrinkage) * matrix * 6 / matrix.trace() + shrinkage * np.eye(6)
        return fractional_matrix_power(shrunk, exponent).real

    whiten = power(np.cov((X - means).T), metric.WITHIN_SHRINKAGE, -0.5)
    expected = pdist(X @ whiten @ power(np.cov((means @ whiten).T), metric.BETWEEN_SHRINKAGE, 0.5))
    assert np.allclose(pdist(X @ metric.discriminant_axes(X, classes, 6)), expected, rtol=1e-4)
    axes = metric.discriminant_axes(np.vstack([X, 1e6 * X[:1]]), np.append(classes, 0), 6)
    assert np.allclose(pdist(X @ axes), expected, rtol=0.05)


@pytest.mark.parametrize("columns", [100, 550])
def test_unlabelled_rows_help_where_neighbours_say_little(columns):
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=2000)
    X = rng.normal(size=(2000, columns)) + np.outer(truth, np.full(columns, 3.5 / columns**0.5))
    linear = LogisticRegression().fit(X[:100], truth[:100]).score(X, truth)
    assert accuracy(X, truth, 100) > linear + 0.01


def test_a_few_labels_follow_curved_classes():
    assert accuracy(*make_moons(1000, noise=0.07, random_state=0), 20) > 0.98


def test_labels_that_leave_no_room_for_a_sample(monkeypatch):
    monkeypatch.setattr("dal.learn.auto.SAMPLE_ROWS", 50)
    assert accuracy(*make_moons(500, noise=0.1, random_state=0), 100) > 0.98
