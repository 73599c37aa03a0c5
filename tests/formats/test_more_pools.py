"""Texts, JSON Lines, workbooks, sparse matrices, AnnData, metadata and bad rows."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
import xlsxwriter
import zarr

from dal.errors import DalError, DalWarning
from dal.formats import csv_batches, json_lines, open_pool, write_table

X = np.random.default_rng(0).normal(size=(6, 2)).round(6)
IDS = ["007", "7", "1e5", "2024-05-01", "1234567890123456789", "猫"]
TEXTS = ['a, "b"; c', "", "two\nlines", "没有空格", "12", "NA"]
FRAME = pd.DataFrame({"id": IDS, "a": X[:, 0], "b": X[:, 1], "body": TEXTS})


@pytest.fixture(params=["frame", "csv", "xlsx", "jsonl", "parquet"])
def saved(request, tmp_path):
    def save(frame):
        if request.param == "frame":
            return frame
        write_table(frame, path := tmp_path / f"pool.{request.param}")
        return path

    return save


def file(path, text):
    path.write_text(text, encoding="utf-8", newline="")
    return path


def texts_of(source, **options):
    with open_pool(source, text="body", **options) as pool:
        return pa.concat_arrays(pool.rows.compute()).to_pylist()


def test_every_table_gives_the_same_pool(saved):
    source = saved(FRAME.assign(kind=[1, None, 2, 1, None, 2]).astype({"kind": "Int64"}))
    with open_pool(source, keep=["body"], label_column="kind") as pool:
        np.testing.assert_array_equal(pool.rows.gather(), X)
        assert (pool.ids.to_pylist(), pool.columns) == (IDS, ["a", "b"])
        assert pool.kept["body"].to_pylist() == TEXTS
        assert [str(label or "") for label in pool.labels.to_pylist()] == [*"1", "", *"21", "", "2"]
    assert texts_of(source) == TEXTS


def test_an_empty_text_keeps_its_position(saved):
    assert texts_of(saved(FRAME[["body", "id"]].assign(id="").rename(columns={"id": "x"}))) == TEXTS


def test_a_lone_column_of_texts_has_no_separator(tmp_path):
    text = 'Tickets, May\n\nBody\none; two\n""\nthree; four, five\n"six, seven"\n'
    assert texts_of(file(tmp_path / "t.csv", text)) == [
        *("one; two", "", "three; four, five", "six, seven")
    ]


def test_a_kept_number_is_no_feature_in_silence(saved):
    with pytest.warns(DalWarning, match="'b'"), open_pool(saved(FRAME), keep="b") as pool:
        assert pool.columns == ["a"]


def test_a_column_that_starts_empty_is_not_dropped_in_silence(saved):
    frame = pd.DataFrame({"a": np.linspace(0, 1, 1500), "late": [None] * 1400 + [0.5] * 100})
    with pytest.raises(DalError, match=r"missing.*'late'|'late'.*missing"), open_pool(saved(frame)):
        pass
    with open_pool(saved(frame.assign(late=[None] * 1400 + ["word"] * 100))) as pool:
        assert pool.columns == ["a"]


def test_bad_rows_are_left_out_and_listed(saved):
    frame = FRAME.assign(
        a=["0.5", "oops", "1.5", "2.5", "3.5", "4.5"],
        b=[1.5, 2.5, np.nan, 4.5, 5.5, 6.5],
        id=["p", "q", "r", "p", "", "r"],
    )
    with (
        pytest.warns(DalWarning, match="left out 4"),
        open_pool(saved(frame), invalid="skip", features=["a", "b"], keep="body") as pool,
    ):
        assert pool.rows.gather().tolist() == [[0.5, 1.5], [4.5, 6.5]]
        assert (pool.ids.to_pylist(), pool.kept["body"].to_pylist()) == (["p", "r"], TEXTS[::5])
        assert [bad.row for bad in pool.left_out] == [1, 2, 3, 4]


def test_leaving_rows_out_shifts_no_position(tmp_path, monkeypatch):
    monkeypatch.setattr(csv_batches, "_BATCH_BYTES", 16)
    vectors = pd.DataFrame({"v": [[1.0, 2], [3.0], None, [5.0, 6]]})
    array = np.array([[1, 2], [np.inf, 0], [np.nan, 0], [5, 6]])
    table = file(tmp_path / "t.csv", "aaaa,bbbb\n1.0,2.0\n,\n,\n5.0,6.0\n,\n")
    for source in (vectors, array, table, scipy.sparse.coo_array(array)):
        with pytest.warns(DalWarning), open_pool(source, invalid="skip") as pool:
            rows = scipy.sparse.vstack(list(map(scipy.sparse.csr_array, pool.rows.compute())))
            assert (pool.ids.to_pylist(), rows.toarray().tolist()) == ([0, 3], [[1, 2], [5, 6]])


def test_a_short_line_is_left_out_where_rows_have_ids(tmp_path):
    table = file(tmp_path / "t.csv", "id,a,b\np,1.5,2\nq,1\nr,2.5,4\n")
    with pytest.warns(DalWarning, match="'q,1'"), open_pool(table, invalid="skip") as pool:
        assert pool.ids.to_pylist() == ["p", "r"]


def test_json_lines_may_change_from_batch_to_batch(tmp_path, monkeypatch):
    monkeypatch.setattr(json_lines, "_BATCH_CHARACTERS", 1)
    records = [{"id": 1, "v": [1, 2], "n": None}, {"v": [0.5, 3], "id": 10**20, "n": ["x"]}]
    path = file(tmp_path / "t.jsonl", "\ufeff" + "\r\n\r\n".join(map(json.dumps, records)))
    with open_pool(path, keep="n") as pool:
        assert pool.rows.gather().tolist() == [[1, 2], [0.5, 3]]
        assert pool.ids.to_pylist() == ["1", str(10**20)]
        assert pool.kept["n"].to_pylist() == [None, "['x']"]


@pytest.mark.parametrize(
    ("name", "text", "options", "cause"),
    [
        ("t.jsonl", '{"a": 1.5}\n{"a": \n', {}, "line 2 .* not JSON"),
        ("t.jsonl", "[1, 2]\n", {}, "not a JSON object"),
        ("t.jsonl", '{"b": "so \\ud83d"}', {"text": "b"}, "cut emoji: 'so "),
        ("t.jsonl", "", {}, "no rows"),
        ("t.xlsx", "id,a\n", {}, "cannot read"),
        ("t.csv", "id,body\np,words\n", {}, "--text"),
        ("t.csv", "id,body\np,words\n", {"text": "bdy"}, "did you mean 'body'"),
        ("t.csv", "a,body\n1,words\n", {"text": "body", "features": "a"}, "either"),
        ("t.csv", "a,b\n1,2\n", {"features": "a", "label_column": "a"}, "is the label"),
        ("t.csv", "a,b\nnan,2\n", {"invalid": "skip"}, "no valid row"),
    ],
)
def test_refusals(tmp_path, name, text, options, cause):
    with pytest.raises(DalError, match=cause), open_pool(file(tmp_path / name, text), **options):
        pass


def test_a_workbook_with_a_title_and_more_sheets(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "t.xlsx") as book:
        book.add_worksheet("empty")
        book.add_worksheet().write(0, 0, "notes")
        sheet = book.add_worksheet("data")
        for row, cells in enumerate([["Export"], [], ["ID", "a"], [17, 0.5], [], [18, 2]]):
            sheet.write_row(row + 1, 1, cells)
    with pytest.warns(DalWarning, match="only 'data'"), open_pool(path) as pool:
        assert (pool.ids.to_pylist(), pool.rows.gather().tolist()) == (["17", "18"], [[0.5], [2]])


def test_a_sparse_file_stays_sparse(tmp_path):
    matrix = scipy.sparse.csc_array(([1.0, 2.0], ([0, 2], [5, 99_999])), shape=(3, 100_000))
    scipy.sparse.save_npz(tmp_path / "x.npz", matrix)
    with open_pool(tmp_path / "x.npz") as pool:
        (block,) = pool.rows.compute()
    assert (pool.kind, block.format, (block != matrix).nnz) == ("sparse", "csr", 0)


def test_anndata(tmp_path):
    store = zarr.open_group(path := tmp_path / "cells.zarr", mode="w")
    store.attrs["encoding-type"] = "anndata"
    store.create_group("obs").attrs["_index"] = "_index"
    for name, values in {"obs/_index": IDS, "obs/kind/categories": ["B", "T"]}.items():
        store.create_array(name, shape=len(values), dtype=str)[:] = values
    store["obs/kind/codes"], store["obsm/X_pca"] = np.array([0, 1, -1, 1, 0, -1]), X
    counts = scipy.sparse.csc_array(X > 0)
    store.create_group("X").attrs.update({"encoding-type": "csc_matrix", "shape": X.shape})
    for part in ("data", "indices", "indptr"):
        store[f"X/{part}"] = getattr(counts, part)
    with open_pool(path, label_column="kind") as pool:
        np.testing.assert_array_equal(pool.rows.gather(), X)
        assert pool.ids.to_pylist() == IDS
        assert pool.labels.to_pylist() == ["B", "T", None, "T", "B", None]
    store["obsm/X_umap"] = X
    with pytest.raises(DalError, match=r"'X_pca', 'X_umap'.*--features"), open_pool(path):
        pass
    with open_pool(path, features="X") as pool:
        np.testing.assert_array_equal(pool.rows.compute()[0].toarray(), X > 0)


def test_metadata_is_matched_by_id(saved):
    metadata = saved(FRAME[["id", "body"]].assign(other="x")[:0:-1])
    with (
        pytest.warns(DalWarning, match="lacks the row with id '007'"),
        open_pool(FRAME[["id", "a", "b"]], metadata=metadata, keep="body") as pool,
    ):
        assert list(pool.kept) == ["body"]
        assert pool.kept["body"].to_pylist() == [None, *TEXTS[1:]]


def test_metadata_beside_an_array():
    shuffled = FRAME[["body"]].assign(id=range(6))[::-1]
    for metadata, ids in ((FRAME[["body"]], None), (shuffled, None), (FRAME[["id", "body"]], IDS)):
        with open_pool(X, metadata=metadata) as pool:
            assert (pool.kept["body"].to_pylist(), pool.ids and pool.ids.to_pylist()) == (
                TEXTS,
                ids,
            )
    with pytest.raises(DalError, match="has 5 rows"), open_pool(X, metadata=FRAME[:5]):
        pass
    with pytest.raises(DalError, match="no column of ids"), open_pool(FRAME, metadata=FRAME[["a"]]):
        pass
