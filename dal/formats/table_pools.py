"""Pools that are tables: CSV, workbooks, JSON Lines, Parquet and DataFrames."""

from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from dal.blocks import even_spans, in_this_process
from dal.errors import DalError, listed
from dal.formats.cells import from_series
from dal.formats.columns import Wanted, with_id_column
from dal.formats.csv_batches import CsvPool
from dal.formats.json_lines import json_frames
from dal.formats.matrices import Features
from dal.formats.numerals import mostly_numeric
from dal.formats.parquet import parquet_parts
from dal.formats.pool import Pool, check_shape
from dal.formats.roles import Chosen, choose_columns
from dal.formats.sheets import sheet_to_csv
from dal.formats.spill import spilled

_HEAD_ROWS = 256
_BATCH_VALUES = 2 << 20
_BATCH_ROWS = 65_536
# Among fewer rows, the last may be the sum of the others by chance.
_TOTALLED_ROWS = 6


def from_csv(path: Path, wanted: Wanted, scratch: Path, source: Path | None = None) -> Pool:
    source = source or path
    file = CsvPool(path, wanted, source)
    head = file.head()
    chosen = choose_columns(head, wanted, source)
    features = replace(
        _untyped_features(head, chosen, wanted, source),
        decimal_comma=file.decimal_comma(chosen.features),
    )
    pool = spilled(file.batches(has_ids=chosen.id is not None), chosen, features, scratch)
    if _ends_with_totals(pool):
        raise DalError(f"the last row of {source} is the total of the others; delete it")
    return replace(pool, left_out=file.left_out, separator=file.separator)


def from_workbook(path: Path, wanted: Wanted, scratch: Path) -> Pool:
    sheet_to_csv(path, scratch / "sheet.csv", wanted.landmark)
    return from_csv(scratch / "sheet.csv", wanted, scratch, path)


def from_json_lines(path: Path, wanted: Wanted, scratch: Path) -> Pool:
    frames = json_frames(path)
    first = next(frames, pd.DataFrame())
    check_shape(first.shape, path)
    head = _head(first)
    chosen = choose_columns(head, wanted, path)
    batches = (_batch(frame.reindex(columns=chosen.used)) for frame in chain([first], frames))
    return spilled(batches, chosen, _untyped_features(head, chosen, wanted, path), scratch)


def from_parquet(path: Path, wanted: Wanted, scratch: Path) -> Pool:
    parts = [part for part in parquet_parts(path) if part.n_rows]
    check_shape((sum(part.n_rows for part in parts), 1), path)
    head = pa.Table.from_batches([next(parts[0].batches(parts[0].schema.names, _HEAD_ROWS))])
    chosen = choose_columns(head, wanted, path)
    for part in parts:
        if missing := sorted(set(chosen.used) - set(part.schema.names)):
            raise DalError(f"{part.path} lacks {listed(missing)}, which {parts[0].path.name} has")
    features = Features.typed(path, chosen, wanted, [part.schema for part in parts])
    step = _batch_rows(features, head)
    batches = (batch for part in parts for batch in part.batches(chosen.used, step))
    return spilled(batches, chosen, features, scratch)


def from_frame(frame: pd.DataFrame, wanted: Wanted, scratch: Path) -> Pool:
    check_shape((len(frame), min(1, frame.shape[1])), "the pool")
    frame = with_id_column(frame, wanted.id_column)
    chosen = choose_columns(_head(frame), wanted, "the pool")
    table = _batch(frame[chosen.used])
    features = Features.typed("the pool", chosen, wanted, [table.schema])
    parts = even_spans(len(table), _batch_rows(features, table))
    return spilled((table[rows] for rows in parts), chosen, features, scratch)


def _untyped_features(head: pa.Table, chosen: Chosen, wanted: Wanted, source: Path) -> Features:
    return replace(Features.typed(source, chosen, wanted, [head.schema]), dtype=np.float64)


def _head(frame: pd.DataFrame) -> pa.Table:
    return pa.table([_sample(column) for _, column in frame[:_HEAD_ROWS].items()], list(frame))


def _batch(frame: pd.DataFrame) -> pa.RecordBatch:
    return pa.record_batch([from_series(column) for _, column in frame.items()], list(frame))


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


def _batch_rows(features: Features, head: pa.Table | pa.RecordBatch) -> int:
    width = len(features.names) + sum(len(head[v][0].as_py() or ()) for v in features.vectors)
    return min(_BATCH_ROWS, max(1024, _BATCH_VALUES // max(1, width)))


def _sample(column: pd.Series) -> pa.Array:
    """A column that a stray word has turned into text still counts as numeric."""
    values = from_series(column)
    is_text = pa.types.is_string(values.type) or pa.types.is_large_string(values.type)
    if is_text and mostly_numeric(values.drop_null().to_pylist()):
        return pa.nulls(len(values), pa.float64())
    return values
