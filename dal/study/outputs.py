"""`--out` replaces a file, but never an input, nor one holding labels that the study lacks."""

import hashlib
import os
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa

from dal.errors import DalError, DamagedError, listed, look_up
from dal.formats import check_writable, locate, read_table
from dal.formats.cells import is_empty
from dal.formats.columns import matching
from dal.formats.labels import column_of, id_heading
from dal.formats.paths import check_not_an_input, has_content, is_path, resolved
from dal.formats.studio_exports import TASK_ID
from dal.formats.studio_tasks import check_tasks_writable
from dal.store import StoreError
from dal.study.snapshot import CACHE, Snapshot

_HEAD_BYTES = 1 << 16
_FORMATS = {"label-studio": check_tasks_writable}


class HoldsLabelsError(DalError):
    """Replacing the file could lose what somebody typed into it."""


def describe_source(source: Any) -> dict[str, Any] | None:
    """Enough to know a pool's file again, after it is edited or after it is moved."""
    if not is_path(source):
        return None
    path = resolved(source)
    return {"path": str(path), "fingerprint": _fingerprint(path)}


def check_out(
    out: Any, format: str | None, inputs: Iterable[Any], now: Snapshot, ids: pa.Array | None
) -> None:
    check_format = check_writable if format is None else look_up("format", format, _FORMATS)
    if out is None:
        return
    if "://" in os.fspath(out):
        raise DalError("--out must be on a disk; only the study may be a URL")
    target = resolved(out)
    fingerprint = _fingerprint(target)
    for source in (source for segment in now.manifest["segments"] for source in segment["sources"]):
        moved = fingerprint and fingerprint == source["fingerprint"]
        if moved or target.is_relative_to(source["path"]):
            raise DalError(
                f"{out} is the study's pool or metadata, or part of it; choose another --out"
            )
    check_not_an_input(out, inputs)
    now.check_outside(out)
    check_format(out)
    if has_content(out) and not _is_last_predictions(target, now):
        _check_labels_are_known(out, now, ids)


def remember_predictions(out: Any, now: Snapshot) -> None:
    """Replacing an untouched file of a million predictions then needs no parsing of it."""
    with suppress(OSError):
        (now.folder / CACHE).put(_digest_name(resolved(out)), _digest(resolved(out)))


def _is_last_predictions(target: Path, now: Snapshot) -> bool:
    try:
        return (now.folder / CACHE).get(_digest_name(target)) == _digest(target)
    except FileNotFoundError:
        return False


def _digest_name(target: Path) -> str:
    return f"predictions-{zlib.crc32(bytes(target)):08x}.sha256"


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest().encode()


def _check_labels_are_known(out: Any, now: Snapshot, ids: pa.Array | None) -> None:
    try:
        lacking = _labels_lacking(out, now, ids)
    except (DamagedError, StoreError):  # the study's fault, and not the file's
        raise
    except DalError as error:
        raise HoldsLabelsError(
            f"{out} may hold labels that the study lacks ({error}); "
            "move it away or choose another --out"
        ) from None
    if lacking:
        raise HoldsLabelsError(
            f"{out} holds labels that the study lacks, for the ids {listed(lacking)}; "
            "import it with dal label, or choose another --out"
        )


def _labels_lacking(out: Any, now: Snapshot, ids: pa.Array | None) -> list[Any]:
    """Looks in the column `label`, and in any other that labels were ever imported from."""
    wanted = ["label", *now.manifest["label_columns"]]
    table = read_table(out, keys=["id", *wanted])
    if TASK_ID in table and "annotation_id" in table:
        raise DalError("it is an export of Label Studio")
    lacking = []
    for column in {found for name in wanted for found in matching(name, list(table.columns))}:
        filled = table[table[column].notna() & (table[column].astype("str") != "")]
        if filled.empty:
            continue
        id_column = id_heading(table, "id", now.manifest["pool"]["id_column"])
        keys, labels = (column_of(filled, name, out) for name in (id_column, column))
        positions = locate(keys, ids, now.n_rows)
        past = now.history.past_labels(positions)
        for key, position, label in zip(keys, positions, labels, strict=True):
            if not is_empty(label) and not now.history.task.is_among(label, past[position]):
                lacking.append(key)
    return lacking


def _fingerprint(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return f"{path.stat().st_size}:{hashlib.sha256(file.read(_HEAD_BYTES)).hexdigest()}"
