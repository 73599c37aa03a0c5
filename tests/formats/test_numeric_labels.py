import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dal import DalError
from dal.formats import open_pool, read_labels, write_table
from dal.formats.classes import Menu
from dal.formats.numeric_labels import figure, is_copy
from dal.formats.writing import write_parts


def numbers(source):
    return read_labels(source, numeric=True)["label"].tolist()


def column(tmp_path, cells, separator=","):
    lines = [f'r{row}{separator}"{cell}"' for row, cell in enumerate(cells)]
    (tmp_path / "l.csv").write_text("\n".join([f"id{separator}label", *lines]), encoding="utf-8")
    return tmp_path / "l.csv"


@pytest.mark.parametrize(
    ("cells", "separator", "expected"),
    [
        (["3", "3.0", "-.5", "1E-3", " 7 ", "", "0", "−2"], ",", [3, 3.0, -0.5, 1e-3, 7, 0, -2]),
        (["1.234", "2"], ",", [1.234, 2]),
        (["1,5", "1,234", "1,2E+03"], ",", [1.5, 1.234, 1200.0]),
        (["1,234", "7"], ";", [1.234, 7]),
        (["1.234", "0.125"], ";", [1.234, 0.125]),
        (["1,234", "1,234.5", "1,000,000"], ",", [1234, 1234.5, 1000000]),
        (["1.234", "1.234,5", "1\u00a0234,5"], ";", [1234, 1234.5, 1234.5]),
        (["1,5", "2.5"], "\t", [1.5, 2.5]),
        (["9007199254740993", "0.30000000000000004"], ",", [2**53 + 1, 0.1 + 0.2]),
    ],
)
def test_numbers_as_people_write_them(tmp_path, cells, separator, expected):
    assert repr(numbers(column(tmp_path, cells, separator))) == repr(expected)


@pytest.mark.parametrize(
    ("cells", "separator"),
    [
        (["1,234"], ","),
        (["1,234"], "\t"),
        (["1,234", "2.5"], ","),
        (["1,234", "2.5"], ";"),
        (["1.234"], ";"),
        (["1.234", "2,5"], ","),
        (["1.234", "2,5", "2.5"], ","),
    ],
)
def test_a_mark_that_may_group_thousands_is_refused_with_a_fix(tmp_path, cells, separator):
    with pytest.raises(
        DalError, match=f"'r0', which may be 1.234 or 1234; write 1234 or {cells[0]}0"
    ):
        numbers(column(tmp_path, cells, separator))
    assert numbers(column(tmp_path, [cells[0] + "0", *cells[1:]], separator))[0] == 1.234


NO_NUMBERS = ["NaN", "NA", "-inf", "1e999", "7 kg", "40%", "$3", "high", "<0.1", "1_0", "1 2", "."]


@pytest.mark.parametrize("label", [*NO_NUMBERS, "9" * 5000, 1e200, np.nan, np.inf, True, [1], 1j])
def test_what_is_no_number_is_refused_by_id(label):
    with pytest.raises(DalError, match="for the id 'b', which is"):
        numbers({"a": 1, "b": label})


def test_an_empty_cell_is_no_label_but_a_written_nan_is_refused(tmp_path):
    assert numbers({"a": 1, "b": None}) == numbers(pd.Series({"a": 1, "b": np.nan})) == [1]
    lines, parquet = tmp_path / "l.jsonl", tmp_path / "l.parquet"
    lines.write_text('{"id":"a","label":1}\n{"id":"b"}\n{"id":"c","label":null}\n')
    pq.write_table(pa.table({"id": ["a", "b"], "label": [1.0, None]}), parquet)
    assert numbers(lines) == numbers(parquet) == [1]
    lines.write_text('{"id":"b","label":NaN}\n')
    pq.write_table(pa.table({"id": ["a", "b"], "label": [1.0, np.nan]}), parquet)
    for path in (lines, parquet):
        with pytest.raises(DalError, match="id 'b', which is not a finite"):
            numbers(path)


def test_short_floats_and_decimals_keep_their_digits(tmp_path):
    for kind, value in ((pa.float32(), 0.1), (pa.decimal128(5, 2), Decimal("0.10"))):
        table = pa.table({"id": ["a", "b"], "label": pa.array([value, None], kind)})
        pq.write_table(table, tmp_path / "l.parquet")
        assert numbers(tmp_path / "l.parquet") == numbers(table.to_pandas()) == [0.1]
    assert numbers(pd.Series([0.1], dtype="float32")) == numbers({0: np.float32(0.1)}) == [0.1]


def test_an_unquoted_decimal_comma_is_not_cut_off(tmp_path):
    (tmp_path / "l.csv").write_text("id,label,rank,gain\na,1,5,,\nb,2,,\n")
    with pytest.raises(DalError, match="if 1,5 is one number"):
        numbers(tmp_path / "l.csv")


