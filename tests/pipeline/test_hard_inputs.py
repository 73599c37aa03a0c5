"""Inputs that break tools like this one, for every strategy and model."""

import numpy as np
import pytest
from sklearn.datasets import make_blobs

import dal
from dal.design import STRATEGIES
from dal.learn import MODELS

every_strategy = pytest.mark.parametrize("strategy", STRATEGIES)
every_model = pytest.mark.parametrize("model", MODELS)
X, Y = make_blobs(300, 5, centers=3, cluster_std=2.5, center_box=(-6, 6), random_state=1)
LABELS = {row: int(Y[row]) for row in range(30)}


def assert_valid(rows, n, n_rows, taken=()):
    assert len(rows) == len(set(rows) - set(taken)) == n
    assert set(rows) <= set(range(n_rows))


def two_blobs(shift):
    pool = np.random.default_rng(0).normal(size=(400, 5))
    pool[200:] += shift
    return pool, {row: "ab"[int(pool[row, 1] > 0)] for row in range(20)}


@every_model
@pytest.mark.parametrize("shift", [50, [1e4, 0, 0, 0, 0]])
def test_a_distant_blob_without_labels_is_novel(model, shift):
    table = dal.predict(*two_blobs(shift), model=model)
    assert table["novel"][200:].all() and table["novel"][:200].mean() <= 0.03
    assert table["novelty"][200:].min() > table["novelty"][:200].max()
    assert table["confidence"][table["predicted"].notna()].between(0, 1).all()
    assert model != "auto" or table["predicted"].notna().all()


@pytest.mark.parametrize("classes", [1, 2])
def test_the_next_batch_goes_to_the_blob_without_labels(classes):
    pool, labels = two_blobs(50)
    labels = labels if classes == 2 else dict.fromkeys(labels, "a")
    assert (dal.select(pool, 10, labels) >= 200).sum() >= 6


@every_strategy
def test_rounds_with_no_labels_one_class_two_and_a_new_one(strategy):
    labels = {}
    for names in (["z"], ["z", "m"], ["z", "m", "m", "m", "a"], ["m"]):
        rows = dal.select(X, 5, labels, strategy=strategy)
        assert_valid(rows, 5, len(X), labels)
        labels |= dict(zip(rows.tolist(), names * 5, strict=False))


@every_model
@pytest.mark.parametrize("names", [["z"], ["z", "m"], ["z", "z", "m", "m", "a"], [7, -1, 2]])
def test_classes_keep_their_names(model, names):
    table = dal.predict(X, dict(enumerate(names)), model=model)
    assert table["label"].dropna().tolist() == table["predicted"][: len(names)].tolist() == names
    assert set(table["predicted"].dropna()) == set(names)


def test_a_thousand_classes():
    pool, truth = make_blobs(3000, 16, centers=1000, cluster_std=0.3, random_state=0)
    labels = {int(row): int(truth[row]) for row in np.unique(truth, return_index=True)[1]}
    assert (dal.predict(pool, labels)["predicted"] == truth).mean() > 0.95
    assert_valid(dal.select(pool, 20, labels), 20, 3000, labels)


@every_strategy
@pytest.mark.parametrize("pool", [X[:1], X[:2], X[:7], np.ones((4, 3))], ids=len)
def test_a_batch_larger_than_a_tiny_pool_is_short_and_says_why(strategy, pool):
    for labels in ({}, {0: "a"}, {0: "a", len(pool) - 1: "b"}):
        with pytest.warns(dal.DalWarning, match="labelled, pending or ruled out"):
            rows = dal.select(pool, 10, labels, strategy=strategy)
        assert_valid(rows, len(pool) - len(labels), len(pool), labels)


@every_model
@pytest.mark.parametrize("pool", [X[:3], np.ones((4, 3))], ids=len)
def test_tiny_pools_get_predictions(model, pool):
    assert set(dal.predict(pool, {0: "a", 1: "b"}, model=model)["predicted"]) == {"a", "b"}


@every_strategy
def test_every_distinct_row_is_picked_before_any_copy(strategy):
    source = np.random.default_rng(0).permutation(np.r_[np.arange(40), np.zeros(300, int), 1:40])
    labels = {0: "a", int(np.flatnonzero(source == 5)[0]): "b"}
    rows = dal.select(X[source], 50, labels, strategy=strategy)
    assert_valid(rows, 50, len(source), labels)
    assert set(source[rows[:38]]) == set(range(40)) - set(source[list(labels)])


@every_model
def test_copies_do_not_cut_the_graph_into_cliques(model):
    source = np.tile(np.arange(300), 15)
    table, alone = (dal.predict(pool, LABELS, model=model) for pool in (X[source], X))
    assert (table["predicted"] == alone["predicted"].to_numpy()[source]).mean() > 0.98


@every_model
@pytest.mark.parametrize(
    "pool",
    [
        np.vstack([X, 1e8 * X[:2], np.full((1, 5), 1e300)]),
        np.c_[X, np.full(300, 7.0)],
        X * 1e25,
        X * 1e-25,
        X + 1e6,
    ],
    ids=["wild rows", "constant column", "large units", "small units", "far origin"],
)
def test_the_other_rows_results_barely_change(model, pool):
    changed, clean = (dal.predict(p, LABELS, model=model)["predicted"][:300] for p in (pool, X))
    assert (changed == clean).mean() > 0.97


def test_a_labelled_wild_row_does_not_tilt_the_model():
    changed = dal.predict(np.vstack([X, 1e8 * X[:1]]), LABELS | {300: 1})["predicted"][:300]
    assert (changed == dal.predict(X, LABELS)["predicted"]).mean() > 0.96


@every_strategy
def test_wild_and_zero_rows_give_a_valid_batch(strategy):
    pool = np.vstack([X, 1e8 * X[:2], np.zeros((2, 5)), -X[:2]])
    assert_valid(dal.select(pool, 20, LABELS, strategy=strategy), 20, 306, LABELS)
    with pytest.warns(dal.DalWarning, match="zeros.*302.*303"):
        rows = dal.select(pool, 20, LABELS, strategy=strategy, metric="cosine")
    assert_valid(rows, 20, 306, LABELS)


def test_one_loud_column_and_one_large_class():
    rng = np.random.default_rng(0)
    pool, truth = make_blobs([800, 100, 100], 6, random_state=0)
    pool = np.c_[pool, 1000 * rng.normal(size=1000)]
    labels = {row: int(truth[row]) for row in dal.select(pool, 30).tolist()}
    table = dal.predict(pool, labels)
    assert (table["predicted"] == truth).mean() > 0.98
    assert table["novel"].mean() < 0.03


def test_the_default_batch_has_no_near_copies():
    pool = np.tile(X[:120], (5, 1)) + 1e-4 * np.random.default_rng(0).normal(size=(600, 5))
    assert len(set(dal.select(pool, 60, LABELS) % 120)) == 60
