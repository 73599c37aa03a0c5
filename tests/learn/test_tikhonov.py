import pickle

import cvxpy as cp
import dask.array as da
import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

import dal
from dal.blocks import Blocks, one_blas_thread
from dal.errors import ConvergenceError, DalError
from dal.kernels import Kernel
from dal.learn import RLS, SVM, Logistic, RLSRegressor
from dal.learn.tikhonov import HINGE, LOGISTIC, SQUARE, Targets, Tikhonov
from dal.learn.tikhonov.margins import left_out_scores, solve_dual
from dal.learn.tikhonov.problem import Problem
from dal.learn.tikhonov.spectrum import Spectrum
from tests.learn import dense

X, TRUTH = dense.blobs(120)
X = 3 * X + 5
rng = np.random.default_rng(1)
OUTSIDE = X[:30] + rng.normal(size=(30, 4))
VALUES = np.c_[np.sin(X[:, 0] / 3), 100 + X[:, 1] * X[:, 2]] + 0.1 * rng.normal(size=(120, 2))
SIGNS = 2 * np.eye(3)[TRUTH] - 1
GAMMA, RIDGE = 0.02, 0.05
K = rbf_kernel(X, gamma=GAMMA)


@pytest.fixture(autouse=True)
def _small_matrices_need_one_thread():
    with one_blas_thread():
        yield


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "cosine"])
def test_the_square_loss_is_kernel_ridge(kernel):
    given = {"kernel": kernel, "gamma": GAMMA}
    for ours, y, targets in [(RLSRegressor, VALUES, VALUES), (RLS, TRUTH, SIGNS)]:
        model = ours(**given, ridge=RIDGE, fit_intercept=False).fit(X, y)
        found = getattr(model, "decision_function", model.predict)(OUTSIDE)
        exact = KernelRidge(RIDGE, **given).fit(X, targets).predict(OUTSIDE)
        np.testing.assert_allclose(found, exact, atol=1e-5 * np.abs(exact).max())


@pytest.mark.parametrize("n_landmarks", [None, 10])
def test_the_intercept_is_not_penalised(n_landmarks):
    found = RLSRegressor("linear", ridge=500, n_landmarks=n_landmarks).fit(X, VALUES)
    exact = Ridge(500).fit(X, VALUES).predict(OUTSIDE)
    np.testing.assert_allclose(found.predict(OUTSIDE), exact, atol=1e-4)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_the_hinge_loss_is_the_svm(kernel):
    peer = SVC(C=1 / (2 * RIDGE), kernel=kernel, gamma=GAMMA, coef0=1, tol=1e-6)
    found = SVM(kernel, gamma=GAMMA, ridge=RIDGE).fit(X, SIGNS[:, 1].astype(int))
    exact = peer.fit(X, SIGNS[:, 1]).decision_function(OUTSIDE)
    np.testing.assert_allclose(found.decision_function(OUTSIDE), exact, atol=5e-3)
    assert found.classes_.tolist() == [-1, 1]


@pytest.mark.parametrize(("kind", "loss"), [(SVM, lambda m: cp.pos(1 - m)), (Logistic, None)])
def test_margin_losses_match_a_convex_solver(kind, loss):
    values, vectors = np.linalg.eigh(K[:60, :60])
    features, w, b = vectors * np.sqrt(np.maximum(values, 0)), cp.Variable(60), cp.Variable()
    found = kind(gamma=GAMMA, ridge=RIDGE).fit(X[:60], TRUTH[:60]).decision_function(X[:60])
    for signs, scores in zip(SIGNS[:60].T, found.T, strict=True):
        margins = cp.multiply(signs, features @ w + b)
        losses = loss(margins) if loss else cp.logistic(-margins)
        cp.Problem(cp.Minimize(cp.sum(losses) + RIDGE * cp.sum_squares(w))).solve(cp.CLARABEL)
        np.testing.assert_allclose(scores, features @ w.value + b.value, atol=1e-3)


