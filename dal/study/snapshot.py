"""A study as of one manifest, and the commit that leads to the next."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

from dal import __version__
from dal.errors import DalError, DamagedError
from dal.formats.classes import Menu
from dal.formats.paths import PathLike, resolved
from dal.store import Folder
from dal.store.manifests import (
    COPIES,
    MANIFESTS,
    check_commits,
    latest_number,
    publish_manifest,
    read_manifest,
)
from dal.store.tables import Part, extend_log
from dal.study.history import SCHEMAS, History
from dal.study.tasks import TASKS

FORMAT = 1
SEGMENTS, HISTORY, CACHE = "segments", "history", "cache"
OWN_FOLDERS = (MANIFESTS, COPIES, SEGMENTS, HISTORY, CACHE)

# For some logs, the columns of the records to add. A column left out is null.
Records = dict[str, dict[str, Any]]


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Never changes, and neither do the files that it names, so a reader needs no lock."""

    folder: Folder
    number: int
    manifest: dict[str, Any]

    @classmethod
    def latest(cls, folder: Folder) -> Self:
        number = latest_number(folder)
        if number is None:
            raise _why_no_study(folder)
        manifest = read_manifest(folder, number)
        if manifest["format"] > FORMAT:
            raise DalError(
                f"{folder.path} has study format {manifest['format']}, but dal {__version__} "
                f"reads up to format {FORMAT}; upgrade dal"
            )
        return cls(folder, number, manifest)

    @classmethod
    def before_first(cls, folder: Folder, logs: dict[str, list[Part]], task: str) -> Self:
        return cls(folder, -1, {"format": FORMAT, "task": task, "logs": logs, "label_columns": []})

    @cached_property
    def history(self) -> History:
        return History(self.folder, self.manifest["logs"], TASKS[self.manifest["task"]])

    @property
    def n_rows(self) -> int:
        return sum(segment["rows"] for segment in self.manifest["segments"])

    @property
    def menu(self) -> Menu:
        declared = self.manifest["classes"]
        classes = declared or sorted(self.history.classes, key=str)
        return Menu(classes, declared is not None, self.history.task.numeric)

    def check_outside(self, out: PathLike) -> None:
        if is_within(self.folder, resolved(out)):
            raise DalError(f"{out} lies among the study's own files; choose another --out")

    def commit(self, action: str, records: Records, **entries: Any) -> bool:
        """Add records and replace entries of the manifest, all or nothing.

        False if another writer came first: read the study again, and check again.
        """
        check_commits(self.folder)
        number, time = self.number + 1, datetime.now(UTC)
        logs: dict[str, list[Part]] = {}
        try:
            for log, columns in records.items():
                table = as_table(log, columns, number, time)
                parts = self.history.parts.get(log, [])
                logs[log] = extend_log(self.folder, parts, table, f"{HISTORY}/{log}/")
        except BaseException:
            self._discard(logs)
            raise
        stamp = {"action": action, "time": time.isoformat(), "dal": __version__}
        manifest = self.manifest | entries | stamp | {"logs": self.history.parts | logs}
        # If this raises, the manifest may be out, so the new parts must stay.
        if publish_manifest(self.folder, number, manifest):
            return True
        self._discard(logs)
        return False

    def _discard(self, logs: dict[str, list[Part]]) -> None:
        for parts in logs.values():
            (self.folder / parts[-1]["file"]).remove()


def is_within(study: Folder, place: Path) -> bool:
    """Whether it lies among the study's own files. Others may lie beside those."""
    return any((study / own).holds(place) for own in OWN_FOLDERS)


def stored_segments(study: Folder) -> list[str]:
    """The names of all that were begun, whether or not a manifest names them."""
    return [name for name in (study / SEGMENTS).names() if re.fullmatch("[0-9a-f]{32}", name)]


def as_table(log: str, columns: dict[str, Any], commit: int, time: datetime) -> pa.Table:
    schema, constants = SCHEMAS[log], {"commit": commit, "time": time}
    count = len(next(iter(columns.values())))
    arrays = [
        pa.array(columns[field.name], field.type, from_pandas=True)
        if field.name in columns
        else pa.repeat(pa.scalar(constants.get(field.name), field.type), count)
        for field in schema
    ]
    return pa.Table.from_arrays(arrays, schema=schema)


def _why_no_study(folder: Folder) -> DalError:
    if (folder / HISTORY).exists() and (folder / SEGMENTS).exists():
        return DamagedError((folder / MANIFESTS).path, "the folder is missing or empty")
    if (folder / SEGMENTS).exists():
        return DalError(f"{folder.path} is not a study yet: dal init has not finished there")
    if folder.is_file():
        return DalError(f"{folder.path} is a file, not a study; the study comes first")
    if folder.exists():
        return DalError(f"{folder.path} is not a study")
    return DalError(f"there is no study at {folder.path}; make one with dal init")
