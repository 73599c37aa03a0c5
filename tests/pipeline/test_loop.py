"""Calibrated confidence, the search for new classes, and suspect labels."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs

import dal
from dal.cli import main
from dal.design.exploration import exploration_share
from dal.learn import Labelled


def answers(rows, truth):
    return {int(row): int(truth[row]) for row in rows}


@pytest.mark.parametrize("spread", [1.2, 3.0], ids=["easy", "noisy"])
def test_confidence_matches_accuracy_after_active_rounds(spread):
    X, truth = make_blobs(
        2500, 8, centers=6, cluster_std=spread, center_box=(-3, 3), random_state=0
    )
    labels = {}
    for _ in range(3):
        labels |= answers(dal.select(X, 100, labels), truth)
    table = dal.predict(X, labels).drop(index=list(labels))
    table["right"] = (table["predicted"] == truth[table.index]).astype(float)
    thirds = table.groupby(pd.qcut(table["confidence"].rank(method="first"), 3), observed=True)
    assert (thirds["confidence"].mean() - thirds["right"].mean()).abs().mean() < 0.06


def test_the_share_of_exploration_follows_the_rate_of_new_classes():
    def share(*counts):
        classes = np.repeat(np.arange(len(counts)), counts)
        return exploration_share(Labelled(np.arange(len(classes)), classes, len(counts)))

    assert 0.1 == share(200, 200) < share(900, 900, 1) < share(200, 200, 1) < share(9, 1, 1) < 0.25


@pytest.mark.parametrize("open_set", [None, "auto", "wsvm", "srosr"])
def test_exploration_finds_a_rare_class_and_says_so(tmp_path, open_set, capsys):
    centres = [[0, 0, 0, 0], [3, 0, 0, 0], [0, 9, 0, 0]]
    X, truth = make_blobs([500, 500, 4], centers=centres, shuffle=False, random_state=0)
    study = dal.Study.create(tmp_path / "study", X)
    study.label(answers(range(0, 1000, 8), truth))
    batch = study.select(20, open_set=open_set)
    explored = batch[batch["reason"].str.startswith("explores")]
    assert len(explored) == 2 and (truth[batch["id"]] == 2).any()
    assert explored["reason"].str.contains("flagged").any() == (open_set is not None)

    study.label(answers(batch["id"], truth))
    assert (study.predict()["predicted"][1000:] == 2).all()
    assert main(["status", study.path, "--json"]) == 0
    found = json.loads(capsys.readouterr().out)["found"]
    assert {name: when["round"] for name, when in found.items()} == {"0": 0, "1": 0, "2": 1}


def test_suspects_are_the_wrong_labels_and_can_be_imported_again(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, truth = make_blobs(600, 6, centers=4, cluster_std=2, random_state=0)
    study = dal.Study.create("study", X)
    flipped = [3, 50, 77, 120]
    study.label(answers(range(150), truth) | answers(flipped, (truth + 1) % 4))
    assert main(["suspects", "study", "-n", "4"]) == 0
    batch = pd.read_csv("study-suspects.csv")
    assert sorted(batch["id"]) == flipped and batch["label"].isna().all()
    assert batch["predicted"].tolist() == truth[batch["id"]].tolist()
    assert study.status()["pending"] == 0

    batch.assign(label=batch["predicted"]).to_csv("checked.csv", index=False)
    assert sorted(study.label("checked.csv").corrected) == flipped
    assert study.suspects(4)["gain"].max() < batch["gain"].min()


def test_suspects_need_two_classes(tmp_path):
    study = dal.Study.create(tmp_path / "study", np.eye(4))
    study.label({0: "a", 1: "a"})
    with pytest.raises(dal.DalError, match="two classes"):
        study.suspects()
    study.label({2: "b"})
    assert sorted(study.suspects()["id"]) == [0, 1, 2]
