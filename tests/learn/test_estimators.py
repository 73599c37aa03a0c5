import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from sklearn.datasets import make_moons
from sklearn.utils.estimator_checks import check_estimator

import dal
from dal.errors import DalError
from dal.learn import Auto, Harmonic, KernelMean, LapRLS, LapSVM, Poisson
from tests.learn import dense

KINDS = {
    "auto": Auto,
    "harmonic": Harmonic,
    "poisson": Poisson,
    "laprls": LapRLS,
    "lapsvm": LapSVM,
    "kernel-mean": KernelMean,
}
X, TRUTH = dense.blobs(spread=0.6)
Y = dense.hide(TRUTH, 15)
every_kind = pytest.mark.parametrize("kind", KINDS.values())


@every_kind
def test_scikit_learns_checks_pass(kind):
    results = check_estimator(kind(), on_fail=None, on_skip=None)
    (failure,) = (result for result in results if result["status"] == "failed")
    assert failure["check_name"] == "check_classifiers_classes"
    assert "-1 means no label" in str(failure["exception"])


@pytest.mark.parametrize("name", KINDS)
def test_an_estimator_and_the_pipeline_agree(name):
    table = dal.predict(X, dict(enumerate(Y[:15].tolist())), model=name)
    model = KINDS[name]().fit(X, Y)
    assert (table["predicted"] == model.transduction_).all()
    assert (model.predict(X) == model.transduction_)[15:].all()


@every_kind
def test_rows_outside_the_pool_after_pickling(kind):
    model = pickle.loads(pickle.dumps(kind().fit(X[:200], Y[:200])))
    assert model.score(X[200:], TRUTH[200:]) > 0.9
    assert model.predict_proba(X[200:])[np.arange(100), TRUTH[200:]].mean() > 0.6


@pytest.mark.parametrize("kind", [Harmonic, Poisson, LapRLS, LapSVM])
def test_unlabelled_rows_carry_two_labels_round_the_moons(kind):
    rows, truth = make_moons(400, noise=0.05, shuffle=False, random_state=0)
    y = np.where(np.isin(np.arange(400), [0, 200]), truth, -1)
    assert (kind().fit(rows, y).transduction_ == truth).mean() > 0.97


@every_kind
@pytest.mark.parametrize("n_wild", [1, 4])
def test_a_label_on_a_wild_row_leaves_the_others_right(kind, n_wild):
    rows = np.vstack([1e6 + X[:n_wild], X])
    y = np.concatenate([[0], [-1] * (n_wild - 1), Y]).astype(int)
    assert (kind().fit(rows, y).transduction_[n_wild:] == TRUTH).mean() > 0.9


def test_frames_and_dask_arrays_give_the_same_result():
    expected = Harmonic().fit(X, Y).label_distributions_
    frame = pd.DataFrame(X, columns=list("abcd"))
    for rows, y in [(frame, pd.Series(Y)), (da.from_array(X, (70, 3)), da.from_array(Y, 50))]:
        np.testing.assert_array_equal(Harmonic().fit(rows, y).predict_proba(rows), expected)


def test_a_model_fitted_on_a_cluster_outlives_it():
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with Client(n_workers=2, threads_per_worker=1, processes=False, **local):
        models = [kind().fit(da.from_array(X, (70, 4)), Y) for kind in (Poisson, LapRLS)]
    for model in models:
        expected = type(model)().fit(X, Y).predict_proba(X + 0.1)
        np.testing.assert_array_equal(
            pickle.loads(pickle.dumps(model)).predict_proba(X + 0.1), expected
        )


def test_names_come_back_as_given():
    names = np.array(["cat", "-1", "猫", -1], object)
    found = Harmonic().fit(X, names[Y].tolist()).transduction_
    assert found.tolist() == names[Harmonic().fit(X, Y).transduction_].tolist()


@pytest.mark.parametrize(
    ("model", "y", "cause"),
    [
        (Auto(), np.full(300, -1), "no label to learn from"),
        (Auto(), Y[:10], "300 rows, but y has 10"),
        (Auto(), Y.astype(str), "the text '-1'"),
        (Auto(), np.where(Y < 0, None, Y), "mark no label with -1"),
        (Auto(n_neighbors=0), Y, "n_neighbors"),
        (Auto(n_neighbors=None), Y, "n_neighbors must be a whole number from 1, not None"),
        (Auto(), np.where(Y < 0, np.inf, Y), "y contains infinity"),
        (Harmonic(tol=-1), Y, "tol"),
        (Poisson(tol=1), Y, "tol must be below 1"),
        (LapRLS(ambient=0), Y, "ambient"),
        (LapSVM(intrinsic=-1), Y, "intrinsic"),
        (LapRLS(width="wide"), Y, "unknown width"),
        (KernelMean("rfb"), Y, "unknown kernel"),
    ],
)
def test_bad_input_is_named(model, y, cause):
    with pytest.raises(DalError, match=cause):
        model.fit(X, y)
