"""A pool of rows, and the shape that every pool must have."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dal.blocks import Blocks, in_this_process
from dal.errors import DalError, listed
from dal.formats.cells import as_text
from dal.formats.classes import to_python
from dal.formats.numeric_labels import as_numbers
from dal.formats.paths import NoRowsError
from dal.limits import check_limit


class LeftOut(NamedTuple):
    """A bad row of the source. `row` counts from 0, and is None for a line that is no row."""

    row: int | None
    id: str | None
    cause: str


@dataclass(frozen=True)
class Pool:
    """Finite rows in the source's own precision, in blocks of bounded size."""

    rows: Blocks
    n_columns: int
    # The feature columns of a table, or the name of its one column of vectors or texts.
    columns: list[str] | None = None
    # Unique integers or texts. Without them a row's id is its position.
    ids: pa.Array | None = None
    # Whether the source has no ids, and `ids` are the numbers that its rows had among bad ones.
    numbered: bool = False
    # Whether `rows` must be computed in this process, as workers may not see the source.
    local: bool = True
    # A block is a NumPy array, a CSR array, or an Arrow array of strings.
    kind: Literal["dense", "sparse", "text"] = "dense"
    # The columns that are shown to a labeller, and the labels that the pool came with.
    kept: dict[str, pa.ChunkedArray] = field(default_factory=dict)
    labels: pa.ChunkedArray | None = None
    # The separator of the CSV file that the labels stood in.
    separator: str = ""
    left_out: list[LeftOut] = field(default_factory=list)

    @property
    def all_ids(self) -> pa.Array:
        """Its own, or else the positions."""
        return pa.array(np.arange(self.rows.n_rows)) if self.ids is None else self.ids

    def ids_of(self, positions: Iterable[int]) -> list[Any]:
        rows = np.fromiter(positions, np.int64)
        return rows.tolist() if self.ids is None else self.ids.take(rows).to_pylist()

    def at_source(self) -> AbstractContextManager[None]:
        """Keeps the work inside where `rows` can be computed."""
        return in_this_process() if self.local else nullcontext()

    def given_labels(self, numeric: bool) -> dict[int, Any]:
        """By row, without the empty ones. Among floats, NaN is how an array leaves one empty."""
        if self.labels is None:
            return {}
        if pa.types.is_floating(self.labels.type):
            rows = np.flatnonzero(~np.isnan(self.labels.to_numpy()))
            labels = list(map(to_python, self.labels.take(rows).to_numpy()))
        else:
            filled = pc.not_equal(pc.utf8_trim_whitespace(as_text(self.labels)), "")
            rows = np.flatnonzero(filled.fill_null(False))
            labels = self.labels.take(rows).to_pylist()
        if numeric:
            labels = as_numbers(
                labels, self.separator, "the pool", lambda i: self.name_rows([rows[i]])
            )
        return dict(zip(rows.tolist(), labels, strict=True))

    def name_rows(self, positions: Sequence[int] | np.ndarray) -> str:
        """Such as "rows 3, 17" or "the row with id 'a17'", for a message."""
        plural = "s" * (len(positions) != 1)
        if self.ids is None:
            return f"row{plural} {listed(self.ids_of(positions))} (counting from 0)"
        return f"the row{plural} with id{plural} {listed(self.ids_of(positions))}"


def check_shape(shape: tuple[int, ...], name: object) -> None:
    if len(shape) != 2:
        hint = "; flatten each item to a row, by X.reshape(len(X), -1)" * (len(shape) > 2)
        raise DalError(
            f"{name} has shape {shape}; a pool has two dimensions, rows and columns{hint}"
        )
    for what, count in zip(("rows", "columns"), shape, strict=True):
        if not count:
            raise (NoRowsError if what == "rows" else DalError)(f"{name} has no {what}")
        check_limit(what, count)
