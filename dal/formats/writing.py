"""Writes batches and predictions."""

import codecs
import csv
import io
import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO
from uuid import uuid4

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from dal.errors import DalError
from dal.formats.cells import as_text, from_series
from dal.formats.classes import Menu
from dal.formats.paths import JSON_LINES, PARQUET, PathLike, resolved
from dal.formats.spreadsheets import guarded
from dal.formats.workbooks import write_workbook

# Gives a table's runs of rows, from the first, each time that it is called.
Parts = Callable[[], Iterable[pd.DataFrame]]

ROWS_AT_ONCE = 1 << 19
_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_SUFFIXES = (*_SEPARATORS, ".xlsx", *JSON_LINES, *PARQUET)
# Estimates are written to float32's seven digits. Other numbers may be names, and stay whole.
_ESTIMATES = ("confidence", "std", "novelty", "gain")
_NAMES = ("id", "label", "predicted")
# To a spreadsheet that has decimal commas, 1.234 is a whole number. 1.2340 is not.
_LIKE_THOUSANDS = r"^(-?\d+\.\d{3})$"


def check_writable(path: PathLike, suffixes: Sequence[str] = _SUFFIXES) -> None:
    """Refuse a path that `write_table` would fail on, before anything is computed for it."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise DalError(f"cannot write {path}: it is a folder")
    if path.suffix.lower() not in suffixes:
        endings = " or ".join(filter(None, [", ".join(suffixes[:-1]), suffixes[-1]]))
        raise DalError(f"cannot write {path}: its name must end in {endings}")
    if not path.parent.is_dir():
        raise DalError(f"cannot write {path}: the folder {path.parent} does not exist")
    if not os.access(path.parent, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise DalError(f"cannot write {path}: permission denied")


def write_table(table: pd.DataFrame, path: PathLike, menu: Menu | None = None) -> None:
    """In the format that the extension names. A workbook offers `menu` in the column `label`."""
    write_parts(parts_of(table), path, menu or Menu())


def parts_of(table: pd.DataFrame) -> Parts:
    starts = range(0, len(table) or 1, ROWS_AT_ONCE)
    return lambda: (table.iloc[at : at + ROWS_AT_ONCE] for at in starts)


def write_parts(parts: Parts, path: PathLike, menu: Menu) -> None:
    """A table of which only one run of rows need be in memory at a time."""
    check_writable(path)
    suffix = Path(path).suffix.lower()
    with replacing(path) as file:
        if suffix in _SEPARATORS:
            _write_delimited(parts, file, _SEPARATORS[suffix], menu.numeric)
        elif suffix in JSON_LINES:
            for part in parts():
                _write_json_lines(_typed_table([part]), file)
        elif suffix in PARQUET:
            _write_parquet(parts, file)
        else:
            write_workbook(_typed_table(parts()), file, menu)


@contextmanager
def replacing(path: PathLike) -> Iterator[IO[bytes]]:
    """A file that appears whole or not at all."""
    target = resolved(path)
    draft = target.with_name(f".dal-{uuid4().hex}")
    try:
        with draft.open("wb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise DalError(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        draft.unlink(missing_ok=True)


def _write_json_lines(table: pa.Table, file: IO[bytes]) -> None:
    encode = json.JSONEncoder(ensure_ascii=False, default=str).encode
    for index, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
        if pa.types.is_floating(column.type):  # JSON has no infinity
            if name in _ESTIMATES:
                column = column.cast(pa.float32(), safe=False).cast(pa.string()).cast(pa.float64())
            table = table.set_column(index, name, pc.if_else(pc.is_finite(column), column, None))
    for batch in table.to_batches(max_chunksize=16_384):
        file.write("".join(f"{encode(row)}\n" for row in batch.to_pylist()).encode())


def _write_parquet(parts: Parts, file: IO[bytes]) -> None:
    tables = (_typed_table([part]) for part in parts())
    first = next(tables)
    with pq.ParquetWriter(file, first.schema) as writer:
        for table in chain([first], tables):
            if table.schema != first.schema:
                break
            writer.write_table(table)
        else:
            return
    # A column of mixed values has a type only as a whole.
    pq.write_table(_typed_table(parts()), _emptied(file))


def _write_delimited(parts: Parts, file: IO[bytes], separator: str, numeric: bool) -> None:
    # Excel needs the mark to read UTF-8, and simple scripts trip over it. So only if there is any.
    for marked in (False, True):
        _emptied(file).write(codecs.BOM_UTF8 * marked)
        for number, part in enumerate(parts()):
            rows = _delimited(part, separator, numeric, header=not number)
            if not (marked or rows.isascii()):
                break
            file.write(rows)
        else:
            return


def _delimited(table: pd.DataFrame, separator: str, numeric: bool, header: bool) -> bytes:
    names = guarded(pa.array([str(name) for name in table.columns])).to_pylist()
    columns = [_for_text_file(column, numeric) for _, column in table.items()]
    texts = [getattr(column, "dictionary", column) for column in [pa.array(names), *columns]]
    texts = [text for text in texts if text.type in (pa.string(), pa.large_string())]
    line, rows = io.StringIO(), io.BytesIO()
    csv.writer(line, delimiter=separator, lineterminator="\n").writerows([names] * header)
    rows.write(line.getvalue().encode())
    quote = any(pc.any(pc.match_substring_regex(t, r'^ |[,;|"\t\r\n]')).as_py() for t in texts)
    options = pyarrow.csv.WriteOptions(
        include_header=False,
        batch_size=16_384,
        delimiter=separator,
        quoting_style="needed" if quote else "none",
    )
    pyarrow.csv.write_csv(pa.table(columns, names), rows, options)
    return rows.getvalue()


def _emptied(file: IO[bytes]) -> IO[bytes]:
    file.seek(0)
    file.truncate()
    return file


def _typed_table(parts: Iterable[pd.DataFrame]) -> pa.Table:
    return pa.table({str(name): _typed(column) for name, column in pd.concat(parts).items()})


def _for_text_file(column: pd.Series, numeric: bool) -> pa.Array:
    kind = column.dtype.kind
    if kind == "f" and column.name in _ESTIMATES:
        return from_series(column).cast(pa.float32(), safe=False)
    if numeric and column.name == "label":
        return pc.replace_substring_regex(as_text(from_series(column)), _LIKE_THOUSANDS, r"\10")
    if kind in "iu" or (kind == "f" and (numeric or column.name not in _NAMES)):
        return from_series(column)
    if isinstance(column.dtype, pd.StringDtype):
        return guarded(from_series(column))
    return _spelled(column, guard=True)


def _typed(column: pd.Series) -> pa.Array:
    if column.dtype != object and not isinstance(column.dtype, pd.CategoricalDtype):
        return from_series(column)
    column = column.astype(object)
    if pd.api.types.infer_dtype(column) in ("string", "boolean", "floating", "integer"):
        return from_series(column)  # integers past 64 bits become text
    return _spelled(column, guard=False).dictionary_decode()


def _spelled(column: pd.Series, guard: bool) -> pa.DictionaryArray:
    if pd.api.types.infer_dtype(column).startswith("mixed"):  # 1, 1.0 and True would be one
        column = column.map(str, na_action="ignore")
    codes, values = pd.factorize(column)
    texts = pa.array([str(value) for value in values.tolist()], pa.string())
    return pa.DictionaryArray.from_arrays(codes, guarded(texts) if guard else texts, mask=codes < 0)
