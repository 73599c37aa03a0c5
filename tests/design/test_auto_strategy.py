import numpy as np
from sklearn.datasets import make_blobs

import dal
from dal.design import Auto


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
