"""The rows of a study: immutable segments, with their ids and the columns kept beside them."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dal.blocks import Blocks, by_owner, even_sizes, spans
from dal.errors import DalError
from dal.formats import Pool
from dal.formats.metadata import shown_names
from dal.store import Folder, read_arrays, write_blocks
from dal.store.arrays import read_chain
from dal.store.tables import Part, read_log, read_part, write_part
from dal.study.snapshot import SEGMENTS, Snapshot

if TYPE_CHECKING:
    from dal.features import Featuriser

RECORD = "segment.json"
_LEFT_OUT = pa.schema({"row": pa.int64(), "id": pa.string(), "cause": pa.string()})
# A batch reads only the parts that hold its rows.
_KEPT_PART_BYTES = 16 << 20


def write_segment(segment: Folder, pool: Pool, rows: Blocks, entries: dict[str, Any]) -> None:
    """Store the prepared `rows` of a pool and all that goes with them, durably."""
    kept = _kept_table(pool)
    sizes = even_sizes(len(kept), max(1, _KEPT_PART_BYTES * len(kept) // max(1, kept.nbytes)))
    left_out = pa.Table.from_pylist([bad._asdict() for bad in pool.left_out], _LEFT_OUT)
    record = {
        "blocks": write_blocks(segment / "blocks", rows, pickable=True),
        "ids": None if pool.ids is None else write_part(segment, pa.table({"id": pool.ids})),
        "kept": [write_part(segment, kept[span]) for span in spans(sizes) if pool.kept],
        "left_out": [write_part(segment, left_out)] if pool.left_out else [],
        "column_names": pool.columns,
    }
    segment.publish(RECORD, record | entries)
    segment.make_durable()


def _kept_table(pool: Pool) -> pa.Table:
    return pa.table(list(pool.kept.values()), shown_names(list(pool.kept)))


def _joined(tables: list[pa.Table]) -> pa.Table:
    """A column that holds numbers in one segment and texts in another is shown as text."""
    columns = {}
    for name in tables[0].column_names:
        pieces = [table.select([name]) for table in tables]
        try:
            columns[name] = pa.concat_tables(pieces, promote_options="permissive")[name]
        except (pa.ArrowTypeError, pa.ArrowInvalid):
            texts = pa.schema({name: pa.large_string()})
            columns[name] = pa.concat_tables(piece.cast(texts) for piece in pieces)[name]
    return pa.table(columns)


def _ids(segment: Folder, part: Part | None, span: slice) -> pa.Table:
    return read_part(segment, part) if part else pa.table({"id": np.arange(span.start, span.stop)})


class Segments:
    """The stored rows that a manifest names."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.key = self.key_of(snapshot)
        self.n_rows, self.n_columns = snapshot.n_rows, snapshot.manifest["pool"]["columns"]
        self.sizes: list[int] = [segment["rows"] for segment in snapshot.manifest["segments"]]
        self.folders = [
            snapshot.folder / SEGMENTS / s["name"] for s in snapshot.manifest["segments"]
        ]
        each = snapshot.folder.files.each
        self._stored = each(lambda folder: (folder, folder.require(RECORD)), self.folders)
        self._first = self._stored[0][1]
        self.ids = self._read_ids()
        self.has_integer_ids = self.ids is None or pa.types.is_integer(self.ids.type)
        self.column_names: list[str] | None = self._first["column_names"]

    @staticmethod
    def key_of(snapshot: Snapshot) -> str:
        """The last segment stands for all: it was committed after just those before it."""
        return snapshot.manifest["segments"][-1]["name"]

    @property
    def reading(self) -> dict[str, Any]:
        """How the pool was read."""
        return self._first["reading"]

    def earlier(self) -> dict[str, int]:
        """The key and the number of rows before each append."""
        ends = np.cumsum(self.sizes[:-1]).tolist()
        return {folder.name: end for folder, end in zip(self.folders, ends, strict=False)}

    def rows(self) -> Blocks:
        return read_chain({folder / "blocks": record["blocks"] for folder, record in self._stored})

    def scaling(self) -> dict[str, np.ndarray]:
        return read_arrays(self.folders[0] / "scaling", self._first["scaling"])

    def featuriser(self) -> "Featuriser | None":
        """What turns later texts or sparse rows into the same features."""
        from dal.features import featuriser_from

        spec = self._first["featuriser"]
        return spec and featuriser_from(read_arrays(self.folders[0] / "featuriser", spec))

    def ids_of(self, positions: np.ndarray) -> Any:
        """A column of ids, of the type that they were given in."""
        if self.ids is None:
            return positions
        return self.ids.take(positions).to_pandas().array

    def list_ids(self, positions: Iterable[int]) -> list[Any]:
        rows = np.fromiter(positions, np.int64)
        return rows.tolist() if self.ids is None else self.ids.take(rows).to_pylist()

    def with_kept(self, table: pd.DataFrame, positions: np.ndarray) -> pd.DataFrame:
        """A table that has a row for each position, and after its columns the kept ones."""
        parts = [(folder, part) for folder, record in self._stored for part in record["kept"]]
        if not parts:
            return table
        starts = np.cumsum([0, *(part["rows"] for _, part in parts)])
        places = by_owner(positions, starts)
        wanted = [index for index, held in enumerate(places) if len(held)] or [0]
        pieces = [read_part(*parts[i]).take(positions[places[i]] - starts[i]) for i in wanted]
        kept = _joined(pieces).take(np.argsort(np.concatenate(places)))
        return pd.concat([table, kept.to_pandas(integer_object_nulls=True)], axis=1)

    def check_joinable(self, pool: Pool) -> None:
        """Refuse kept columns that could not be shown in one table with those here."""
        firsts = [read_part(f, r["kept"][0])[:0] for f, r in self._stored if r["kept"]]
        try:
            _joined([*firsts, _kept_table(pool)])
        except pa.ArrowException as error:
            raise DalError(f"a kept column has another type than in the study: {error}") from None

    def left_out(self) -> pd.DataFrame:
        tables = [read_log(f, record["left_out"], _LEFT_OUT) for f, record in self._stored]
        return pa.concat_tables(tables).to_pandas(integer_object_nulls=True)

    def _read_ids(self) -> pa.Array | None:
        if all(record["ids"] is None for _, record in self._stored):
            return None
        parts = [record["ids"] for _, record in self._stored]
        tables = self.folders[0].files.each(_ids, self.folders, parts, spans(self.sizes))
        return pa.concat_tables(tables, promote_options="permissive")["id"].combine_chunks()
