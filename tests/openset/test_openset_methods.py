"""What every method promises: its false-alarm rate, and sense on hard inputs."""

import subprocess
import sys

import dask
import numpy as np
import pytest
from open_pools import blobs, judge, space_of
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

import dal
from dal import openset

every_method = pytest.mark.parametrize("method", openset.OPEN_SET)
X, Y = blobs([600] * 5)
KNOWN = np.flatnonzero(Y < 3)


@pytest.fixture(scope="module")
def space():
    return space_of(X)


@every_method
def test_unknown_classes_are_caught_at_the_rate_asked_for(method, space):
    score, flagged, caveat = judge(method, space, Y, KNOWN[:600], rate=0.05)
    assert caveat is None and not flagged[KNOWN[:600]].any()
    assert 0.02 < flagged[KNOWN[600:]].mean() < 0.08
    assert flagged[Y >= 3].mean() > 0.8
    assert roc_auc_score(np.delete(Y >= 3, KNOWN[:600]), np.delete(score, KNOWN[:600])) > 0.95


def test_auto_beats_distance_on_a_large_class_that_lies_close():
    rng = np.random.default_rng(0)
    pool = np.r_[rng.normal(size=(1000, 10)), 0.5 * rng.normal(size=(600, 10)) + 0.8]
    space, unknown = space_of(pool), np.arange(200, 1600) >= 1000
    score = judge("auto", space, pool[:, 0] > 0, np.arange(200))[0]
    distance = openset.distance_to(space, np.arange(200))
    assert roc_auc_score(unknown, score[200:]) > 0.85
    assert roc_auc_score(unknown, distance[200:]) < 0.7


@pytest.mark.parametrize("seed", [0, 2])
def test_an_easy_class_that_active_selection_neglects_is_not_taken_for_unknown(seed):
    pool, truth = blobs([700, 700, 700], spread=[2, 2, 0.7], seed=seed)
    rare = np.random.default_rng(seed).normal(size=(10, 8)) + 11 * (-1) ** np.arange(8) / 2
    rows = []
    for size in (30, 60, 60):
        rows += dal.select(pool, size, {row: int(truth[row]) for row in rows}).tolist()
    flagged = judge("auto", space_of(np.r_[pool, rare]), truth, np.array(rows))[1]
    assert flagged[:2100].mean() < 0.02 and flagged[2100:].mean() >= 0.8
    assert not flagged[:2100][truth == 2].any()


def test_labels_on_the_boundary_and_on_outliers_leave_the_bulk_known():
    rng = np.random.default_rng(0)
    bulk, outliers = rng.uniform(-1, 1, (3000, 3)), rng.normal(0, 15, (60, 3))
    pool = np.r_[bulk, outliers, rng.normal([0, 4, 0], 0.5, (10, 3))]
    rows = np.r_[np.argsort(np.abs(bulk[:, 0]))[:150], 3000:3060]
    flagged = judge("auto", space_of(pool), pool[:, 0] > 0, rows)[1]
    assert flagged[:3060].mean() < 0.015 and flagged[3060:].all()


@every_method
@pytest.mark.parametrize("count", [5, 20, 150])
def test_a_distant_blob_is_novel_and_too_few_labels_are_admitted(method, count):
    pool = np.random.default_rng(0).normal(size=(800, 5))
    pool[600:] += 50
    _, flagged, caveat = judge(method, space_of(pool), pool[:, 0] > 0, np.arange(count))
    assert flagged[600:].all()
    if count < 100:
        assert "takes 100 labels" in caveat and not flagged[:600].any()
    else:
        assert caveat is None and flagged[:600].mean() < 0.04


@every_method
@pytest.mark.parametrize(
    "classes",
    [[0], [0, 0], [0, 1], [0] * 200, [0] * 199 + [1], list(range(120))],
    ids=["one label", "two alike", "two apart", "one class", "a lone label", "all lone"],
)
def test_few_classes_and_few_labels(method, classes, space):
    rows, truth = np.flatnonzero(Y == 0)[: len(classes)], Y.copy()
    truth[rows] = classes
    score, flagged, caveat = judge(method, space, truth, rows)
    assert (caveat is None) == (len(classes) == 200)
    assert flagged[Y == 0].mean() < 0.04
    assert np.median(score[Y > 0]) > np.median(score[Y == 0])


@every_method
@pytest.mark.parametrize("pool", [X[:1], X[:2], np.ones((4, 3)), X[:9, :1]], ids=len)
def test_tiny_pools(method, pool):
    rows = np.arange(min(2, len(pool)))
    _, flagged, caveat = judge(method, space_of(pool), np.arange(len(pool)), rows)
    assert caveat and not flagged.any()


