"""A pool of feature vectors, and what every pool must satisfy."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dal.blocks import Blocks, in_this_process
from dal.errors import DalError, listed
from dal.limits import check_limit


@dataclass(frozen=True)
class Pool:
    """Finite rows in the source's own precision, in blocks of bounded size."""

    rows: Blocks
    n_columns: int
    # The feature columns of a table, or the name of its one column of vectors.
    columns: list[str] | None = None
    # Unique integers or texts. Without them a row's id is its position.
    ids: pa.Array | None = None
    # Whether `rows` must be computed in this process, as workers may not see the source.
    local: bool = True

    def name_rows(self, positions: Sequence[int] | np.ndarray) -> str:
        """Such as "rows 3, 17" or "the row with id 'a17'", for a message."""
        positions = np.asarray(positions, np.int64)
        plural = "s" * (len(positions) != 1)
        if self.ids is None:
            return f"row{plural} {listed(positions)} (counting from 0)"
        return f"the row{plural} with id{plural} {listed(self.ids.take(positions).to_pylist())}"


def check_shape(shape: tuple[int, ...], name: object) -> None:
    if len(shape) != 2:
        raise DalError(f"{name} has shape {shape}; a pool has two dimensions, rows and columns")
    for what, count in zip(("rows", "columns"), shape, strict=True):
        if not count:
            raise DalError(f"{name} has no {what}")
        check_limit(what, count)


def check_finite(pool: Pool, name: object) -> None:
    with in_this_process() if pool.local else nullcontext():
        faults = pool.rows.map(_not_finite).compute()
    rows = np.concatenate([r + at for (r, _), at in zip(faults, pool.rows.starts, strict=False)])
    if not len(rows):
        return
    columns = np.unique(np.concatenate([columns for _, columns in faults])).tolist()
    if pool.columns and len(pool.columns) == pool.n_columns:
        columns = [pool.columns[index] for index in columns]
    raise DalError(
        f"{name} has missing, NaN or infinite values in {pool.name_rows(rows)}, "
        f"column{'s' * (len(columns) > 1)} {listed(columns)}"
    )


def _not_finite(block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    finite = np.isfinite(block)
    if finite.all():
        return np.empty(0, np.int64), np.empty(0, np.int64)
    return np.flatnonzero(~finite.all(axis=1)), np.flatnonzero(~finite.all(axis=0))
