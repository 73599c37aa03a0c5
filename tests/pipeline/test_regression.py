import numpy as np
import pytest

import dal
from dal.design import REGRESSION_STRATEGIES, Margin
from dal.errors import DalError
from dal.pipeline.functions import open_pipeline

rng = np.random.default_rng(0)
X = rng.uniform(-1, 1, (600, 4))
CLEAN = np.sin(3 * X[:, 0]) + X[:, 1] ** 2
Y = CLEAN + 0.05 * rng.normal(size=len(X))


def first(count, values=Y):
    return dict(enumerate(values[:count].tolist()))


def predict(labels, pool=X, **options):
    return dal.predict(pool, labels, task="regress", **options)


def test_predictions_keep_the_labels_and_estimate_the_rest():
    table = predict(first(150))
    assert list(table) == ["id", "label", "predicted", "std", "novel", "novelty"]
    assert table["label"][:150].tolist() == table["predicted"][:150].tolist() == Y[:150].tolist()
    assert table["label"][150:].isna().all() and (table["std"][:150] == 0).all()
    assert (table["predicted"] - Y)[150:].std() < 0.5 * Y.std()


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
        (lambda: predict({3: "cat"}), "row 3 has 'cat'"),
        (lambda: predict({3: np.inf}), "row 3 has inf"),
        (lambda: predict({3: True}), "row 3 has True"),
    ],
)
def test_what_has_no_meaning_is_refused_by_name(call, message):
    with pytest.raises(DalError, match=message):
        call()