def test_linear_logistic_regression_gives_the_usual_probabilities():
    peer = LogisticRegression(C=1 / (2 * RIDGE), solver="newton-cholesky", tol=1e-10)
    found = Logistic("linear", ridge=RIDGE).fit(X, TRUTH == 1).predict_proba(OUTSIDE)
    np.testing.assert_allclose(found, peer.fit(X, TRUTH == 1).predict_proba(OUTSIDE), atol=1e-5)


@pytest.mark.parametrize("bias", [False, True])
def test_leave_one_out_matches_fitting_without_each_row(bias):
    def missed(row):
        rest = np.arange(120) != row
        peer = Ridge(3.0, fit_intercept=bias).fit(X[rest], VALUES[rest])
        return VALUES[row] - peer.predict(X[[row]])[0]

    exact = [missed(row) for row in range(0, 120, 6)]
    for spectrum in (Spectrum.of_kernel(X @ X.T, bias), Spectrum.of_features(X, bias)):
        np.testing.assert_allclose(spectrum.left_out(VALUES, np.r_[1, 3])[::6, 1], exact, atol=1e-6)


@pytest.mark.parametrize("loss", [HINGE, LOGISTIC])
@pytest.mark.parametrize("ridge", [0.02, 0.3])
def test_approximate_leave_one_out_is_close_to_brute_force(loss, ridge):
    prior, signs = K / (2 * ridge), SIGNS[:, 1]

    def without(row):
        rest = np.arange(120) != row
        dual = solve_dual(loss, prior[rest][:, rest], signs[rest])
        return prior[row, rest] @ dual.alpha + dual.bias

    dual, exact = solve_dual(loss, prior, signs), np.array([without(row) for row in range(120)])
    fitted = prior @ dual.alpha + dual.bias
    assert np.abs(left_out_scores(prior, dual) - exact).sum() < 0.4 * np.abs(fitted - exact).sum()


@pytest.mark.parametrize("kind", [RLS, SVM, Logistic])
def test_the_ridge_follows_the_noise_in_the_labels(kind):
    rows = np.random.default_rng(0).uniform(-1, 1, (300, 2))
    clean = (np.sin(4 * rows[:, 0]) > rows[:, 1]).astype(int)
    noisy = clean ^ (np.random.default_rng(1).random(300) < 0.25)
    firm, loose = (kind(gamma=3.0).fit(rows, y) for y in (noisy, clean))
    assert firm.ridge_ > 3 * loose.ridge_
    assert firm.score(rows, clean) > 0.85 and loose.score(rows, clean) > 0.96


@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize("loss", [SQUARE, LOGISTIC, HINGE])
def test_the_blockwise_solver_reaches_the_optimum_on_its_landmarks(loss, bias, monkeypatch):
    monkeypatch.setattr("dal.learn.tikhonov.fit.FEWEST_SAMPLED", 0)
    monkeypatch.setattr("dal.learn.tikhonov.fit.MARGIN_COLUMNS", 2)
    rows, truth = dense.blobs(1500)
    order = np.argsort(truth, kind="stable")  # so that each block holds other classes
    rows, targets = rows[order].astype(np.float32), Targets.of_classes(truth[order], 3)
    method = Tikhonov(loss, RIDGE, n_landmarks=20, bias=bias, tol=1e-10)
    solved = method.fit(Blocks.of(np.split(rows, [100, 900])), Kernel("rbf", 0.1), targets)
    landmarks, weights = solved.outputs.landmarks.astype(float), solved.outputs.projection
    kernel, signs = rbf_kernel(rows.astype(float), landmarks, 0.1), targets.dense()
    scores = kernel @ weights + solved.bias
    shortfall = (loss != SQUARE and loss.margin - signs * scores) / getattr(loss, "width", 1)
    slope = 2 * (scores - signs) if loss == SQUARE else -signs / (1 + np.exp(-shortfall))
    gradient = kernel.T @ slope + 2 * RIDGE * rbf_kernel(landmarks, gamma=0.1) @ weights
    assert np.abs(gradient).max() < 0.01
    assert np.abs(slope.sum(axis=0) if bias else solved.bias).max() < 0.01


