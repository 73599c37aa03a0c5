import tempfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dal.errors import DalError, DalWarning
from dal.formats import csv_batches, open_pool

X = 1e6 + np.random.default_rng(0).normal(size=(40, 3))
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])
CLEAN = "id,a,b\n007,1.5,-2\n7,0.25,3\nNA,4.125,8\n"


def read(source, **options):
    with open_pool(source, **options) as pool:
        return pool.rows.gather(), pool.columns, pool.ids and pool.ids.to_pylist()


@pytest.fixture(params=["frame", "parquet", "csv"])
def saved(request, tmp_path):
    def save(frame):
        if request.param == "frame":
            return frame
        path = tmp_path / f"pool.{request.param}"
        getattr(frame, f"to_{request.param}")(path, index=False)
        return path

    return save


@pytest.fixture
def csv(tmp_path):
    def save(text):
        (tmp_path / "pool.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / "pool.csv"

    return save


def test_numeric_columns_are_the_features_and_id_is_the_id(saved):
    ids = [f"r{i}" for i in range(40)]
    rows, columns, found = read(saved(FRAME.assign(ID=ids, note="text", flag=True)))
    np.testing.assert_array_equal(rows, np.c_[X, np.ones(40)])
    assert (columns, found) == (["a", "b", "c", "flag"], ids)


@pytest.mark.parametrize("name", ["label", "Target", "class", "y", "Unnamed: 0", "userId"])
def test_ids_and_labels_are_not_features_unless_named(saved, name):
    source = saved(FRAME.assign(**{name: np.arange(40) % 3}))
    with pytest.warns(DalWarning, match=name):
        assert read(source)[1] == ["a", "b", "c"]
    assert read(source, features=[name, "a"])[1] == [name, "a"]


@pytest.mark.parametrize("counter", [np.arange(40)[::-1], np.arange(40) ** 2])
def test_a_counter_is_not_a_feature(saved, counter):
    with pytest.warns(DalWarning, match="'n'"):
        assert read(saved(FRAME.assign(n=counter)))[1] == ["a", "b", "c"]


def test_y_beside_x_is_a_coordinate(saved):
    assert read(saved(FRAME.set_axis(["x", "y", "z"], axis=1)))[1] == ["x", "y", "z"]


def test_a_stored_index_is_not_a_feature(tmp_path):
    frame = FRAME.set_axis(pd.Index(np.arange(40) * 7 % 97, name="sku"))
    frame.to_parquet(tmp_path / "x.parquet")
    with pytest.warns(DalWarning, match="sku"):
        assert read(tmp_path / "x.parquet")[1] == ["a", "b", "c"]
    assert read(frame, id_column="sku")[2] == frame.index.tolist()


def test_a_column_of_vectors(saved):
    source = saved(pd.DataFrame({"price": X[:, 0], "vector": X.tolist()}))
    rows, columns, _ = read(source)
    np.testing.assert_array_equal(rows, X)
    assert columns == ["vector"]


@pytest.mark.parametrize(
    ("frame", "options", "cause"),
    [
        (FRAME.assign(b=[*X[1:, 1], np.nan]), {}, "row 39 .*column 'b'"),
        (FRAME.assign(id=[*range(39), 5]), {}, "repeated ids.*5.*rows 5, 39"),
        (FRAME.assign(id=[*map(str, range(39)), ""]), {}, "no id in rows 39"),
        (FRAME[:0], {}, "no rows"),
        (FRAME, {"id_column": "key"}, "no column 'key'"),
        (FRAME, {"features": ["aa"]}, "did you mean 'a'"),
        (FRAME.assign(id=range(40)), {"features": ["id"]}, "is the id"),
        (FRAME.assign(t="word"), {"features": ["t"]}, "'word' in column 't'"),
        (pd.DataFrame({"t": ["one", "two"]}), {}, "no numeric"),
        (pd.DataFrame({"v": [[1.0, 2], [3.0, 4], [5.0]]}), {}, "2 values, but 1 in row 2"),
        (pd.DataFrame({"v": [[1.0]], "w": [[2.0]]}), {}, "'v', 'w'"),
        (pd.DataFrame({"v": [[0.5] * 17_000]}), {}, "past the limit"),
    ],
)
def test_refusals(saved, frame, options, cause):
    with pytest.raises(DalError, match=cause):
        read(saved(frame), **options)


def test_integer_ids_stay_exact_and_float_ids_are_doubted():
    ids = [2**63 + i for i in range(40)]
    assert read(pa.table({**FRAME, "id": pa.array(ids, pa.uint64())}))[2] == ids
    assert read(FRAME.assign(id=np.arange(40.0)))[2] == list(range(40))
    with pytest.raises(DalError, match="floats"):
        read(FRAME.assign(id=np.array(ids, float)))


def test_parquet_folder_in_natural_order(tmp_path):
    rows = X.astype(np.float32)
    for part, block in enumerate([*np.split(rows, 20), rows[:0]]):
        vectors = pa.FixedSizeListArray.from_arrays(block.ravel(), 3)
        pq.write_table(pa.table({"v": vectors}), tmp_path / f"part-{part}.parquet")
    (tmp_path / "._part-0.parquet").write_text("left by an archiver")
    np.testing.assert_array_equal(read(tmp_path)[0], rows, strict=True)
    FRAME.to_parquet(tmp_path / "part-99.parquet")
    with pytest.raises(DalError, match=r"part-99.* lacks 'v'"):
        read(tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").replace(".", ","),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("id", "ID"),
        CLEAN.replace("\n", "\n\n,,\n \n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("-", "−"),
        "My pool, 2nd try\n\n" + CLEAN,
        '\ufeff"A title\non two lines",,\n,,\n' + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
    ],
)
def test_csv_as_people_save_it(csv, text):
    rows, columns, ids = read(csv(text))
    assert rows.tolist() == [[1.5, -2], [0.25, 3], [4.125, 8]]
    assert (columns, ids) == (["a", "b"], ["007", "7", "NA"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("0.25", "#DIV/0!"), "'#DIV/0!' in column 'a' of the row with id '7'"),
        ('a,b\n"1,234",1\n"2,345",5\n', "'1,234'.*thousands"),
        ("a;b\n1,5;1.234\n2,5;7\n", "'1.234'.*thousands"),
        ("a,b\n$5,1\n$7,5\n", r"'\$5'"),
        (CLEAN + "x,1\n", "3 columns, but 2 in the line that starts 'x,1'"),
        ("a,b\n1,2\n,\n3,4\n", "only empty cells in row 1"),
        ("a,b\n" + "1.5,2\n" * 10 + "15,20\n", "total"),
        ("1.5,,2\n1.5,3,2\n2.5,1,4\n", "missing.* row 0"),
        ("a,a\n1,2\n", "several columns"),
        ("k1,0.5,0.7\nk2,0.1,0.2\n", "header or a row"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.replace("NA", "é").encode("latin-1"), "not UTF-8"),
    ],
)
def test_csv_refusals(csv, text, cause):
    with pytest.raises(DalError, match=cause):
        read(csv(text))


