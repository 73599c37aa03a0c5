import dask.array as da
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

import dal
from dal.blocks import Blocks
from dal.design import STRATEGIES, Picks
from dal.graph import fit_scaling
from dal.learn import MODELS
from dal.pipeline import Pipeline
from dal.store import Folder

DIGITS, CLASSES = load_digits(return_X_y=True)
X, Y = DIGITS[:500, 20:44], CLASSES[:500]
LABELS = {row: int(Y[row]) for row in range(40)}


def test_chosen_labels_beat_random_ones_and_a_linear_model():
    labels = {}
    for _ in range(3):
        labels |= {row: CLASSES[row] for row in dal.select(DIGITS, 20, labels).tolist()}
    chosen = (dal.predict(DIGITS, labels)["predicted"] == CLASSES).mean()
    rows = dal.select(DIGITS, 60, strategy="random")
    random = (dal.predict(DIGITS, pd.Series(CLASSES[rows], rows))["predicted"] == CLASSES).mean()
    linear = LogisticRegression(max_iter=500).fit(DIGITS[rows], CLASSES[rows])
    assert chosen > max(0.95, random) and random > linear.score(DIGITS, CLASSES)


def test_one_seed_gives_one_result_whatever_the_workers_and_chunks(monkeypatch):
    monkeypatch.setattr("dal.graph.layout.SMALLEST_BLOCK", 200)

    def results(pool):
        with dal.pipeline.functions.open_pipeline(pool) as (pipeline, _):
            batches = [pipeline.select(LABELS, 20, strategy=name) for name in STRATEGIES]
            return batches + [pipeline.predict(LABELS, model) for model in MODELS]

    on_threads = results(X)
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=2, threads_per_worker=1, **local):
        on_cluster = results(da.from_array(X, chunks=(77, 5)))
    for ours, theirs in zip(on_threads, on_cluster, strict=True):
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)


@pytest.mark.parametrize("model", MODELS)
def test_predictions_agree_across_block_sizes(model, request):
    whole = dal.predict(X, LABELS, model=model)
    request.getfixturevalue("small_blocks")
    blocked = dal.predict(X, LABELS, model=model)
    assert (whole["predicted"] == blocked["predicted"]).mean() > 0.98
    assert (whole["confidence"] - blocked["confidence"]).abs().mean() < 0.02


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_only_free_candidates_are_picked(strategy):
    steering = {"candidates": range(30, 300), "pending": range(40, 100), "targets": range(250, 500)}
    rows = dal.select(X, 25, LABELS, strategy=strategy, **steering)
    assert len(set(rows) & set(range(100, 300))) == 25


def test_targets_draw_the_batch_towards_them():
    rows = dal.select(X, 20, LABELS, targets=Y == 4)
    assert (Y[rows] == 4).mean() > 0.6


def test_the_users_probabilities_set_the_uncertainty():
    probabilities = np.tile([0.99, 0.01], (500, 1))
    probabilities[100:110] = 0.5
    rows = dal.select(X, 10, LABELS, strategy="margin", probabilities=probabilities)
    assert sorted(rows) == list(range(100, 110))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 0}, "at least 1"),
        ({"n": 10**6}, "past the limit"),
        ({"strategy": "atuo"}, "did you mean 'auto'"),
        ({"strategy": dal.design.Auto}, "an object"),
        ({"random_state": -1}, "seed"),
        ({"labels": {500: "a"}}, "outside 0 to 499: 500"),
        ({"labels": {-1: "a"}}, "outside"),
        ({"labels": {"x": "a"}}, "positions"),
        ({"labels": Y}, "must map positions"),
        ({"candidates": []}, "no rows"),
        ({"probabilities": np.ones((3, 2))}, "3 rows"),
        ({"probabilities": np.full((500, 2), np.nan)}, "from 0 to 1"),
        ({"metric": "manhattan"}, "unknown metric"),
    ],
)
def test_a_bad_request_names_its_cause(options, message):
    with pytest.raises(dal.DalError, match=message):
        dal.select(X, **{"n": 5} | options)


def test_a_strategy_that_repeats_a_row_is_caught():
    class Stuck:
        def select(self, round, n):
            return Picks(np.zeros(n, int), np.zeros(n), "stuck")

    with pytest.raises(dal.DalError, match="Stuck did not pick 3 distinct"):
        dal.select(X, 3, strategy=Stuck())


def cached_pipeline(folder):
    scaling = fit_scaling(Blocks.of([X]), X.shape[1], "euclidean", "auto")
    return Pipeline(Blocks.of([scaling.apply(X)]), scaling, Folder.at(folder))


def test_a_second_round_reuses_the_graph_and_predict_reuses_the_fit(tmp_path, monkeypatch):
    cached_pipeline(tmp_path).select(LABELS, 5)
    for builder in ("lay_out", "exact_neighbours", "symmetrise", "smooth_by_columns"):
        monkeypatch.setattr(f"dal.graph.space.{builder}", None)
    more = LABELS | {77: 3}
    batch = cached_pipeline(tmp_path).select(more, 5)
    monkeypatch.setitem(MODELS, "auto", None)
    table = cached_pipeline(tmp_path).predict(more)
    assert table["predicted"][batch["position"]].tolist() == batch["predicted"].tolist()


@pytest.mark.parametrize("files", ["c/0", "c/0/0", "zarr.json", "record.json"])
@pytest.mark.parametrize("harm", ["delete", "truncate", "flip"])
def test_damaged_derived_arrays_are_rebuilt(tmp_path, files, harm):
    expected = cached_pipeline(tmp_path).select(LABELS, 10)
    paths = [path for path in tmp_path.rglob(files) if path.is_file()]
    assert paths
    for path in paths:
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 1
        path.unlink()
        if harm != "delete":
            path.write_bytes(content if harm == "flip" else content[:3])
    pd.testing.assert_frame_equal(cached_pipeline(tmp_path).select(LABELS, 10), expected)
