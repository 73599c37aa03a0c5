"""Joins a table of metadata to a pool, and names the kept columns so that none clashes."""

import os
import warnings
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dal.errors import DalError, DalWarning
from dal.formats.cells import as_text, from_series, plain
from dal.formats.columns import find_column, matching, words
from dal.formats.ids import check_ids, typed_ids
from dal.formats.pool import Pool
from dal.formats.tables import read_table

# The columns that dal writes, and those that it reads when a file comes back.
_TAKEN = {
    *("id", "label", "rank", "gain", "predicted", "confidence", "reason", "std"),
    *("novel", "novelty", "current", "votes"),
    *("annotator", "annotation id", "dal id", "new label", "was cancelled"),
}


@dataclass(frozen=True)
class Metadata:
    source: object
    ids: pa.Array | None
    columns: dict[str, pa.Array]
    # The names in `keep` that the pool itself must have.
    not_here: list[str]

    @classmethod
    def read(cls, source: Any, id_column: str | None, keep: list[str]) -> Self:
        """The columns that `keep` names, or all if it names none of them."""
        table = source
        if isinstance(source, str | os.PathLike):
            table = read_table(source, keys=[id_column or "id"], verbatim=True)
        elif not isinstance(source, pd.DataFrame):
            raise DalError("the metadata must be a DataFrame or a file's path")
        else:
            source = "the metadata"
        names = [str(name) for name in table.columns]
        table = table.set_axis(names, axis=1)
        id_name = next((n for key in (id_column or "id", "id") for n in matching(key, names)), None)
        chosen = [name for name in keep if matching(name, names)]
        found = [find_column(n, names, source) for n in chosen or names if n != id_name]
        if not found:
            raise DalError(f"{source} has no column to keep beside its ids")
        ids = None
        if id_name is not None:
            ids = typed_ids(pa.chunked_array([from_series(table[id_name])]), source)
            check_ids(ids, source)
        columns = {name: plain(from_series(table[name])) for name in found}
        return cls(source, ids, columns, [name for name in keep if name not in chosen])

    def joined_to(self, pool: Pool) -> Pool:
        """By id. Beside a pool without ids, a table of equal length lines up and gives its ids."""
        n_rows, n_given = pool.rows.n_rows, len(next(iter(self.columns.values())))
        if self.ids is None and pool.ids is not None:
            raise DalError(f"{self.source} has no column of ids to match with those of the pool")
        rows = None if self.ids is None else self._rows_for(pool)
        if pool.ids is None and (rows is None or n_given - n_rows + rows.null_count > 0):
            if n_given != n_rows:
                raise DalError(
                    f"{self.source} has {n_given:,} rows, but the pool has {n_rows:,} and no ids"
                )
            return replace(self._added(pool, pa.array(np.arange(n_rows))), ids=self.ids)
        assert rows is not None
        if rows.null_count == n_rows:
            raise DalError(f"{self.source} has none of the pool's ids")
        if rows.null_count:
            lacking = pool.name_rows(np.flatnonzero(rows.is_null()))
            warnings.warn(f"{self.source} lacks {lacking}", DalWarning, stacklevel=2)
        return self._added(pool, rows)

    def _rows_for(self, pool: Pool) -> pa.Array:
        own = pa.array(np.arange(pool.rows.n_rows)) if pool.ids is None else pool.ids
        return pc.index_in(as_text(own), as_text(self.ids))

    def _added(self, pool: Pool, rows: pa.Array) -> Pool:
        kept = dict(pool.kept)
        for name, column in self.columns.items():
            kept[f"meta_{name}" if name in kept else name] = pa.chunked_array([column.take(rows)])
        return replace(pool, kept=kept)


def shown_names(names: list[str]) -> list[str]:
    """A kept column called `label` must never pass for an answer, so it becomes `meta_label`."""
    shown: list[str] = []
    for name in names:
        others = {*shown, *names} - {name}
        while words(name) in _TAKEN or name in others:
            name = f"meta_{name}"
        shown.append(name)
    return shown
