"""Streams a table once into temporary files: its features, and the columns carried along."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from dal.blocks import Blocks, even_sizes, spans
from dal.blocks.sizes import BLOCK_ROWS
from dal.errors import DalError
from dal.formats.array_pools import from_raw_file
from dal.formats.cells import as_text, plain
from dal.formats.columns import is_number
from dal.formats.ids import typed_ids
from dal.formats.matrices import Features
from dal.formats.numerals import is_missing, mostly_numeric
from dal.formats.pool import Pool, check_shape
from dal.formats.roles import Chosen
from dal.limits import check_limit

_TEXT_BLOCK_BYTES = 16 << 20


def spilled(
    batches: Iterable[pa.RecordBatch], chosen: Chosen, features: Features, scratch: Path
) -> Pool:
    ids, n_rows, source = [], 0, features.source
    carried = _Carried(scratch)
    with (scratch / "rows").open("wb") as file, carried.stack:
        for batch in _watched(filter(len, batches), chosen.unseen, source):
            if chosen.text is None:
                file.write(features.next_matrix(batch).data)
            if chosen.carried:
                carried.add({name: plain(batch[name]) for name in chosen.carried})
            if chosen.id is not None:
                ids.append(batch[chosen.id])
            check_limit("rows", n_rows := n_rows + len(batch))
    check_shape((n_rows, 1 if chosen.text else features.n_columns), source)
    columns = {name: carried.column(name) for name in chosen.carried}
    if chosen.text is None:
        pool = from_raw_file(scratch / "rows", (n_rows, features.n_columns), features.dtype)
    else:
        pool = _of_texts(columns[chosen.text])
    return replace(
        pool,
        columns=[chosen.text] if chosen.text else chosen.features,
        ids=typed_ids(_joined(ids), source) if ids else None,
        kept={name: columns[name] for name in chosen.keep},
        labels=None if chosen.label is None else columns[chosen.label],
    )


class _Carried:
    """Arrow files that are mapped rather than read. A batch of other types starts a new one."""

    def __init__(self, scratch: Path) -> None:
        self.stack, self._scratch = ExitStack(), scratch
        self._files: dict[Path, pa.Schema] = {}

    def add(self, columns: dict[str, pa.Array]) -> None:
        batch = pa.record_batch(columns)
        if batch.schema != next(reversed(self._files.values()), None):
            self.stack.close()
            path = self._scratch / f"carried-{len(self._files)}"
            self._writer = self.stack.enter_context(pa.ipc.new_file(path, batch.schema))
            self._files[path] = batch.schema
        self._writer.write_batch(batch)

    def column(self, name: str) -> pa.ChunkedArray:
        tables = [pa.ipc.open_file(pa.memory_map(str(path))).read_all() for path in self._files]
        return _joined([chunk for table in tables for chunk in table[name].chunks])


def _joined(parts: list[pa.Array]) -> pa.ChunkedArray:
    kinds = {part.type for part in parts} - {pa.null()}
    if len(kinds) != 1:
        return pa.chunked_array(list(map(as_text, parts)))
    return pa.chunked_array([part.cast(*kinds) for part in parts])


def _of_texts(texts: pa.ChunkedArray) -> Pool:
    def block(span: slice) -> pa.Array:
        return as_text(pa.concat_arrays(texts[span].chunks)).fill_null("")

    size = pc.sum(pc.binary_length(texts)).as_py() if texts.type == pa.string() else 0
    most = min(BLOCK_ROWS, max(256, _TEXT_BLOCK_BYTES * len(texts) // (size or 1)))
    sizes = even_sizes(len(texts), most)
    return Pool(Blocks.load(block, spans(sizes), sizes), 1, kind="text")


def _watched(
    batches: Iterable[pa.RecordBatch], unseen: list[str], source: object
) -> Iterator[pa.RecordBatch]:
    """A column that starts empty and then holds numbers must not be dropped in silence."""
    waiting = set(unseen)
    for batch in batches:
        for name in sorted(waiting & set(batch.schema.names)):
            cells = pc.utf8_trim_whitespace(as_text(batch[name]))
            filled = cells.filter(pc.not_equal(cells, ""))[:1000].to_pylist()
            if filled and (is_number(batch[name].type) or mostly_numeric(filled)):
                raise DalError(
                    f"column {name!r} of {source} has numbers, but is missing in the first rows; "
                    "fill it in, or choose the columns with --features"
                )
            if not all(map(is_missing, filled)):
                waiting.remove(name)
        yield batch
