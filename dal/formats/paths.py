"""Users' paths, and one line for whatever goes wrong in reading them."""

import csv
import errno
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import BadZipFile

import pyarrow as pa

from dal.errors import DalError

PathLike = str | os.PathLike[str]
PARQUET = (".parquet", ".pq")
DELIMITED = (".csv", ".tsv", ".txt")
JSON_LINES = (".jsonl", ".ndjson")
WORKBOOKS = (".xlsx", ".xls", ".ods")

_FAULTS = (OSError, ValueError, EOFError, csv.Error, BadZipFile, zlib.error, pa.ArrowException)


class NoRowsError(DalError):
    """A pool that has columns and nothing in them."""


def existing(location: PathLike) -> Path:
    if "://" in os.fspath(location):
        scheme = os.fspath(location).split("://")[0]  # the rest may hold a key
        raise DalError(f"{scheme}://... is a URL; only files on a disk can be read")
    path = Path(location).expanduser()
    if not path.exists():
        raise DalError(f"{path} does not exist")
    if not (path.is_file() or path.is_dir()):
        raise DalError(f"{path} is a pipe or a device; save its content to a file first")
    return path


@contextmanager
def reading(name: object, *more_faults: type[Exception]) -> Iterator[None]:
    """Turn a library's complaint about a file into a DalError."""
    faults = _FAULTS + more_faults
    try:
        yield
    except DalError:
        raise
    except faults as error:
        if isinstance(error, UnicodeEncodeError):
            cut = ascii(error.object[max(0, error.start - 30) : error.end])
            raise DalError(f"{name} has half of a character, such as a cut emoji: {cut}") from None
        if isinstance(error, UnicodeError) or "invalid UTF8" in str(error):
            raise DalError(f"{name} is not UTF-8 text; save it as 'CSV UTF-8'") from None
        if getattr(error, "errno", None) == errno.ENOSPC:
            raise DalError(f"no room for a temporary copy of {name}; set TMPDIR") from None
        cause = getattr(error, "strerror", None) or " ".join(str(error).split())
        raise DalError(f"cannot read {name}: {cause[:200]}") from None