def test_csv_without_a_header_loses_no_row(tmp_path):
    path = tmp_path / "x.csv"
    for delimiter in ", \t":
        np.savetxt(path, X, delimiter=delimiter)
        np.testing.assert_array_equal(read(path)[0], X)
    pd.DataFrame(X).to_csv(path, index=False)
    np.testing.assert_array_equal(read(path)[0], X)


def test_a_value_is_not_taken_for_the_header(csv):
    assert read(csv("state,a\nID,1.5\nWA,2\n"))[0].tolist() == [[1.5], [2]]


def test_a_bad_cell_far_down_is_named(csv, monkeypatch):
    monkeypatch.setattr(csv_batches, "_BATCH_BYTES", 4096)
    with pytest.raises(DalError, match="'oops' in column 'b' of row 5000 "):
        read(csv("a,b\n" + "0.5,1\n" * 5000 + "0.5,oops\n"))


def test_the_temporary_copy_is_removed(csv, tmp_path_factory, monkeypatch):
    scratch = tmp_path_factory.mktemp("scratch")
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    with open_pool(csv(CLEAN)):
        assert list(scratch.iterdir())
    with pytest.raises(DalError):
        read(csv(CLEAN + "x,nan,1\n"))
    assert not list(scratch.iterdir())


def test_ids_that_pandas_stored_as_a_range(tmp_path, monkeypatch):
    monkeypatch.setattr("dal.formats.table_pools._BATCH_ROWS", 16)
    FRAME.set_axis(pd.RangeIndex(1, 81, 2, name="id")).to_parquet(tmp_path / "p.parquet")
    assert read(tmp_path / "p.parquet")[1:] == (["a", "b", "c"], list(range(1, 81, 2)))


def test_the_names_of_partition_folders_are_columns(tmp_path):
    kinds = ["a/b", "7", None, "7"] * 10
    FRAME.assign(id=range(40), kind=kinds).to_parquet(tmp_path, partition_cols=["kind"])
    with open_pool(tmp_path, label_column="kind") as pool:
        assert pool.columns == ["a", "b", "c"]
        assert pool.labels.to_pylist() == [kinds[key] for key in pool.ids.to_pylist()]


def test_vectors_as_numpy_prints_them(tmp_path):
    pd.DataFrame({"e": list(map(list, X))}).to_csv(path := tmp_path / "p.csv", index=False)
    np.testing.assert_array_equal(read(path)[0], X)
    pd.DataFrame({"e": list(np.ones((2, 1536)))}).to_csv(path, index=False)
    with pytest.raises(DalError, match="were shortened"):
        read(path)


def test_a_line_of_spaces_is_no_row_of_a_single_column(csv):
    assert read(csv("a\n1.5\n  \n2.5\n"))[0].tolist() == [[1.5], [2.5]]
    with open_pool(csv('body\nyes\n \t\n""\nno\n  \n'), text="body") as pool:
        assert pool.kept["body"].to_pylist() == ["yes", "", "no"]


def test_labels_may_come_from_the_metadata():
    about = pd.DataFrame({"path": [f"{row}.png" for row in range(40)], "kind": [1, 2] * 20})
    with open_pool(X, metadata=about, label_column="Kind") as pool:
        assert (list(pool.kept), pool.labels.to_pylist()) == (["path"], [1, 2] * 20)
    with pytest.raises(DalError, match="the metadata has no 'knd'"):
        read(X, metadata=about, label_column="knd")
