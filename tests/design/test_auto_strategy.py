import numpy as np
import pytest
from sklearn.datasets import load_digits, make_blobs
from sklearn.linear_model import LogisticRegression

import dal
from dal.design import Auto
from dal.pipeline.functions import open_pipeline


def test_the_batch_spreads_along_the_boundary():
    X = np.random.default_rng(0).uniform(-1, 1, (2000, 2))
    labels = {row: int(X[row, 0] > 0) for row in range(60)}
    across, along = X[dal.select(X, 12, labels, strategy=Auto(exploration=0))].T
    assert np.median(np.abs(across)) < 0.15
    crowded = X[dal.select(X, 12, labels, strategy="margin"), 1]
    assert np.diff(np.sort(along)).min() > 2 * np.diff(np.sort(crowded)).min()


def test_exploration_finds_a_rare_class_beside_a_large_one():
    centres = [(-1, 0, 0), (1, 0, 0), (7, 0, 0)]
    X, truth = make_blobs([1000, 1000, 4], centers=centres, random_state=0)
    labels = {row: int(truth[row]) for row in range(100) if truth[row] < 2}
    assert 2 in truth[dal.select(X, 10, labels)]


@pytest.mark.parametrize(
    ("n", "expected"), [(1, [0, 0, 0, 1]), (2, [0, 1, 0, 1]), (3, [0, 1, 1, 1])]
)
def test_small_batches_explore_their_share_between_them(n, expected):
    X, labels, counts = np.random.default_rng(0).normal(size=(200, 2)), {}, []
    with open_pipeline(X) as (pipeline, _):
        for _ in expected:
            batch = pipeline.select(labels, n, strategy=Auto(exploration=0.25))
            labels |= {row: int(X[row, 0] > 0) for row in batch["position"]}
            counts.append(batch["reason"].str.startswith("explores").sum())
    assert counts == expected


def test_the_users_probabilities_get_no_second_opinion():
    X = np.random.default_rng(0).uniform(-1, 1, (1000, 2))
    labels = {row: int(X[row, 0] > 0) for row in range(40)}
    theirs = np.where(X[:, :1] > 0.7, [0.5, 0.5], [1.0, 0.0])
    rows = dal.select(X, 10, labels, strategy=Auto(exploration=0), probabilities=theirs)
    assert (X[rows, 0] > 0.7).all()


def test_the_picks_also_serve_a_linear_model():
    X, truth = load_digits(return_X_y=True)
    start = {row: truth[row] for row in range(50)}

    def linear_accuracy(strategy):
        rows = [*start, *dal.select(X, 60, start, strategy=strategy)]
        return LogisticRegression(max_iter=500).fit(X[rows], truth[rows]).score(X, truth)

    assert linear_accuracy("auto") > linear_accuracy("random") + 0.02


def test_a_wide_pool_gives_a_batch_near_the_boundary():
    rng = np.random.default_rng(0)
    hidden = rng.uniform(-1, 1, (500, 2))
    X = hidden @ rng.normal(size=(2, 600))
    rows = dal.select(X, 10, {row: int(hidden[row, 0] > 0) for row in range(40)})
    assert np.median(np.abs(hidden[rows, 0])) < 0.25
