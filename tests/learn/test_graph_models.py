import numpy as np
import pytest
from sklearn.semi_supervised import LabelPropagation

import dal
from dal.blocks import Blocks
from dal.errors import ConvergenceError
from dal.graph import Space, fit_scaling
from dal.learn import Harmonic, Labelled, Poisson
from dal.learn.poisson import PoissonEquation
from dal.learn.propagation import Field, propagate
from tests.learn import dense

X, TRUTH = dense.blobs()
Y, W = dense.hide(TRUTH, 14), dense.weights(X)


@pytest.fixture(params=["one block", "many blocks and few groups"])
def layout(request, monkeypatch):
    if request.param != "one block":
        request.getfixturevalue("small_blocks")
        monkeypatch.setattr("dal.graph.coarsening.MOST_GROUPS", 24)


def space_of(rows):
    given = Blocks.of([rows])
    scaling = fit_scaling(given, rows.shape[1], "euclidean", "none")
    return Space(given.map(scaling.apply), scaling)


def test_harmonic_matches_the_closed_form(layout):
    found = Harmonic(class_mass=False).fit(X, Y).label_distributions_
    np.testing.assert_allclose(found, dense.harmonic(W, Y), atol=2e-5)


def test_harmonic_matches_label_propagation_on_the_same_graph():
    peer = LabelPropagation(kernel=lambda *_: W.copy(), tol=1e-9, max_iter=100_000).fit(X, Y)
    found = Harmonic(class_mass=False).fit(X, Y).label_distributions_
    np.testing.assert_allclose(found, peer.label_distributions_, atol=2e-5)


def test_class_mass_scales_classes_to_their_labels_plus_one(layout):
    F = dense.harmonic(W, Y)
    F *= (np.bincount(Y[Y >= 0]) + 1) / F[Y < 0].sum(axis=0)
    found = Harmonic().fit(X, Y).label_distributions_
    np.testing.assert_allclose(found, F / F.sum(axis=1, keepdims=True), atol=2e-5)


def test_variances_are_exact_on_a_small_pool():
    found = Harmonic(variances=True).fit(X, Y).variances_
    exact = np.linalg.inv(dense.laplacian(W)[14:, 14:]).diagonal()
    np.testing.assert_allclose(found, np.append(np.zeros(14), exact), rtol=1e-4)


def test_drawn_variances_are_close(small_blocks, monkeypatch):
    monkeypatch.setattr("dal.learn.harmonic.MOST_GROUPS", 0)
    found = Harmonic(variances=True).fit(X, Y).variances_
    ratios = found[14:] / np.linalg.inv(dense.laplacian(W)[14:, 14:]).diagonal()
    assert not found[:14].any() and abs(ratios.mean() - 1) < 0.08 and ratios.std() < 0.15


@pytest.mark.parametrize("tau", [1e-3, 1.0])
@pytest.mark.parametrize("n_columns", [1, 35])
def test_a_prior_is_propagated_as_in_a_dense_solve(tau, n_columns):
    space, prior = space_of(X), np.random.default_rng(0).random((300, n_columns), np.float32)
    found = propagate(space.graph, space.features.split(prior), Y >= 0, tau, 1e-6).values.gather()
    pull = tau * W.sum(axis=1)
    system = (dense.laplacian(W) + np.diag(pull))[14:, 14:]
    exact = np.linalg.solve(system, pull[14:, None] * prior[14:] + W[14:, :14] @ prior[:14])
    np.testing.assert_allclose(found, np.vstack([prior[:14], exact]), atol=2e-5)


def test_groups_keep_a_long_thin_pool_to_few_steps(monkeypatch):
    monkeypatch.setattr("dal.graph.coarsening.MOST_GROUPS", 200)
    space = space_of(np.random.default_rng(0).random((3000, 2)) * [100, 1])
    held = np.arange(3000) < 2
    prior = space.features.split(np.eye(3000, 2, dtype=np.float32))
    solution = Field(space.graph, held).mean(prior, tol=1e-5)
    assert solution.steps < 150
    np.testing.assert_allclose(solution.values.gather().sum(axis=1), 1, atol=1e-3)


def islands():
    """Three classes on one island, one on the next, and no label on the last."""
    rows = np.vstack([X, X[:60] + 100, X[:60] - 100])
    return rows, np.concatenate([Y, [2, 2], np.full(118, -1)])


def test_poisson_matches_least_squares_in_each_component(layout):
    rows, y = islands()
    space = space_of(rows)
    nodes = space.layout.node_of_row
    equation = PoissonEquation(space, Labelled(nodes[y >= 0], y[y >= 0], 3))
    exact = dense.poisson(dense.weights(rows), y)
    np.testing.assert_allclose(equation.solve(np.eye(3), 1e-6).gather()[nodes], exact, atol=1e-4)
    assert (Poisson().fit(rows, y).transduction_ == exact.argmax(axis=1))[14:300].all()


@pytest.mark.parametrize("kind", [Harmonic, Poisson])
def test_an_island_gets_its_only_class_or_no_guess(kind):
    rows, y = islands()
    model = kind().fit(rows, y)
    assert (model.transduction_[300:360] == 2).all() and (model.transduction_[360:] == -1).all()
    assert model.predict(rows[[330, 400]] + 0.01).tolist() == [2, -1]
    np.testing.assert_allclose(model.predict_proba(rows[[330, 400]]), [[0, 0, 1], [1 / 3] * 3])


def test_variance_is_infinite_where_no_label_reaches():
    variances = Harmonic(variances=True).fit(*islands()).variances_
    assert np.isfinite(variances[:360]).all() and np.isinf(variances[360:]).all()


@pytest.mark.parametrize("model", ["harmonic", "poisson"])
def test_hundreds_of_classes_with_one_label_each(model, monkeypatch):
    monkeypatch.setattr("dal.blocks.sizes.WAVE_BYTES", 400_000)
    rows, truth = dense.blobs(800, 200, spread=0.3, n_columns=8)
    exact = getattr(dense, model)(dense.weights(rows), dense.hide(truth, 200))[200:]
    if model == "harmonic":
        exact /= exact.sum(axis=0)
    predicted = dal.predict(rows, dict(enumerate(range(200))), model=model)["predicted"]
    assert (predicted[200:] == exact.argmax(axis=1)).all()


@pytest.mark.parametrize("kind", [Harmonic, Poisson])
def test_a_clump_that_hangs_by_a_thread_changes_little_else(kind, layout):
    rows, y = np.vstack([X, 1e5 + X[:4]]), np.append(Y, [-1] * 4)
    found = kind(scale="none").fit(rows, y).transduction_
    assert (found[:300] == kind().fit(X, Y).transduction_).mean() > 0.97


@pytest.mark.parametrize("kind", [Harmonic, Poisson])
def test_an_unconverged_solve_raises(kind):
    with pytest.raises(ConvergenceError):
        kind(max_steps=2).fit(X, Y)