@pytest.mark.parametrize("kind", [RLS, SVM, Logistic])
def test_float32_landmarks_agree_with_the_exact_fit(kind, monkeypatch):
    monkeypatch.setattr("dal.learn.tikhonov.fit.FEWEST_SAMPLED", 0)
    rows, truth = dense.blobs(600, n_columns=2, spread=0.5)
    exact = kind(gamma=0.3, ridge=RIDGE).fit(rows, truth).predict(rows)
    found = kind(gamma=0.3, ridge=RIDGE, n_landmarks=40).fit(da.from_array(rows, (70, 2)), truth)
    assert (pickle.loads(pickle.dumps(found)).predict(rows) == exact).mean() > 0.98


def test_a_linear_svm_finds_the_columns_that_a_large_one_hides():
    rows, truth = load_wine(return_X_y=True)
    assert SVM("linear").fit(rows[::2], truth[::2]).score(rows[1::2], truth[1::2]) > 0.85


@pytest.mark.parametrize("kind", [SVM, Logistic])
def test_many_labels_take_few_passes(kind, monkeypatch):
    rows, truth = dense.blobs(40_000)
    seen, pulled_back = [], Problem.pulled_back

    def counted(problem, rows, *rest):
        seen.append(len(rows))
        return pulled_back(problem, rows, *rest)

    monkeypatch.setattr(Problem, "pulled_back", counted)
    kind(gamma=0.1, ridge=RIDGE, n_landmarks=30).fit(rows, truth)
    assert 1 < sum(seen) / len(rows) < 12


def test_a_rare_flag_counts_although_the_samples_of_the_hessian_miss_it():
    rng = np.random.default_rng(0)
    rows = np.c_[rng.normal(size=(20_000, 2)), np.arange(20_000) % 4000 == 7]
    truth = rows[:, 0] - 4 * rows[:, 2] + rng.normal(size=20_000) > -1
    found = Logistic("linear", ridge=RIDGE, tol=1e-9).fit(rows, truth).decision_function(rows)
    peer = LogisticRegression(C=1 / (2 * RIDGE), solver="newton-cholesky", tol=1e-12)
    np.testing.assert_allclose(found, peer.fit(rows, truth).decision_function(rows), atol=0.02)


def test_many_outputs_choose_the_ridge_that_all_of_them_would(monkeypatch):
    values = X @ rng.normal(size=(4, 300)) + 5 * rng.normal(size=(120, 300))
    model = RLSRegressor(gamma=GAMMA).fit(X, values)
    exact = KernelRidge(RIDGE, kernel="rbf", gamma=GAMMA).fit(X, values).predict(OUTSIDE)
    found = RLSRegressor(gamma=GAMMA, ridge=RIDGE, fit_intercept=False).fit(X, values)
    np.testing.assert_allclose(found.predict(OUTSIDE), exact, atol=1e-3)
    monkeypatch.setattr("dal.learn.tikhonov.losses.MIXES", 300)
    assert 1 / 3 < model.ridge_ / RLSRegressor(gamma=GAMMA).fit(X, values).ridge_ < 3


@pytest.mark.parametrize("kind", [SVM, Logistic])
def test_too_many_classes_for_a_margin_loss_are_refused_at_once(kind):
    with pytest.raises(DalError, match="at most 200 classes, and there are 300"):
        kind().fit(dense.blobs(3000)[0], np.arange(3000) % 300)


