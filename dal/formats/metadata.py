"""Joins a table of metadata to a pool, and names the kept columns so that none clashes."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dal.errors import DalError, DalWarning
from dal.formats.cells import as_text, from_series, plain
from dal.formats.columns import Wanted, find_column, matching, with_id_column, words
from dal.formats.ids import check_ids, typed_ids
from dal.formats.paths import is_path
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
    n_rows: int
    ids: pa.Array | None
    columns: dict[str, pa.Array]
    # The names in `keep` that are columns of this table.
    named: list[str]
    labels: pa.Array | None
    separator: str

    @classmethod
    def read(cls, source: Any, wanted: Wanted) -> Self:
        """The columns that `keep` names, or all but the labels if it names none of them."""
        table, id_column, label_column = source, wanted.id_column, wanted.label_column
        if is_path(source):
            table = read_table(source, keys=[id_column or "id"], verbatim=True)
        elif not isinstance(source, pd.DataFrame):
            raise DalError("the metadata must be a DataFrame or a file's path")
        else:
            source = "the metadata"
        table = with_id_column(with_id_column(table, id_column), "id")
        names = list(table.columns)
        id_name = next((n for key in (id_column or "id", "id") for n in matching(key, names)), None)
        chosen = [name for name in wanted.keep if matching(name, names)]
        label = next(iter(matching(label_column, names)), None) if label_column else None
        others = [name for name in names if name != label]
        found = [find_column(n, names, source) for n in chosen or others if n != id_name]
        if not found and label is None:
            raise DalError(f"{source} has no column to keep beside its ids")
        ids = None
        if id_name is not None:
            given = from_series(table[find_column(id_name, names, source)])
            ids = typed_ids(pa.chunked_array([given]), source)
            check_ids(ids, source)
        columns = {name: plain(from_series(table[name])) for name in found}
        labels = label and plain(from_series(table[find_column(label, names, source)]))
        return cls(
            source, len(table), ids, columns, chosen, labels, table.attrs.get("separator", "")
        )

    def left_to_the_pool(self, wanted: Wanted) -> Wanted:
        return replace(
            wanted,
            keep=[name for name in wanted.keep if name not in self.named],
            label_column=wanted.label_column if self.labels is None else None,
            metadata_beside=True,
            ids_beside=self.ids is not None,
        )

    def joined_to(self, pool: Pool) -> Pool:
        """By id. Beside a pool without ids, a table of equal length lines up and gives its ids."""
        n_rows, n_given = pool.rows.n_rows, self.n_rows
        if self.ids is None and pool.ids is not None:
            raise DalError(f"{self.source} has no column of ids to match with those of the pool")
        rows = None if self.ids is None else pc.index_in(as_text(pool.all_ids), as_text(self.ids))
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

    def _added(self, pool: Pool, rows: pa.Array) -> Pool:
        kept = dict(pool.kept)
        for name, column in self.columns.items():
            kept[f"meta_{name}" if name in kept else name] = pa.chunked_array([column.take(rows)])
        if self.labels is None:
            return replace(pool, kept=kept)
        labels = pa.chunked_array([self.labels.take(rows)])
        return replace(pool, kept=kept, labels=labels, separator=self.separator)


def shown_names(names: list[str]) -> list[str]:
    """A kept column called `label` must never pass for an answer, so it becomes `meta_label`."""
    shown: list[str] = []
    for name in names:
        others = {*shown, *names} - {name}
        while words(name) in _TAKEN or name in others:
            name = f"meta_{name}"
        shown.append(name)
    return shown
