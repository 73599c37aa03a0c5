import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from dal import DalError, DalWarning, Study
from dal.study.estimates import interval
from dal.study.sampling import some_of
from tests.study.samples import IDS, TRUTH, answers

HIDDEN = ["label", "rank", "gain", "predicted", "confidence", "reason"]


def audit_ids(study):
    return set(study.history().query("origin == 'audit'")["id"])


def test_an_audited_batch_looks_the_same_for_every_row(study, tmp_path):
    study.label(answers(IDS[:6]))
    batch = study.select(40, audit=0.25, out=tmp_path / "b.csv")
    again = Study.open(study.path).batch(out=tmp_path / "b.json", format="label-studio")
    pd.testing.assert_frame_equal(batch, again)
    for table in (batch, pd.read_csv(tmp_path / "b.csv")):
        assert table[HIDDEN].isna().all(axis=None)
    tasks = json.loads((tmp_path / "b.json").read_text())
    assert tasks == [{"data": {"dal_id": key}, "predictions": []} for key in batch["id"]]
    study.label(answers(batch["id"]))
    places = np.flatnonzero(batch["id"].isin(audit_ids(study)))
    assert (len(places), batch["id"].nunique()) == (10, 40)
    assert places.min() < 20 <= places.max()


def test_an_audit_is_scored_against_the_guess_made_before_its_label(study):
    study.label(answers(IDS[:2]))  # the third class is unknown, so a third of the guesses are wrong
    guesses = study.predict().set_index("id")["predicted"]
    batch = study.select(40, audit=0.75)
    assert study.status()["accuracy"] is None
    study.label(answers(batch["id"][:-8]))
    right = sum(guesses[key] == TRUTH[key] for key in audit_ids(study))
    found, count = study.status()["accuracy"], len(audit_ids(study))
    assert 0 < right < count < 30
    assert (found["right"], found["audited"], found["unanswered"]) == (right, count, 30 - count)
    assert (found["low"], found["high"]) == pytest.approx(binomtest(right, count).proportion_ci())
    study.rename("cat", "feline")
    assert study.status()["accuracy"] == found
    study.label(
        {key: TRUTH[key].replace("cat", "feline") for key in study.select(20, audit=1)["id"]}
    )
    status = study.status()
    assert (status["accuracy"]["rounds"], status["accuracy"]["estimate"]) == ([2], 1)
    assert status["mean_accuracy"]["rounds"] == [1, 2]
    assert status["changes"] == [{"round": 2, "share": pytest.approx(1 / 3, abs=0.1)}]


def test_a_row_that_was_asked_for_again_is_no_audit(study):
    study.label(answers(IDS[:3]))
    ids = study.select(5, audit=1)["id"].tolist()
    study.release(ids[:2])
    study.select(2, candidates=ids[:2])
    study.label(answers(ids))
    (audit,) = study.status()["audits"]
    assert audit.items() >= {"round": 1, "audited": 3, "right": 3, "unanswered": 2}.items()


def test_what_an_audit_cannot_do(study):
    for options in ({"audit": 20}, {"audit": np.nan}, {"audit": 0.2, "candidates": IDS}):
        with pytest.raises(DalError, match="--audit"):
            study.select(5, **options)
    with pytest.warns(DalWarning, match="will not count"):
        study.label(answers(study.select(5, audit=1)["id"]))
    assert study.status()["audits"] == []


def test_rounds_with_the_same_predictions_are_one_audit(study):
    study.label(answers(IDS[:2]))
    batches = [study.select(10, audit=1) for _ in range(2)]
    study.label(answers(pd.concat(batches)["id"]))
    found = study.status()["accuracy"]
    assert (found["rounds"], found["audited"]) == ([1, 2], 20)


@pytest.mark.parametrize(
    ("accuracies", "count"),
    [([0.5], 20), ([0.8], 100), ([0.99], 200), ([0.4, 0.6, 0.7, 0.8, 0.85], 30)],
)
def test_the_interval_covers_the_accuracy_or_its_mean_over_rounds(accuracies, count):
    """The wrong guesses all lie at the end of the pool, where a lopsided draw would show."""
    rows, covered = np.arange(2000), 0
    for seed in range(1000):
        drawn = [some_of(rows, count, seed, f"audit {k}") for k in range(len(accuracies))]
        right = (np.array(accuracies) * len(rows) > np.array(drawn).T).sum()
        low, high = interval(right, count * len(accuracies))
        covered += low <= np.mean(accuracies) <= high
    assert covered >= 930
