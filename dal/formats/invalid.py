"""Finds a pool's bad rows, and refuses the pool or leaves them out."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dal.blocks import spans
from dal.errors import DalError, DalWarning, listed
from dal.formats.ids import check_ids, missing_ids
from dal.formats.pool import LeftOut, Pool


def checked(pool: Pool, name: object) -> Pool:
    if pool.ids is not None:
        check_ids(pool.ids, name)
    rows, columns = _not_finite(pool)
    if not len(rows):
        return pool
    named = pool.columns if pool.columns and len(pool.columns) == pool.n_columns else None
    raise DalError(
        f"{name} has missing, NaN or infinite values in {pool.name_rows(rows)}, "
        f"column{'s' * (len(columns) > 1)} {listed([named[c] if named else c for c in columns])}; "
        "mend them, or leave such rows out, as --invalid skip does"
    )


def without_bad_rows(pool: Pool, name: object) -> Pool:
    """Of several good rows with one id, the first stays. A row without ids keeps its position."""
    causes = dict.fromkeys(_not_finite(pool)[0].tolist(), "a feature is missing or not a number")
    ids = pool.all_ids
    if pool.ids is not None:
        causes |= dict.fromkeys(missing_ids(ids).tolist(), "no id")
        causes |= dict.fromkeys(_repeats(ids, list(causes)), "an earlier row has this id")
    if len(causes) == len(ids):
        raise DalError(f"{name} has no valid row; in the first, {causes[0]}")
    rows = sorted(causes)
    texts = ids.take(pa.array(rows, pa.int64())).cast(pa.string()).to_pylist()
    left_out = [LeftOut(row, text, causes[row]) for row, text in zip(rows, texts, strict=True)]
    if left_out := left_out + pool.left_out:
        shown = listed([bad.id or (bad.cause if bad.row is None else bad.row) for bad in left_out])
        message = f"left out {len(left_out):,} of the rows of {name} as invalid: {shown}"
        warnings.warn(message, DalWarning, stacklevel=2)
    if rows:
        pool = replace(pool, ids=ids, numbered=pool.ids is None)
        pool = only_rows(pool, ~np.isin(np.arange(len(ids)), rows))
    return replace(pool, left_out=left_out)


def _repeats(ids: pa.Array, bad: list[int]) -> list[int]:
    good = np.setdiff1d(np.arange(len(ids)), np.array(bad, np.int64))
    return good[ids.take(good).to_pandas().duplicated().to_numpy()].tolist()


def only_rows(pool: Pool, good: np.ndarray) -> Pool:
    sizes = [int(good[span].sum()) for span in spans(pool.rows.sizes)]
    rows = replace(pool.rows.map(_filtered, pool.rows.split(good)), sizes=sizes)
    return replace(
        pool,
        rows=rows[np.flatnonzero(sizes).tolist()],
        ids=pc.filter(pool.ids, good),
        kept={name: column.filter(good) for name, column in pool.kept.items()},
        labels=None if pool.labels is None else pool.labels.filter(good),
    )


def _filtered(block: Any, good: np.ndarray) -> Any:
    return block.filter(good) if isinstance(block, pa.Array) else block[good]


def _not_finite(pool: Pool) -> tuple[np.ndarray, list[int]]:
    """The rows, and the columns, that have such a value."""
    if pool.kind == "text":
        return np.empty(0, np.int64), []
    with pool.at_source():
        faults = pool.rows.map(_dense_faults if pool.kind == "dense" else _sparse_faults).compute()
    rows = np.concatenate([r + at for (r, _), at in zip(faults, pool.rows.starts, strict=False)])
    return rows, np.unique(np.concatenate([columns for _, columns in faults])).tolist()


def _dense_faults(block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    finite = np.isfinite(block)
    if finite.all():
        return np.empty(0, np.int64), np.empty(0, np.int64)
    return np.flatnonzero(~finite.all(axis=1)), np.flatnonzero(~finite.all(axis=0))


def _sparse_faults(block: Any) -> tuple[np.ndarray, np.ndarray]:
    places = np.flatnonzero(~np.isfinite(block.data))
    return np.unique(np.searchsorted(block.indptr, places, "right") - 1), block.indices[places]