@every_method
def test_many_classes_with_three_labels_each(method):
    pool, truth = blobs([14] * 130, columns=16, spread=0.3)
    space, known = space_of(pool), np.flatnonzero(truth < 110)
    rows = np.concatenate([np.flatnonzero(truth == c)[:3] for c in range(110)])
    score, flagged, _ = judge(method, space, truth, rows)
    assert space.components.max() == 129
    assert flagged[np.setdiff1d(known, rows)].mean() < 0.025 and flagged[truth >= 110].all()
    assert np.quantile(score[known], 0.9) < np.median(score[truth >= 110])


@every_method
def test_pieces_of_a_known_class_that_have_no_label_are_no_alarm(method):
    pool, piece = blobs([12] * 300, columns=3, spread=0.01)
    space = space_of(pool)
    assert space.components.max() > 250 and np.mean(~np.isin(piece, piece[:500])) > 0.1
    # A piece is flagged as a whole, so the rate of one draw of labels varies widely.
    draws = np.arange(2500).reshape(5, 500)
    rates = [np.delete(judge(method, space, pool[:, 0] > 0, r)[1], r).mean() for r in draws]
    assert np.mean(rates) < 0.025


@every_method
def test_labelled_copies_do_not_vouch_for_each_other(method):
    source = np.tile(KNOWN[:1200], 3)
    rows = np.r_[0:300, 1200:1500]
    flagged = judge(method, space_of(X[source]), Y[source], rows, rate=0.05)[1]
    assert not flagged[2400:2700].any() and 0.02 < flagged[2700:].mean() < 0.09


@every_method
@pytest.mark.parametrize("factor", [1e-20, 1e20])
def test_the_scale_and_the_origin_change_nothing(method, factor):
    rows = KNOWN[:150]
    plain, moved = (
        judge(method, space_of(pool), Y, rows) for pool in (X[:900], (X[:900] + 1e3) * factor)
    )
    assert np.isclose(plain[0], moved[0], rtol=0.02, atol=0.02).mean() > 0.99
    assert (plain[1] == moved[1]).mean() > 0.99


@every_method
def test_wild_rows_are_novel_and_a_labelled_one_blinds_nothing(method):
    pool, truth = np.r_[X[:1500], 1e8 * X[:3]], np.r_[Y[:1500], 0, 0, 0]
    _, flagged, _ = judge(method, space_of(pool), truth, np.r_[KNOWN[:300], 1500], rate=0.03)
    assert flagged[1501:].all() and flagged[truth >= 3].mean() > 0.7
    assert flagged[KNOWN[300:800]].mean() < 0.06


@every_method
def test_the_number_of_threads_changes_nothing(method, small_blocks):
    results = []
    for threads in (1, 3):
        with dask.config.set(num_workers=threads):
            results.append(judge(method, space_of(X[:500]), Y, KNOWN[:120])[0])
    np.testing.assert_array_equal(*results)


def test_labels_past_the_cap_of_wsvm_still_calibrate(space, monkeypatch):
    monkeypatch.setattr("dal.openset.wsvm.MOST_LABELS", 90)
    _, flagged, caveat = judge("wsvm", space, Y, KNOWN[:900])
    assert caveat is None and flagged[KNOWN[900:]].mean() < 0.025 < flagged[Y >= 3].mean()


@pytest.mark.parametrize("method", ["Auto", "WSVM", "SROSR"])
def test_an_estimator_gives_what_predict_gives(method):
    y = np.full(600, -1)
    y[KNOWN[:100]] = Y[KNOWN[:100]]
    fitted = clone(getattr(openset, method)(false_alarm_rate=0.05)).fit(X[:600], y)
    labels = {int(row): int(y[row]) for row in KNOWN[:100]}
    table = dal.predict(X[:600], labels, open_set=method.lower(), false_alarm_rate=0.05)
    np.testing.assert_array_equal(fitted.novelty_, table["novelty"])
    assert fitted.novel_.any() and (fitted.novel_ == table["novel"]).all()
    with pytest.warns(dal.DalWarning, match="takes 1,000 labels.*there are 100 "):
        fitted.set_params(false_alarm_rate=0.001).fit(X[:600], y)


@pytest.mark.parametrize("rate", [0, 1, -0.1, np.nan, "1%", None])
def test_a_rate_that_is_no_share_is_refused(rate):
    with pytest.raises(dal.DalError, match="between 0 and 1"):
        openset.Auto(rate).fit(X, Y)


def test_importing_the_models_and_the_methods_does_not_load_scikit_learn():
    code = "import sys, dal.learn, dal.openset; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
