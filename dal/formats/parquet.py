"""Parquet files and folders, with the columns that are stored outside their data."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dal.errors import DalError
from dal.formats.paths import PARQUET, reading

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class ParquetPart:
    path: Path
    n_rows: int
    schema: pa.Schema
    # An index that pandas has stored as a range, and the values in folders such as `label=cat`.
    implied: dict[str, range | str]

    @classmethod
    def at(cls, path: Path, folders: tuple[str, ...]) -> Self:
        with reading(path), pq.ParquetFile(path) as file:
            n_rows, schema = file.metadata.num_rows, file.schema_arrow
        pairs = (unquote(folder).split("=", 1) for folder in folders if "=" in folder)
        found: dict[str, range | str] = {**dict(pairs), **_named_ranges(schema, n_rows)}
        implied = {name: value for name, value in found.items() if name not in schema.names}
        for name, value in implied.items():
            schema = schema.append(pa.field(name, _column(value, 0, 0).type))
        return cls(path, n_rows, schema, implied)

    def batches(self, names: list[str], rows: int) -> Iterator[pa.RecordBatch]:
        stored, start = [name for name in names if name not in self.implied], 0
        # Buffered reads keep a file that is one huge row group out of memory.
        with (
            reading(self.path),
            pq.ParquetFile(self.path, buffer_size=1 << 16, pre_buffer=False) as file,
        ):
            for batch in file.iter_batches(rows, columns=stored):
                for name, value in self.implied.items():
                    batch = batch.append_column(name, _column(value, start, len(batch)))
                start += len(batch)
                yield batch


def parquet_parts(path: Path) -> list[ParquetPart]:
    """A file, or the files of a folder in natural order."""
    if not path.is_dir():
        return [ParquetPart.at(path, ())]

    def natural(part: Path) -> list[Any]:
        return [int(p) if i % 2 else p for i, p in enumerate(re.split(r"(\d+)", str(part)))]

    def is_data(part: Path) -> bool:
        hidden = any(name[0] in "._" for name in part.relative_to(path).parts)
        return part.suffix.lower() in PARQUET and part.is_file() and not hidden

    if files := sorted(filter(is_data, path.rglob("*")), key=natural):
        return [ParquetPart.at(file, file.parent.relative_to(path).parts) for file in files]
    raise DalError(f"{path} is a folder with neither a zarr array nor .parquet files")


def read_parquet(path: Path) -> pa.Table:
    tables = [
        pa.Table.from_batches(part.batches(part.schema.names, 1 << 16), part.schema)
        for part in parquet_parts(path)
    ]
    return pa.concat_tables(tables, promote_options="permissive")


def _named_ranges(schema: pa.Schema, n_rows: int) -> dict[str, range]:
    indexes = (schema.pandas_metadata or {}).get("index_columns", [])
    ranges = {
        str(index["name"]): range(index["start"], index["stop"], index["step"])
        for index in indexes
        if isinstance(index, dict) and index["name"] is not None
    }
    # A table that was cut after it left pandas still carries the whole range.
    return {name: values for name, values in ranges.items() if len(values) == n_rows}


def _column(value: range | str, start: int, count: int) -> pa.Array:
    if isinstance(value, range):
        return pa.array(value.start + value.step * np.arange(start, start + count))
    return pa.repeat(pa.scalar(None if value == _NO_VALUE else value, pa.string()), count)