def test_one_number_spelled_twice_is_no_clash():
    assert numbers(pd.DataFrame({"id": ["a", "a"], "label": ["2", "2.0"]})) == [2]


def test_label_studio_numbers(tmp_path):
    given = {"a": 0, "b": 2.5}
    full, short = [], []
    for key, number in given.items():
        result = {"from_name": "label", "type": "number", "value": {"number": number}}
        made = [{"id": 1, "completed_by": 1, "result": [result]}]
        full.append({"data": {"dal_id": key}, "annotations": made})
        short.append({"dal_id": key, "label": [{"number": number}], "annotation_id": 1})
    for records in (full, short):
        (tmp_path / "e.json").write_text(json.dumps(records))
        assert numbers(tmp_path / "e.json") == [0, 2.5]
    table = pd.DataFrame(short)
    table.assign(label=table["label"].map(json.dumps)).to_csv(tmp_path / "e.csv")
    assert numbers(tmp_path / "e.csv") == [0, 2.5]


def test_a_pools_own_labels(tmp_path):
    pool, beside = tmp_path / "p.csv", tmp_path / "m.csv"
    pool.write_text("id;x;y\na;1,5;1,234\nb;2;\nc;3;-7\n")
    beside.write_text("id;y\nc;1,234\nb;\na;-7\n")
    with open_pool(pool, label_column="y") as opened:
        assert opened.given_labels(numeric=True) == {0: 1.234, 2: -7}
    frame = pd.DataFrame({"id": list("abc"), "x": [1.5, 2, 3]})
    with open_pool(frame, metadata=beside, label_column="y") as opened:
        assert opened.given_labels(numeric=True) == {0: -7, 2: 1.234}
    with (
        open_pool(frame.assign(y=[np.nan, 1, np.inf]), label_column="y") as opened,
        pytest.raises(DalError, match="inf for the row with id 'c'"),
    ):
        opened.given_labels(numeric=True)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".jsonl", ".parquet"])
def test_no_digit_is_lost_in_a_file(tmp_path, suffix):
    random = np.random.default_rng(0)
    values = [*random.normal(size=200) * 10.0 ** random.integers(-30, 30, 200), 1.234, -12.125, 0]
    for labels in (
        pd.Series(values),
        pd.Series([2**53 + 1, -3]),
        pd.Series([2**70 + 1, 0.5], dtype=object),
    ):
        path = tmp_path / f"t{suffix}"
        write_table(
            labels.rename("label").rename_axis("id").reset_index(), path, Menu(numeric=True)
        )
        assert numbers(path) == labels.tolist()


@pytest.mark.parametrize(
    ("known", "saved", "corrected"),
    [
        (0.1234567890123456, [0.123456789012346, 0.123456789012345, 0.123456789], 0.12345679),
        (-1234.56789012345, [-1234.56789], -1234.568),
        (1.23456789e-7, [1.23457e-7], 1.2346e-7),
        (123456789012345, [1.23457e14], 123456789012000),
        (1000001, [1000001.0], 1000000),
        (1e-20, [1e-20], 0),
    ],
)
def test_a_spreadsheets_copy_is_told_from_a_correction(known, saved, corrected):
    assert all(is_copy(number, known) for number in saved)
    assert not is_copy(corrected, known)


def test_figures_for_people():
    shown = [
        figure(12345.678),
        figure(1.2345e-7),
        figure(1e9 + 0.123, 5),
        figure(-1e-9, 1),
        figure(0),
    ]
    assert shown == ["12,300", "1.23e-07", "1,000,000,000.12", "-1e-09", "0"]


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".jsonl"])
@pytest.mark.parametrize("last", [4, "猫"])
def test_parts_give_the_file_of_the_whole(tmp_path, suffix, last):
    table = pd.DataFrame({"id": range(4), "label": pd.Series([1, 2, 3, last], dtype=object)})
    whole, parts = tmp_path / f"whole{suffix}", tmp_path / f"parts{suffix}"
    write_table(table, whole)
    write_parts(lambda: [table[:2], table[2:]], parts, Menu())
    if suffix == ".parquet":
        assert pq.read_table(parts) == pq.read_table(whole)
    elif suffix == ".csv":
        assert parts.read_bytes() == whole.read_bytes()
    assert list(map(str, read_labels(parts)["label"])) == ["1", "2", "3", str(last)]


def test_no_written_label_looks_like_thousands(tmp_path):
    table = pd.DataFrame({"label": [0.125, -1.234, 2.5]})
    write_table(table, tmp_path / "t.csv", Menu(numeric=True))
    assert (tmp_path / "t.csv").read_text().split() == ["label", "0.1250", "-1.2340", "2.5"]
