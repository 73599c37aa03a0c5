import numpy as np
import pytest
from sklearn.datasets import load_digits

import dal
from dal.design import ExpectedRisk
from dal.pipeline.functions import open_pipeline
from tests.learn import dense

X, TRUTH = dense.blobs(90, spread=1.5)
Y, W = dense.hide(TRUTH, 6), dense.weights(X)
LABELS = dict(enumerate(TRUTH[:6].tolist()))


def risk(y, targets):
    return (1 - dense.harmonic(W, y, 3).max(axis=1))[targets].mean()


def with_label(y, row, label):
    return np.where(np.arange(len(y)) == row, label, y)


def textbook(n, candidates=range(90), targets=range(90), pending=()):
    """Solves again for every candidate and every label that it might get."""
    y, picks, gains = Y.copy(), [], []
    y[list(pending)] = dense.harmonic(W, Y)[list(pending)].argmax(axis=1)
    for _ in range(n):
        F, free = dense.harmonic(W, y), [row for row in candidates if y[row] < 0]
        after = [sum(F[k, c] * risk(with_label(y, k, c), targets) for c in range(3)) for k in free]
        picks.append(free[np.argmin(after)])
        gains.append(risk(y, targets) - min(after))
        y[picks[-1]] = F[picks[-1]].argmax()
    return picks, gains


@pytest.mark.parametrize(
    "steering",
    [{}, {"pending": [10, 20, 30]}, {"candidates": range(50, 90), "targets": range(10, 60)}],
)
def test_picks_and_gains_are_the_textbooks(steering):
    with open_pipeline(X) as (pipeline, _):
        batch = pipeline.select(LABELS, 4, strategy=ExpectedRisk(), **steering)
    picks, gains = textbook(4, **steering)
    assert batch["position"].tolist() == picks
    np.testing.assert_allclose(batch["gain"], gains, rtol=1e-3)


@pytest.fixture
def large_pool_path(small_blocks, monkeypatch):
    monkeypatch.setattr("dal.graph.coarsening.MOST_GROUPS", 64)
    monkeypatch.setattr("dal.design.risk.SHORTEST_LIST", 300)
    monkeypatch.setattr("dal.design.risk.PICKS_PER_PART", 25)
    monkeypatch.setattr("dal.design.risk_greedy.PAIRS", 0)


def test_a_shortlist_and_few_groups_still_beat_random_labels(large_pool_path, monkeypatch):
    monkeypatch.setattr("dal.blocks.sizes.WAVE_BYTES", 1 << 20)  # 64 columns in one wave
    rows, truth = (part[:900] for part in load_digits(return_X_y=True))
    weights, labels = dense.weights(rows), dict(enumerate(truth[:10].tolist()))

    def errors(picks):
        y = np.where(np.isin(np.arange(900), [*labels, *picks]), truth, -1)
        return (dense.harmonic(weights, y).argmax(axis=1) != truth).sum()

    by_chance = map(errors, np.random.default_rng(0).integers(10, 900, (3, 40)))
    assert errors(dal.select(rows, 40, labels, strategy="risk")) < min(by_chance)


def test_a_large_batch_goes_where_the_targets_are(large_pool_path):
    rows, truth = dense.blobs(900, spread=1.5)
    rows[600:] += 100
    labels = {row: int(truth[row]) for row in [*range(6), *range(600, 606)]}
    picks = dal.select(rows, 60, labels, strategy="risk", targets=range(600, 900))
    assert (picks >= 600).mean() > 0.9


@pytest.mark.parametrize("labels", [{}, {0: "a"}])
def test_before_two_classes_are_known_every_cluster_is_visited(labels):
    rows, truth = dense.blobs(400, 8, spread=0.05)
    picks = dal.select(rows, 8 - len(labels), labels, strategy="risk")
    assert len(set(truth[[*labels, *picks]])) == 8


def test_before_two_classes_are_known_the_picks_are_teds():
    picks = [dal.select(X, 5, {0: "a"}, strategy=name).tolist() for name in ("risk", "ted")]
    assert picks[0] == picks[1]


@pytest.mark.parametrize("n", [20, 90], ids=["one part", "several parts"])
def test_no_near_copies_in_a_batch(n, large_pool_path):
    originals, truth = dense.blobs(120, spread=1.5)
    rows = np.tile(originals, (5, 1)) + 1e-4 * np.random.default_rng(0).normal(size=(600, 4))
    picks = dal.select(rows, n, dict(enumerate(truth[:9].tolist())), strategy="risk")
    assert len(set(picks % 120)) == n


def test_a_batch_can_take_every_row_that_is_left(large_pool_path):
    assert sorted(dal.select(X, 84, LABELS, strategy="risk")) == list(range(6, 90))
