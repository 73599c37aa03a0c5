"""Pools that are tables: Parquet, CSV and DataFrames, each streamed once into a temporary file."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from dal.blocks import even_sizes, in_this_process, spans
from dal.errors import DalError, listed
from dal.formats.array_pools import from_raw_file
from dal.formats.columns import Wanted, choose_columns, is_vector, matching
from dal.formats.csv_batches import CsvPool
from dal.formats.ids import checked_ids
from dal.formats.matrices import Features
from dal.formats.numerals import mostly_numeric
from dal.formats.paths import PARQUET, reading
from dal.formats.pool import Pool, check_shape
from dal.limits import check_limit

_HEAD_ROWS = 256
_BATCH_VALUES = 2 << 20
# Among fewer rows, the last may be the sum of the others by chance.
_TOTALLED_ROWS = 6


def from_csv(path: Path, wanted: Wanted, scratch: Path) -> Pool:
    file = CsvPool(path, wanted.id_column or "id")
    head = file.head()
    id_name, names = choose_columns(head, wanted, path)
    vectors = [name for name in names if is_vector(head[name].type)]
    features = Features(path, names, id_name, np.float64, vectors, file.decimal_comma(names))
    pool = _spilled(file.batches(has_ids=id_name is not None), features, scratch)
    if _ends_with_totals(pool):
        raise DalError(f"the last row of {path} is the total of the others; delete it")
    return pool


def from_parquet(path: Path, wanted: Wanted, scratch: Path) -> Pool:
    paths = _parquet_files(path) if path.is_dir() else [path]
    footers = [_footer(part) for part in paths]
    filled = [(part, *footer) for part, footer in zip(paths, footers, strict=True) if footer[0]]
    check_shape((sum(n_rows for n_rows, _ in footers), 1), path)
    head = pa.Table.from_batches([next(_parquet_batches(filled[0][0], None, _HEAD_ROWS))])
    id_name, names = choose_columns(head, wanted, path)
    used = names if id_name is None else [id_name, *names]
    for part, _, schema in filled:
        if missing := sorted(set(used) - set(schema.names)):
            raise DalError(f"{part} lacks {listed(missing)}, which {filled[0][0].name} has")
    features = Features.typed(path, names, id_name, [schema for *_, schema in filled])
    step = _batch_rows(features, head)
    batches = (batch for part, *_ in filled for batch in _parquet_batches(part, used, step))
    return _spilled(batches, features, scratch)


def from_frame(frame: pd.DataFrame, wanted: Wanted, scratch: Path) -> Pool:
    check_shape((len(frame), min(1, frame.shape[1])), "the pool")
    frame = frame.set_axis([str(name) for name in frame.columns], axis=1)
    id_column = wanted.id_column or "id"
    if not matching(id_column, list(frame)) and matching(id_column, [str(frame.index.name)]):
        frame = frame.reset_index()
    first = frame.iloc[:_HEAD_ROWS]
    head = pa.table([_sample(column) for _, column in first.items()], list(frame))
    id_name, names = choose_columns(head, wanted, "the pool")
    used = names if id_name is None else [id_name, *names]
    table = pa.table([_arrow(frame[name]) for name in used], used)
    features = Features.typed("the pool", names, id_name, [table.schema])
    parts = spans(even_sizes(len(table), _batch_rows(features, table)))
    return _spilled((b for rows in parts for b in table[rows].to_batches()), features, scratch)


def _spilled(batches: Iterable[pa.RecordBatch], features: Features, scratch: Path) -> Pool:
    ids, source = [], features.source
    with (scratch / "rows").open("wb") as file:
        for batch in filter(len, batches):
            file.write(features.next_matrix(batch).data)
            check_limit("rows", features.n_rows)
            if features.id_name is not None:
                ids.append(batch[features.id_name])
    shape = (features.n_rows, features.n_columns)
    check_shape(shape, source)
    if len({part.type for part in ids}) > 1:
        ids = [part.cast(pa.string()) for part in ids]
    return replace(
        from_raw_file(scratch / "rows", shape, features.dtype),
        columns=features.names,
        ids=checked_ids(pa.chunked_array(ids), source) if ids else None,
    )


def _ends_with_totals(pool: Pool) -> bool:
    n_rows = pool.rows.n_rows
    if n_rows < _TOTALLED_ROWS or pool.n_columns < 2:
        return False
    with in_this_process(), np.errstate(all="ignore"):
        last = pool.rows.take(np.array([n_rows - 1]))[0]
        others = pool.rows.map(_column_sums).total() - last
        return bool(last.all() and np.allclose(last, others, rtol=1e-4, atol=0))


def _column_sums(block: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return block.sum(axis=0)


def _batch_rows(features: Features, head: pa.Table) -> int:
    width = len(features.names) + sum(len(head[v][0].as_py() or ()) for v in features.vectors)
    return max(1024, _BATCH_VALUES // width)


def _parquet_files(folder: Path) -> list[Path]:
    def natural(path: Path) -> list[Any]:
        return [int(p) if i % 2 else p for i, p in enumerate(re.split(r"(\d+)", str(path)))]

    def is_data(path: Path) -> bool:
        hidden = any(part[0] in "._" for part in path.relative_to(folder).parts)
        return path.suffix.lower() in PARQUET and path.is_file() and not hidden

    if paths := sorted(filter(is_data, folder.rglob("*")), key=natural):
        return paths
    raise DalError(f"{folder} is a folder with neither a zarr array nor .parquet files")


def _footer(path: Path) -> tuple[int, pa.Schema]:
    with reading(path), pq.ParquetFile(path) as file:
        return file.metadata.num_rows, file.schema_arrow


def _parquet_batches(path: Path, names: list[str] | None, rows: int) -> Iterator[pa.RecordBatch]:
    # Buffered reads keep a file that is one huge row group out of memory.
    with reading(path), pq.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as file:
        yield from file.iter_batches(rows, columns=names)


def _arrow(column: pd.Series) -> pa.Array:
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # values of mixed types
        return pa.array(column.astype("str"))


def _sample(column: pd.Series) -> pa.Array:
    """A column that a stray word has turned into text still counts as numeric."""
    values = _arrow(column)
    is_text = pa.types.is_string(values.type) or pa.types.is_large_string(values.type)
    if is_text and mostly_numeric(values.drop_null().to_pylist()):
        return pa.nulls(len(values), pa.float64())
    return values
