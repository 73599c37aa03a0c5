"""Opens a pool of any kind."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from dal import progress
from dal.errors import DalError, look_up
from dal.formats import array_pools, table_pools
from dal.formats.anndata_pools import from_anndata, is_anndata
from dal.formats.columns import Wanted, as_names
from dal.formats.invalid import checked, without_bad_rows
from dal.formats.metadata import Metadata
from dal.formats.paths import DELIMITED, JSON_LINES, PARQUET, WORKBOOKS, existing, is_path, reading
from dal.formats.pool import Pool
from dal.formats.sparse_pools import from_sparse
from dal.formats.zarr_pools import from_zarr
from dal.store.scratch import scratch_folder

_BY_SUFFIX: dict[str, Callable[[Path, Wanted, Path], Pool]] = {
    ".npy": array_pools.from_npy,
    ".npz": array_pools.from_npz,
    **dict.fromkeys(PARQUET, table_pools.from_parquet),
    **dict.fromkeys(DELIMITED, table_pools.from_csv),
    **dict.fromkeys(JSON_LINES, table_pools.from_json_lines),
    **dict.fromkeys(WORKBOOKS, table_pools.from_workbook),
}
_ZARR_MARKS = ("zarr.json", ".zarray", ".zgroup")
_ON_INVALID = {"error": checked, "skip": without_bad_rows}


@contextmanager
def open_pool(
    source: Any,
    *,
    id_column: str | None = None,
    features: str | Sequence[Any] | None = None,
    text: str | None = None,
    keep: str | Sequence[Any] = (),
    metadata: Any = None,
    label_column: str | None = None,
    labels_optional: bool = False,
    invalid: str = "error",
) -> Iterator[Pool]:
    """The validated pool in a file, a folder, an array or a DataFrame.

    Its rows can be computed only inside the `with` block, which may hold a temporary copy.
    """
    validated = look_up("--invalid", invalid, _ON_INVALID)
    id_column, text, label_column = (
        None if name is None else str(name) for name in (id_column, text, label_column)
    )
    names = None if features is None else as_names(features)
    roles = id_column, names, text, as_names(keep), label_column
    wanted = Wanted(*roles, invalid == "skip", labels_optional)
    beside = None if metadata is None else Metadata.read(metadata, wanted)
    wanted = beside.left_to_the_pool(wanted) if beside else wanted
    path = existing(source) if is_path(source) else None
    with scratch_folder() as scratch:
        with progress.stage("Reading the pool"):
            pool = (_from_path if path else _from_object)(path or source, wanted, scratch)
            pool = validated(beside.joined_to(pool) if beside else pool, path or "the pool")
        yield pool


def _from_path(path: Path, wanted: Wanted, scratch: Path) -> Pool:
    with reading(path):
        if path.is_dir():
            if any((path / mark).exists() for mark in _ZARR_MARKS):
                import zarr

                return _from_zarr(zarr.open(path, mode="r"), wanted, scratch, path)
            return table_pools.from_parquet(path, wanted, scratch)
        if path.suffix.lower() not in _BY_SUFFIX:
            raise DalError(f"{path} is not a pool; give a zarr folder or {', '.join(_BY_SUFFIX)}")
        return _BY_SUFFIX[path.suffix.lower()](path, wanted, scratch)


def _from_zarr(node: Any, wanted: Wanted, scratch: Path, source: object) -> Pool:
    read = from_anndata if is_anndata(node) else from_zarr
    with reading(source, KeyError):
        return read(node, wanted, scratch, source)


def _from_object(source: Any, wanted: Wanted, scratch: Path) -> Pool:
    if isinstance(source, pd.DataFrame | pd.Series):
        return table_pools.from_frame(pd.DataFrame(source), wanted, scratch)
    if hasattr(source, "__arrow_c_stream__"):  # as an array, its ids would pass for features
        return table_pools.from_frame(pa.table(source).to_pandas(), wanted, scratch)
    # Told apart by module, so that a library is imported only by those who use it.
    module = type(source).__module__
    if module.startswith("zarr"):
        return _from_zarr(source, wanted, scratch, "the pool")
    wanted.refuse_names("the pool")
    if module.startswith("scipy.sparse"):
        return from_sparse(source, "the pool")
    if hasattr(source, "__dask_graph__"):
        return array_pools.from_dask(source)
    return array_pools.from_memory(source)
