"""Checksummed Parquet tables that are written once, and append-only logs made of them."""

import zlib
from functools import partial
from typing import TypedDict
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq

from dal.errors import DamagedError
from dal.store.folder import Folder


class Part(TypedDict):
    """What a manifest keeps of a table."""

    file: str
    rows: int
    crc32: int


def write_part(folder: Folder, table: pa.Table, within: str = "") -> Part:
    """`within` is a subfolder such as `a/b/`. The part is named by its path from `folder`."""
    buffer = pa.BufferOutputStream()
    pq.write_table(table, buffer)
    data, name = buffer.getvalue().to_pybytes(), f"{uuid4().hex}.parquet"
    try:
        (folder / within).write(name, data)
    except BaseException:
        (folder / (within + name)).remove()
        raise
    return {"file": within + name, "rows": table.num_rows, "crc32": zlib.crc32(data)}


def read_part(folder: Folder, part: Part) -> pa.Table:
    path = (folder / part["file"]).path
    try:
        data = folder.get(part["file"])
    except FileNotFoundError:
        raise DamagedError(path, "the file is missing") from None
    if zlib.crc32(data) != part["crc32"]:
        raise DamagedError(path, "its checksum does not match")
    return pq.ParquetFile(pa.BufferReader(data)).read(use_threads=False)


def read_log(folder: Folder, parts: list[Part], schema: pa.Schema) -> pa.Table:
    """All records, oldest first. A column that an older part lacks is null there."""
    tables = [schema.empty_table(), *folder.files.each(partial(read_part, folder), parts)]
    return pa.concat_tables(tables, promote_options="default")


def extend_log(
    folder: Folder, parts: list[Part], records: pa.Table, within: str = ""
) -> list[Part]:
    """The parts of the log with `records` at its end. Only the last of them is new.

    The new part takes in the small ones before it, so each part is over twice the size of the
    next, and a log of n records is read from at most log₂ n + 1 files.
    """
    kept, rows = len(parts), records.num_rows
    while kept and parts[kept - 1]["rows"] <= 2 * rows:
        kept -= 1
        rows += parts[kept]["rows"]
    tables = [read_log(folder, parts[kept:], records.schema), records]
    merged = pa.concat_tables(tables, promote_options="default")
    return [*parts[:kept], write_part(folder, merged, within)]