def test_a_solve_that_stops_short_is_an_error(monkeypatch):
    monkeypatch.setattr("dal.learn.tikhonov.newton.MOST_STEPS", 1)
    monkeypatch.setattr("dal.learn.tikhonov.margins.MOST_STEPS", 1)
    for n_landmarks in (None, 20):
        with pytest.raises(ConvergenceError):
            Logistic(ridge=RIDGE, n_landmarks=n_landmarks).fit(X, TRUTH)


def test_none_stands_for_the_default_tolerance():
    assert SVM(n_landmarks=20, tol=None).fit(X, TRUTH).score(X, TRUTH) > 0.8


@pytest.mark.parametrize("kind", [RLS, SVM, Logistic, RLSRegressor])
def test_scikit_learns_checks_pass(kind):
    results = check_estimator(kind(gamma=0.1, ridge=0.01), on_fail=None, on_skip=None)
    assert [r["check_name"] for r in results if r["status"] == "failed"] == []


@pytest.mark.parametrize(("name", "kind"), [("rls", RLS), ("svm", SVM), ("logistic", Logistic)])
def test_an_estimator_and_the_pipeline_agree(name, kind):
    table = dal.predict(X, dict(enumerate(TRUTH[:30].tolist())), model=name)
    assert (table["predicted"] == kind().fit(X, dense.hide(TRUTH, 30)).transduction_).all()


@pytest.mark.parametrize("unit", [1e-200, 1e149])
def test_regression_ignores_rows_without_a_label_and_the_units(unit):
    y = np.where(np.arange(120) < 80, VALUES[:, 0], np.nan)
    found = RLSRegressor().fit(X, y).predict(X[80:])
    assert np.std(found - VALUES[80:, 0]) < 0.5 * np.std(VALUES[80:, 0])
    table = dal.predict(X, dict(enumerate(unit * y[:80])), task="regress", model="rls")
    np.testing.assert_allclose(table["predicted"][80:] / unit, found, atol=1e-4)


@pytest.mark.parametrize(
    ("model", "y", "cause"),
    [
        (RLS(ridge=0), TRUTH, "ridge"),
        (SVM(n_landmarks=0), TRUTH, "n_landmarks"),
        (Logistic("rfb"), TRUTH, "unknown kernel"),
        (RLSRegressor(), np.full(120, np.nan), "no label to learn from"),
        (RLSRegressor(), np.where(SIGNS > 0, np.nan, 1), "only some columns"),
        (RLSRegressor(), VALUES[:10], "120 rows, but y has 10"),
    ],
)
def test_bad_input_is_named(model, y, cause):
    with pytest.raises(DalError, match=cause):
        model.fit(X, y)


@pytest.mark.parametrize("kind", [RLS, SVM, Logistic])
@pytest.mark.parametrize(
    ("kernel", "change"),
    [
        ("rbf", lambda rows: np.vstack([1e8 * rows[:2], rows[2:]])),
        ("rbf", lambda rows: rows.round()),
        ("linear", lambda rows: rows + 1e3),
        ("poly", lambda rows: 1e-20 * rows),
    ],
    ids=["wild rows", "copies", "far origin", "small units"],
)
def test_landmarks_cope_with_odd_rows_and_a_class_that_the_sample_lacks(
    kind, kernel, change, monkeypatch
):
    monkeypatch.setattr("dal.learn.tikhonov.fit.FEWEST_SAMPLED", 0)
    monkeypatch.setattr("dal.learn.tikhonov.tuning.MARGIN_ROWS", 60)
    rows, truth = dense.blobs(700, spread=0.5)
    truth[5] = 3
    assert kind(kernel, n_landmarks=15).fit(change(rows), truth).score(change(rows), truth) > 0.95


@pytest.mark.parametrize("kind", [RLS, SVM, Logistic, RLSRegressor])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_equal_rows_get_the_commonest_label(kind, kernel):
    model = kind(kernel, n_landmarks=5).fit(np.zeros((50, 2)), np.arange(50) % 10 > 0)
    assert model.predict(np.zeros((1, 2))) == pytest.approx(0.9 if kind is RLSRegressor else True)
