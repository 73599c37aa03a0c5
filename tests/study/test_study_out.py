"""What `out` may and may not replace."""

import numpy as np
import pandas as pd
import pytest

from dal import DalError, Study
from tests.study.samples import IDS, answers, durable_files, small_pool


def assert_refused(study, out, cause, **options):
    before, content = durable_files(study.path), out.read_bytes()
    with pytest.raises(DalError, match=cause):
        study.select(3, out=out, **options)
    assert (durable_files(study.path), out.read_bytes()) == (before, content)


def test_the_pool_is_refused_by_any_name(tmp_path):
    pool = tmp_path / "pool.csv"
    small_pool().to_csv(pool, index=False)
    study = Study.create(tmp_path / "s", pool, id_column="key")
    (tmp_path / "link.csv").symlink_to(pool)
    assert_refused(study, tmp_path / "link.csv", "pool")
    assert_refused(study, pool.rename(tmp_path / "moved.csv"), "pool")
    pool.write_text("edited\n")
    assert_refused(study, pool, "pool")
    assert not (tmp_path / "s/cache").exists()


def test_inputs_and_the_studys_own_files_are_refused(study, tmp_path):
    ids = tmp_path / "ids.csv"
    ids.write_text("\n".join(["id", *IDS]))
    assert_refused(study, ids, "an input", candidates=ids)
    assert_refused(study, next((tmp_path / "study").rglob("*.parquet")), "own files")


@pytest.mark.parametrize("name", ["batch.csv", "batch.parquet"])
def test_a_half_filled_batch_is_safe_until_it_is_imported(study, tmp_path, name):
    out = tmp_path / name
    study.label(answers(IDS[:3]))
    study.select(5, out=out)
    batch = study.select(5, out=out)
    batch.loc[1, "label"] = "cat"
    batch.to_csv(out, sep=";", index=False) if name.endswith("csv") else batch.to_parquet(out)
    assert_refused(study, out, f"lacks.*{batch['id'][1]}")
    for write in (study.predict, study.batch):
        with pytest.raises(DalError, match="lacks"):
            write(out=out)
    study.label(out)
    study.label({batch["id"][1]: "dog"})
    assert len(study.select(3, out=out)) == 3


def test_predictions_are_replaced_unless_somebody_typed_in_them(study, tmp_path):
    out = tmp_path / "predictions.csv"
    study.label(answers(IDS[:3]))
    study.predict(out=out)
    study.label(answers(IDS[:9]))
    study.predict(out=out)
    assert pd.read_csv(out)["label"].count() == 9
    out.write_text(out.read_text().replace(f"\n{IDS[50]},,", f"\n{IDS[50]},cat,"))
    assert_refused(study, out, IDS[50])


def test_a_column_that_labels_came_from_before_is_guarded_too(study, tmp_path):
    study.label(pd.DataFrame({"id": IDS[:1], "answer": "cat"}), label_column="answer")
    (tmp_path / "b.csv").write_text(f"id,label,answer\n{IDS[1]},,dog\n")
    assert_refused(study, tmp_path / "b.csv", IDS[1])


@pytest.mark.parametrize("data", ["id,label\n1,猫\n".encode("utf-16"), b"id,label\nother,cat\n"])
def test_a_file_that_cannot_be_checked_is_kept(study, tmp_path, data):
    (tmp_path / "b.csv").write_bytes(data)
    assert_refused(study, tmp_path / "b.csv", "may hold labels")


@pytest.mark.parametrize("text", ["", "old", "a,b\n1,2\n"])
def test_any_other_file_is_replaced(study, tmp_path, text):
    (tmp_path / "b.csv").write_text(text)
    study.select(3, out=tmp_path / "b.csv")
    assert len(pd.read_csv(tmp_path / "b.csv")) == 3


def test_labels_saved_during_the_round_are_kept_and_the_round_is_not_hidden(study, tmp_path):
    class Ids(list):
        def __iter__(self):
            (tmp_path / "b.csv").write_text(f"id,label\n{IDS[0]},cat\n")
            return super().__iter__()

    with pytest.raises(DalError, match=r"round 1 is recorded.*dal batch"):
        study.select(3, out=tmp_path / "b.csv", candidates=Ids(IDS))
    assert np.array_equal(pd.read_csv(tmp_path / "b.csv")["label"], ["cat"])
    assert len(study.batch()) == 3
