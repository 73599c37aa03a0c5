import csv

import numpy as np
import pandas as pd
import pyarrow.csv
import pytest

from dal.errors import DalError
from dal.formats import check_writable, read_labels, write_table

FORMULAS = ["=1+1", "+1", "-1+2", "@SUM(A1)", "\t=1", " =1", "'=1"]


def cells(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("suffix", [".csv", ".TSV", ".parquet"])
@pytest.mark.parametrize("dtype", [object, "str", "category"])
def test_any_text_comes_back(tmp_path, suffix, dtype):
    rng, letters = np.random.default_rng(0), list("=+-@'\",;|\t\n\r 01.ae猫<")
    drawn = ("".join(rng.choice(letters, rng.integers(1, 5))) for _ in range(600))
    texts = list(dict.fromkeys([*FORMULAS, "-1", "007", "NA", *filter(str.strip, drawn)]))
    write_table(pd.DataFrame({"id": texts, "label": texts}, dtype=dtype), tmp_path / f"t{suffix}")
    back = read_labels(tmp_path / f"t{suffix}")
    assert back["id"].tolist() == back["label"].tolist() == texts


def test_formulas_are_guarded_and_numbers_are_not(tmp_path):
    write_table(pd.DataFrame({"=name": [*FORMULAS, "-1", "007"]}), tmp_path / "t.csv")
    expected = ["'=name", *(f"'{text}" for text in FORMULAS), "-1", "007"]
    assert [row[0] for row in cells(tmp_path / "t.csv")] == expected


def test_an_id_matches_after_a_spreadsheet_drops_the_guard(tmp_path):
    (tmp_path / "t.csv").write_text("id,label\n=1+1,cat\n")
    assert read_labels(tmp_path / "t.csv")["id"].tolist() == ["=1+1"]


def test_only_text_beyond_ascii_gets_a_byte_order_mark(tmp_path):
    for label, start in [("cat", b"id,label\n1,cat\n"), ("猫", b"\xef\xbb\xbfid")]:
        write_table(pd.DataFrame({"id": [1], "label": [label]}), tmp_path / "t.csv")
        assert (tmp_path / "t.csv").read_bytes().startswith(start)


def test_values_are_written_as_python_spells_them(tmp_path):
    table = pd.DataFrame(
        {
            "label": pd.Series([1, 1.0, True, None], dtype=object),
            "predicted": [1.0, 2.5, 0.1, np.nan],
            "confidence": [1 / 3, 1, 0, np.nan],
            "price": 1234567.891,
        }
    )
    write_table(table, tmp_path / "t.csv")
    assert list(zip(*cells(tmp_path / "t.csv")[1:], strict=True)) == [
        ("1", "1.0", "True", ""),
        ("1.0", "2.5", "0.1", ""),
        ("0.33333334", "1", "0", ""),
        ("1234567.891",) * 4,
    ]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [([3, None], [3]), ([True, None], [True]), ([3, "a"], ["3", "a"]), ([None, None], [])],
)
def test_parquet_keeps_a_type_that_all_labels_share(tmp_path, labels, expected):
    table = pd.DataFrame({"id": [0, 1], "label": pd.Series(labels, dtype=object)})
    write_table(table, tmp_path / "t.parquet")
    assert repr(read_labels(tmp_path / "t.parquet")["label"].tolist()) == repr(expected)


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_a_table_without_rows(tmp_path, name):
    write_table(pd.DataFrame(columns=["id", "label"]), tmp_path / name)
    assert read_labels(tmp_path / name).empty


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def disk_full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(pyarrow.csv, "write_csv", disk_full)
    (tmp_path / "t.csv").write_text("old")
    with pytest.raises(DalError, match="No space"):
        write_table(pd.DataFrame({"id": [1]}), tmp_path / "t.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("name", "cause"), [("t.doc", "must end in"), ("no/t.csv", "does not exist"), (".", "folder")]
)
def test_check_writable(tmp_path, name, cause):
    with pytest.raises(DalError, match=cause):
        check_writable(tmp_path / name)
