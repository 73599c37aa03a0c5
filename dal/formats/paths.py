"""Users' paths, and one line for whatever goes wrong in reading them."""

import csv
import errno
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeGuard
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


def is_path(source: Any) -> TypeGuard[PathLike]:
    return isinstance(source, str | os.PathLike)


def resolved(location: PathLike) -> Path:
    return Path(location).expanduser().resolve()


def has_content(location: PathLike) -> bool:
    return (path := resolved(location)).is_file() and path.stat().st_size > 0


def check_not_an_input(out: PathLike, inputs: Iterable[Any], option: str = "--out") -> None:
    """Nor a file within one. Inputs that are no paths are passed over."""
    if any(resolved(out).is_relative_to(resolved(given)) for given in inputs if is_path(given)):
        raise DalError(f"{out} is an input of this command; choose another {option}")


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
