import numpy as np
import pandas as pd
import pytest
from distributed import Client

import dal
from dal.design import REGRESSION_STRATEGIES, Margin
from dal.errors import DalError
from dal.learn.regression import REGRESSORS
from dal.pipeline import Pipeline
from dal.pipeline.functions import open_pipeline
from dal.store import Folder

rng = np.random.default_rng(0)
X = rng.uniform(-1, 1, (600, 4))
CLEAN = np.sin(3 * X[:, 0]) + X[:, 1] ** 2
Y = CLEAN + 0.05 * rng.normal(size=len(X))


def first(count, values=Y):
    return dict(enumerate(values[:count].tolist()))


def predict(labels, pool=X, **options):
    return dal.predict(pool, labels, task="regress", **options)


def error(table, truth=CLEAN):
    return np.sqrt(np.mean((table["predicted"][300:600] - truth[300:]) ** 2))


def test_predictions_keep_the_labels_and_estimate_the_rest():
    table = predict(first(150))
    assert list(table) == ["id", "label", "predicted", "std", "novel", "novelty"]
    assert table["label"][:150].tolist() == table["predicted"][:150].tolist() == Y[:150].tolist()
    assert table["label"][150:].isna().all() and (table["std"][:150] == 0).all()
    assert (table["predicted"] - Y)[150:].std() < 0.08


@pytest.mark.parametrize("strategy", REGRESSION_STRATEGIES)
@pytest.mark.parametrize("count", [0, 1, 30])
def test_every_strategy_gives_new_rows(strategy, count):
    with open_pipeline(X[:200], "regress") as (pipeline, _):
        batch = pipeline.select(first(count), 8, pending=[199], strategy=strategy)
    assert list(batch) == ["position", "gain", "predicted", "std", "reason"]
    assert batch["position"].nunique() == 8 and batch["position"].between(count, 198).all()


def test_a_wrong_label_is_the_first_suspect():
    with open_pipeline(X, "regress") as (pipeline, _):
        worst = pipeline.suspects(first(100) | {17: Y[17] + 2}, 3).iloc[0]
    assert worst["position"] == 17 and worst["gain"] > 4
    assert abs(worst["predicted"] - Y[17]) < 3 * worst["std"]


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: predict({}, "missing.npy", model="harmonic"), "'harmonic' needs classes"),
        (lambda: predict({}, "missing.npy", open_set="wsvm"), "'wsvm' needs classes"),
        (lambda: dal.select("missing.npy", 1, task="regress", strategy="risk"), "'risk' needs"),
        (lambda: dal.select("missing.npy", 1, task="regress", strategy=Margin()), "Margin needs"),
        (lambda: dal.select("missing.npy", 1, task="regress", probabilities=X), "probabilities"),
        (lambda: dal.select("missing.npy", 1, task="regression"), "did you mean 'regress'"),
        (lambda: predict({3: "cat"}), "'cat'"),
        (lambda: predict({3: np.inf}), "inf"),
        (lambda: predict({3: True}), "True"),
    ],
)
def test_what_has_no_meaning_is_refused_by_name(call, message):
    with pytest.raises(DalError, match=message):
        call()


def test_irrelevant_columns_are_learned_away():
    padded = np.c_[X, np.random.default_rng(1).normal(size=(600, 30))]
    assert error(predict(first(150), padded)) < 0.08


@pytest.mark.parametrize("skewed", [False, True])
@pytest.mark.parametrize("count", [40, 200])
def test_the_standard_deviation_covers_what_it_should(skewed, count):
    scores = []
    for seed in range(3):
        values = CLEAN + 0.3 * np.random.default_rng(seed).normal(size=600)
        values, rows = np.exp(values) if skewed else values, np.arange(count) + 50 * seed
        table = predict(pd.Series(values[rows], rows), open_set=None)
        scores.append((np.abs(table["predicted"] - values) / table["std"])[300:])
    assert 0.9 < np.mean(np.less(scores, 1.96)) < 0.99 and 0.6 < np.mean(np.less(scores, 1)) < 0.82
    assert not skewed or np.corrcoef(table["std"][300:], np.exp(CLEAN[300:]))[0, 1] > 0.7


def test_chosen_labels_beat_more_random_ones_where_few_rows_matter():
    values = np.exp(3 * X[:, 0] + np.sin(4 * X[:, 1]) + X[:, 2] * X[:, 3])
    labels = {}
    for _ in range(4):
        rows = dal.select(X, 15, labels, task="regress", candidates=range(300))
        labels |= dict(zip(rows.tolist(), values[rows], strict=True))
    assert error(predict(labels), values) < error(predict(first(90, values)), values)


@pytest.mark.parametrize("model", REGRESSORS)
@pytest.mark.parametrize("labels", [{}, {3: 7}, {3: 0.0, 4: 0.0}, dict.fromkeys(range(20), 0.1)])
def test_until_two_labels_differ_there_is_no_standard_deviation(model, labels):
    table = predict(labels, model=model)
    np.testing.assert_allclose(table["predicted"], labels.get(3, np.nan))
    assert table["std"][20:].isna().all()
    assert table["label"].dropna().astype(str).tolist() == list(map(str, labels.values()))


