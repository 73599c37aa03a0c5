"""Pools that are arrays: NumPy's, in memory or in files, and Dask's."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

import numpy as np
import pyarrow as pa

from dal.blocks import Blocks, block_rows, even_sizes, even_spans
from dal.errors import DalError, listed
from dal.formats.cells import plain
from dal.formats.columns import Wanted, find_column
from dal.formats.ids import typed_ids
from dal.formats.pool import Pool, check_shape
from dal.formats.sparse_pools import from_sparse

Shape = tuple[int, ...]


def from_memory(source: Any) -> Pool:
    if np.ma.isMaskedArray(source):
        source = np.ma.filled(source.astype(np.float64), np.nan)
    try:
        array = np.asarray(source)
        array = np.array(array.tolist()) if array.dtype == object else array
        array = array.astype(np.float64) if array.dtype == object and array.ndim else array
    except (ValueError, TypeError) as error:
        raise DalError(_why_not_an_array(source) or f"the pool is not numeric: {error}") from None
    check_array(array.shape, array.dtype, "the pool")
    return from_slices(array.__getitem__, array.shape)


def from_dask(array: Any) -> Pool:
    if not hasattr(array, "chunks"):
        raise DalError("the pool is a Dask collection but no array; pass its .to_dask_array()")
    if np.isnan(array.shape).any():
        array = array.copy().compute_chunk_sizes()
    check_array(array.shape, array.dtype, "the pool")
    sizes = even_sizes(array.shape[0], block_rows(array.shape[1]))
    rows = Blocks.from_dask(array.rechunk((tuple(sizes), -1))).map(_plain)
    return Pool(rows, array.shape[1], local=False)


def from_npy(path: Path, wanted: Wanted, scratch: Path) -> Pool:
    wanted.refuse_names(path)
    with path.open("rb") as file:
        check_array(*_npy_header(file, path), path)
    return _from_checked_npy(path)


def from_npz(path: Path, wanted: Wanted, scratch: Path) -> Pool:
    with ZipFile(path) as archive:
        members = [name for name in archive.namelist() if name.endswith(".npy")]
        headers = {name[:-4]: _npy_header(archive.open(name), path) for name in members}
        if {"format", "shape", "data"} <= set(headers) and headers["format"][1].kind in "SU":
            from scipy.sparse import load_npz

            wanted.refuse_names(path)
            return from_sparse(load_npz(path), path)
        name = choose_array({n: h[0] for n, h in headers.items()}, wanted, path)
        check_array(*headers[name], path)
        pool = _from_checked_npy(Path(archive.extract(f"{name}.npy", scratch)))
    with np.load(path) as arrays:
        columns = {other: partial(read_column, arrays, other) for other in headers}
        return with_columns(replace(pool, columns=[name]), columns, wanted, path, "array")


def with_columns(
    pool: Pool,
    columns: Mapping[str, Callable[[], pa.Array]],
    wanted: Wanted,
    source: object,
    kind: str,
) -> Pool:
    """Add the ids, kept columns and labels that are stored beside the features."""
    if wanted.text is not None:
        raise DalError(f"{source} is no table, so --text cannot apply")

    def read(name: str) -> pa.ChunkedArray:
        values = columns[find_column(name, list(columns), source, kind)]()
        if len(values) != pool.rows.n_rows:
            raise DalError(
                f"{source} has {pool.rows.n_rows:,} rows but {len(values):,} in {name!r}"
            )
        return pa.chunked_array([plain(values)])

    id_name, label = wanted.id_among(list(columns), source, kind), wanted.label_among(list(columns))
    return replace(
        pool,
        ids=None if id_name is None else typed_ids(read(id_name), source),
        kept={name: read(name) for name in wanted.keep},
        labels=None if label is None else read(label),
    )


def as_column(values: np.ndarray) -> pa.Array:
    if values.ndim != 1:
        raise DalError(f"ids, labels and kept columns have one value a row, not {values.shape}")
    return pa.array(values if values.dtype.kind in "biuf" else values.tolist())


def read_column(arrays: Any, name: str) -> pa.Array:
    return as_column(arrays[name][...])


def from_raw_file(path: Path, shape: Shape, dtype: Any, **layout: Any) -> Pool:
    return from_slices(partial(_mapped_rows, path, shape=shape, dtype=dtype, **layout), shape)


def _mapped_rows(path: Path, rows: slice, **layout: Any) -> np.ndarray:
    # A mapping for each block lets its pages go when the block does.
    return np.memmap(path, mode="r", **layout)[rows]


def _from_checked_npy(path: Path) -> Pool:
    array = np.load(path, mmap_mode="r")
    order = "F" if np.isfortran(array) else "C"
    return from_raw_file(path, array.shape, array.dtype, offset=array.offset, order=order)


def from_slices(read: Callable[[slice], Any], shape: Shape, rows: Sequence[slice] = ()) -> Pool:
    """A block is `read(span)`, for each span of `rows`; by default they are even."""
    rows = rows or even_spans(shape[0], block_rows(shape[1]))
    return Pool(Blocks.load(read, rows, [r.stop - r.start for r in rows]).map(_plain), shape[1])


def _plain(block: np.ndarray) -> np.ndarray:
    dtype = np.uint8 if block.dtype == bool else block.dtype.newbyteorder("=")
    return np.ascontiguousarray(block, dtype)


def check_array(shape: Shape, dtype: np.dtype, source: object) -> None:
    if dtype.kind not in "biuf":
        held = "text" if dtype.kind in "UST" else f"values of type {dtype}"
        raise DalError(f"{source} holds {held}; give real numbers, or a table and --text")
    check_shape(shape, source)


def _npy_header(file: IO[bytes], source: Path) -> tuple[Shape, np.dtype]:
    npy = np.lib.format
    read = (
        npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    )
    shape, _, dtype = read(file)
    if dtype.hasobject:
        raise DalError(f"{source} holds pickled objects, which could run code; save plain numbers")
    return shape, dtype


def choose_array(shapes: dict[str, Shape], wanted: Wanted, source: object) -> str:
    """The name of the features among several arrays."""
    names = [find_column(name, list(shapes), source, "array") for name in wanted.features or ()]
    names = names or [name for name, shape in shapes.items() if len(shape) == 2]
    if not names:
        raise DalError(f"{source} holds no two-dimensional array")
    if len(names) > 1:
        raise DalError(f"{source} holds the arrays {listed(names)}; choose one with --features")
    return names[0]


def _why_not_an_array(rows: Any) -> str | None:
    lengths = np.array([len(row) if hasattr(row, "__len__") else 1 for row in rows])
    odd = np.flatnonzero(lengths != lengths[0])
    if not len(odd):
        return None
    return f"the pool is ragged: row 0 has {lengths[0]} values, unlike rows {listed(odd)}"
