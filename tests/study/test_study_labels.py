import numpy as np
import pandas as pd
import pytest

from dal import DalError, DalWarning, Study
from tests.study.samples import IDS, answers, durable_files, labels_of, small_pool


def write(path, text):
    path.write_text(text, encoding="utf-8")
    return path


def test_labels_from_a_file_come_back_as_typed(study, tmp_path):
    given = dict(zip(IDS, ["cat", "-1", "NA", "007", "1.0", "猫", "=1+1", "x" * 999], strict=False))
    lines = "".join(f"{key},{label}\n" for key, label in given.items())
    study.label(write(tmp_path / "labels.csv", f"id,label\n{lines}{IDS[20]},\n"))
    assert labels_of(Study.open(study.path)) == given
    predictions = study.predict().set_index("id")
    assert predictions["label"].dropna().to_dict() == given
    assert set(predictions["predicted"]) == set(given.values())


def test_labels_from_python_keep_their_types(study):
    given = dict(zip(IDS, [-1, 2.5, "7", False, 2**70, np.int16(3)], strict=False))
    study.label(given)
    stored = labels_of(Study.open(study.path))
    assert stored == given
    assert [type(label) for label in stored.values()] == [int, float, str, bool, int, int]


def test_ids_above_two_to_the_53_stay_apart(tmp_path):
    ids = 2**63 + np.arange(len(IDS), dtype=np.uint64)
    study = Study.create(tmp_path / "s", small_pool().assign(key=ids), id_column="key")
    study.label(write(tmp_path / "labels.csv", f"id,label\n{2**63 + 1},cat\n"))
    assert labels_of(study) == {2**63 + 1: "cat"}
    assert study.predict()["id"].tolist() == ids.tolist()


def test_a_correction_wins_and_the_old_value_is_kept(study):
    study.label({IDS[0]: "cat", IDS[1]: "cat"})
    done = study.label({IDS[0]: "dog", IDS[1]: "cat", IDS[2]: "cat"})
    assert (done.corrected, done.unchanged, done.new) == ([IDS[0]], [IDS[1]], [IDS[2]])
    assert done.new_classes == ["dog"]
    assert labels_of(study)[IDS[0]] == "dog"
    assert study.history().query("id == @IDS[0]")["label"].tolist() == ["cat", "dog"]


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_importing_twice_or_importing_predictions_changes_nothing(study, tmp_path, suffix):
    given = {IDS[0]: 0, IDS[1]: 1, IDS[2]: "two"}
    study.label(given)
    before = durable_files(study.path)
    study.predict(out=tmp_path / f"predictions{suffix}")
    for source in (given, tmp_path / f"predictions{suffix}"):
        assert study.label(source).unchanged == IDS[:3]
    assert durable_files(study.path) == before


def test_an_old_file_does_not_undo_a_correction_unless_asked(study, tmp_path):
    old = write(tmp_path / "old.csv", f"id,label\n{IDS[0]},Cat\n{IDS[1]},dog\n")
    study.label(old)
    study.label({IDS[0]: "owl"})
    study.withdraw([IDS[1]])
    with pytest.warns(DalWarning, match=f"--restore.*{IDS[0]}.*{IDS[1]}"):
        assert study.label(old).superseded == IDS[:2]
    assert labels_of(study) == {IDS[0]: "owl"}
    study.label(old, restore=True)
    assert labels_of(study) == {IDS[0]: "Cat", IDS[1]: "dog"}


def test_a_withdrawn_row_that_is_asked_again_may_get_its_old_answer(study):
    study.label({IDS[0]: "cat"})
    assert study.withdraw([IDS[0]]) == [IDS[0]]
    assert study.select(1, candidates=[IDS[0]])["id"].tolist() == [IDS[0]]
    assert study.label({IDS[0]: "cat"}).new == [IDS[0]]
    history = study.history()
    assert history["kind"].tolist() == ["class", "withdrawn", "class"]
    assert history["origin"].tolist() == ["imported", "imported", "active"]
    assert history["round"].tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    ("rows", "named"),
    [
        ("nowhere,cat", "nowhere"),
        (f"{IDS[2]},cat\n{IDS[2]},dog", IDS[2]),
        (f'{IDS[2]},cat\n"{IDS[2]} ",dog', IDS[2]),
        (f"{IDS[2]},Cat", "'Cat' and 'cat'"),
    ],
)
def test_a_bad_file_is_named_and_never_half_imported(study, tmp_path, rows, named):
    study.label({IDS[0]: "cat"})
    before = durable_files(study.path)
    with pytest.raises(DalError, match=named):
        study.label(write(tmp_path / "labels.csv", f"id,label\n{IDS[1]},dog\n{rows}\n"))
    assert durable_files(study.path) == before


def test_a_stray_space_makes_no_new_class(study):
    study.label({IDS[0]: "cat"})
    study.label({IDS[1]: "cat "})
    assert study.status()["classes"] == {"cat": 2}


def test_the_pools_own_label_column_is_not_an_answer(tmp_path):
    study = Study.create(tmp_path / "s", small_pool().assign(label="old"), id_column="key")
    assert study.status()["labelled"] == 0
    assert study.select(5)["label"].isna().all()


def test_a_half_filled_batch_leaves_the_rest_pending(study):
    batch = study.select(10)
    batch["label"] = batch["id"].map(answers(batch["id"][:4]))
    study.label(batch)
    status = study.status()
    assert (status["labelled"], status["pending"], status["rounds"]) == (4, 6, 1)


def test_other_columns_can_be_named(study):
    table = pd.DataFrame({"key": IDS[:2], "answer": ["cat", "dog"], "label": ["no", "no"]})
    study.label(table, id_column="key", label_column="answer")
    assert labels_of(study) == answers(IDS[:2])
