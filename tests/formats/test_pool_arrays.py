import subprocess
import sys

import dask.array as da
import numpy as np
import pytest
import scipy.sparse
import zarr

from dal.blocks import sizes
from dal.errors import DalError
from dal.formats import open_pool

# float32 could not hold these rows' differences.
X = 1e9 + np.random.default_rng(0).normal(size=(50, 4))


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(sizes, "BLOCK_ROWS", 16)


def rows_of(source, **options):
    with open_pool(source, **options) as pool:
        blocks = pool.rows.compute()
    assert [len(block) for block in blocks] == pool.rows.sizes
    assert max(pool.rows.sizes) <= 16
    return np.concatenate(blocks)


@pytest.mark.parametrize(
    "make",
    [
        np.asarray,
        np.ndarray.tolist,
        np.asfortranarray,
        lambda x: x.astype(object),
        lambda x: x.astype(">f8"),
        lambda x: da.from_array(x, (7, 3)),
        lambda x: da.from_array(x, -1),
        lambda x: zarr.array(x, chunks=(5, 4)),
    ],
)
def test_arrays_in_python(make):
    np.testing.assert_array_equal(rows_of(make(X)), X)


def test_dask_array_with_unknown_and_empty_chunks_is_left_unchanged():
    keep = np.arange(50) >= 12
    array = da.from_array(X, 5)[da.from_array(keep, 5)]
    np.testing.assert_array_equal(rows_of(array), X[keep])
    assert np.isnan(array.shape[0])
    with open_pool(array) as pool:
        assert not pool.local


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize("chunks", [(1, 4), (7, 3), (50, 1), (33, 4), (99, 9)])
def test_zarr_of_any_chunking(tmp_path, zarr_format, chunks):
    zarr.create_array(tmp_path / "x", data=X, chunks=chunks, zarr_format=zarr_format)
    np.testing.assert_array_equal(rows_of(tmp_path / "x"), X)


def test_zarr_group(tmp_path):
    group = zarr.create_group(tmp_path)
    group.create_array("deep/X", data=X)
    group.create_array("id", data=np.arange(50) * 2)
    with open_pool(tmp_path) as pool:
        assert pool.ids[3].as_py() == 6
    group.create_array("other", data=-X)
    with pytest.raises(DalError, match=r"'deep/X', 'other'.*--features"):
        rows_of(tmp_path)
    np.testing.assert_array_equal(rows_of(tmp_path, features=["other"]), -X)


def test_damaged_zarr_chunk(tmp_path):
    zarr.create_array(tmp_path, data=X, chunks=(10, 4))
    (tmp_path / "c/4/0").write_bytes(b"torn")
    with pytest.raises(DalError, match="cannot read"):
        rows_of(tmp_path)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i8", "u1"])
@pytest.mark.parametrize("order", "CF")
def test_npy_keeps_its_precision(tmp_path, dtype, order):
    array = np.asarray(X % 100, dtype, order=order)
    np.save(tmp_path / "x.npy", array)
    np.testing.assert_array_equal(rows_of(tmp_path / "x.npy"), array, strict=True)


def test_npz(tmp_path):
    path, keys = tmp_path / "x.npz", np.array([f"k{i}" for i in range(50)])
    np.savez_compressed(path, X=X, key=keys)
    with open_pool(path, id_column="key") as pool:
        assert pool.name_rows([2]) == "the row with id 'k2'"
    np.savez(path, a=X, b=-X)
    with pytest.raises(DalError, match="'a', 'b'"):
        rows_of(path)
    np.testing.assert_array_equal(rows_of(path, features="b"), -X)


def test_pickles_are_refused(tmp_path):
    np.save(tmp_path / "x.npy", X.astype(object))
    np.savez(tmp_path / "x.npz", X=X.astype(object))
    for name in ("x.npy", "x.npz"):
        with pytest.raises(DalError, match="pickled"):
            rows_of(tmp_path / name)


def test_values_that_are_not_finite_are_named():
    bad = X.copy()
    bad[49, 2], bad[20, 0] = np.nan, -np.inf
    with pytest.raises(DalError, match=r"rows 20, 49 .*columns 0, 2"):
        rows_of(bad)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ([[1, 2], [3, 4], [5]], "ragged.*rows 2"),
        ([[1, None]], "missing"),
        (np.ma.masked_equal([[1, 2]], 2), "missing"),
        ([["a", "b"]], "text"),
        (X[0], "two dimensions"),
        (X[:0], "no rows"),
        (X.astype(complex), "real numbers"),
        (None, "real numbers"),
        (scipy.sparse.csr_array(X.astype(complex)), "real numbers"),
        (np.broadcast_to(np.nan, (2_000_000_000, 2)), "rows are past the limit"),
        (np.broadcast_to(np.nan, (1_000_000, 20_000)), "columns are past the limit"),
        ("nowhere.zarr", "does not exist"),
    ],
)
def test_refusals(source, cause):
    with pytest.raises(DalError, match=cause):
        rows_of(source)


def test_an_array_has_no_named_columns():
    with pytest.raises(DalError, match="--id-column"):
        rows_of(X, id_column="key")


@pytest.mark.parametrize("name", ["x.npy", "x.npz", "x.parquet", "x.csv", "x.docx"])
@pytest.mark.parametrize("content", [b"", b"\x93NUMPY\x01\x00\xff\xfe\x00"])
def test_broken_files_get_one_line(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(DalError, match=name) as caught:
        rows_of(tmp_path / name)
    assert "\n" not in str(caught.value)


def test_import_is_light():
    heavy = "{'sklearn', 'dask.array', 'dask.dataframe', 'zarr'}"
    code = f"import sys, dal.formats; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