@pytest.mark.parametrize("model", REGRESSORS)
@pytest.mark.parametrize("pool", [X[:3], np.ones((4, 3)), X[:50, :1]], ids=len)
def test_two_labels_in_a_tiny_pool(model, pool):
    table = predict({0: 1.0, 1: 2.0}, pool, model=model)
    assert table["predicted"].between(0, 3).all() and table["std"][2:].between(0.1, 20).all()
    assert len(dal.select(pool, 1, {0: 1.0, 1: 2.0}, task="regress")) == 1


@pytest.mark.parametrize("wrong", [3.0, -9999.0, 1e149])
def test_a_wild_label_is_set_aside(wrong):
    clean, labels = predict(first(100)), first(100) | {17: wrong}
    table = predict(labels)
    assert error(table) < 1.2 * error(clean) and table["std"].mean() < 1.2 * clean["std"].mean()
    assert table["predicted"][17] == wrong


@pytest.mark.parametrize("unit, origin", [(1e149, 0), (1e-300, 0), (1, 1e9)])
def test_the_units_of_the_labels_change_nothing(unit, origin):
    plain, table = predict(first(50)), predict(first(50, origin + unit * Y))
    np.testing.assert_allclose((table["predicted"] - origin) / unit, plain["predicted"], atol=0.01)
    np.testing.assert_allclose(table["std"] / unit, plain["std"], atol=0.01)


@pytest.mark.parametrize(
    "pool",
    [np.vstack([X, 1e8 * X[:2]]), np.c_[X, np.ones(600)], X * [1e6, 1, 1e-6, 1] + 1e3],
    ids=["wild rows", "constant column", "different units"],
)
def test_odd_columns_and_rows_do_no_harm(pool):
    labels = first(100) | {len(pool) - 1: Y[-1]}
    assert error(predict(labels, pool)) < 1.5 * error(predict(first(100)))
    assert len(dal.select(pool, 5, labels, task="regress")) == 5


def test_copies_with_different_labels_measure_the_noise():
    pool = np.tile(X[:12], (6, 1))
    values = np.tile(10 * CLEAN[:12], 6) + np.random.default_rng(0).normal(size=72)
    table = predict(first(60, values), pool)[60:]
    np.testing.assert_allclose(table["predicted"], values[:60].reshape(5, 12).mean(0), atol=0.5)
    assert table["std"].between(0.6, 1.6).all()


def test_labels_without_noise_are_interpolated():
    assert error(predict(first(150, CLEAN))) < 0.01


def test_more_labels_than_landmarks_all_count(monkeypatch, small_blocks):
    monkeypatch.setattr("dal.learn.regression.posterior.MOST_LANDMARKS", 60)
    monkeypatch.setattr("dal.learn.regression.process.TUNING_LABELS", 60)
    monkeypatch.setattr("dal.design.shortlist.MOST_CONDITIONS", 60)
    assert error(predict(first(300))) < 0.95 * error(predict(first(60)))
    assert (dal.select(X, 5, first(300), task="regress") >= 300).all()


def test_a_distant_blob_is_novel_and_gets_the_next_batch():
    pool = np.vstack([X, X[:200] + 50])
    table = predict(first(200), pool, false_alarm_rate=0.05)
    assert table["novel"][600:].all() and 0.01 < table["novel"][200:600].mean() < 0.1
    assert table["std"][600:].min() > table["std"][:600].max()
    assert (dal.select(pool, 10, first(200), task="regress") >= 600).sum() >= 6


def test_the_cache_and_a_cluster_give_the_same_round(tmp_path):
    def results(pipeline):
        predictions = [pipeline.predict(first(40), model) for model in REGRESSORS]
        return [pipeline.select({}, 5), pipeline.select(first(40), 20), *predictions]

    with open_pipeline(X, "regress") as (pipeline, _):
        expected, given = results(pipeline), (pipeline.rows, pipeline.scaling, Folder.at(tmp_path))
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with Client(n_workers=2, threads_per_worker=1, processes=False, **local):
        found = results(Pipeline(*given, task="regress"))
    found += results(Pipeline(*given, task="regress"))
    for ours, theirs in zip(2 * expected, found, strict=True):
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)


def test_a_flag_too_rare_for_the_sample_still_counts(monkeypatch):
    monkeypatch.setattr("dal.learn.regression.auto.SAMPLE_ROWS", 20)
    flag = np.isin(np.arange(600), [1, 2, 3, 599])
    table = predict(first(80, Y + 4 * flag), np.c_[X, flag])
    assert table["predicted"][599] == pytest.approx(CLEAN[599] + 4, abs=1)


def test_rare_huge_labels_count_if_they_lie_together_and_not_if_scattered():
    hit = (X[:, 0] > 0.6) & (X[:, 1] > 0.6)
    assert 3 < hit[:300].sum() < 15
    assert predict(first(300, Y + 100 * hit))["predicted"][300:][hit[300:]].median() > 25
    assert error(predict(first(300, Y + 100 * np.roll(hit, 1)))) < 0.05


def test_labels_that_are_mostly_zero():
    values = np.maximum(CLEAN - 0.8, 0)
    assert error(predict(first(200, values)), values) < 0.2 * values.std()


def test_a_jump_in_the_labels_is_not_carried_on_far_beyond_them():
    rng = np.random.default_rng(3)
    rows = rng.uniform(-1, 1, (600, 4))
    values = np.sin(3 * rows[:, 0]) + rows[:, 1] ** 2 + 50 * (rows[:, 2] > 0.9)
    table = predict(first(150, values + 0.05 * rng.normal(size=600)), rows, open_set=None)
    assert 25 < table["predicted"][150:].max() < 2.5 * values.max()
