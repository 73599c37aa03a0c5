"""Takes an inbox's rows and labels into the study. Reading a file again changes nothing."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dal.errors import DalError
from dal.formats.ids import UnknownIdError
from dal.formats.paths import NoRowsError
from dal.nightly import aside, codes
from dal.nightly.config import Config
from dal.nightly.inbox import LABELS, ROWS, Arrival, Stamp, look_in, stamp_of
from dal.nightly.log import Log
from dal.study import Study
from dal.study.imports import import_labels
from dal.study.sifting import Delay

_STRAY = f"put it in the inbox's folder {ROWS}/ or {LABELS}/, to say what it holds"


@dataclass
class Taken:
    read: list[Arrival] = field(default_factory=list)
    waiting: list[Arrival] = field(default_factory=list)
    set_aside: list[Path] = field(default_factory=list)


@dataclass(frozen=True)
class Reader:
    study: Study
    config: Config
    log: Log
    taken: Taken

    def run(self) -> None:
        """Rows go first, as the labels may be theirs."""
        records = self.study.workspace.snapshot().history.read("intake").itertuples()
        seen = {record.file: Stamp(record.size, record.modified_ns) for record in records}
        aside.bring_back_changed(self.config.inbox)
        self._take_folder(ROWS, seen)
        self._retry_early_labels(seen)
        for kind in (LABELS, ""):
            self._take_folder(kind, seen)

    def _take_folder(self, kind: str, seen: dict[str, Stamp]) -> None:
        """No file overtakes an older one that is settling, as the later label must win."""
        (arrivals, others), read, held = look_in(self.config.inbox, kind), [], False
        minutes = self.config.intake.settle_minutes
        for name in others:
            reason = "it is a broken link, or cannot be looked into" if kind else _STRAY
            self.log("file_ignored", "warning", file=name, reason=reason)
        for arrival in (a for a in arrivals if seen.get(_key(a)) != a.stamp):
            unfinished = arrival.is_unfinished()
            held = held or not (unfinished or arrival.has_settled(minutes))
            if unfinished or held:
                self._wait(arrival)
            elif self._take(kind, arrival):
                read.append(arrival)
        self._remember(read)

    def _retry_early_labels(self, seen: dict[str, Stamp]) -> None:
        early, work = aside.too_early(self.config.inbox), self.study.workspace
        for index, (path, arrival) in enumerate(early):
            before = work.snapshot().number
            try:
                facts = self._labels(path, aside.delay_of(path))
            except Exception as error:
                if path.exists() and not _is_the_files_fault(error):
                    raise
                continue
            for newer, _ in early[index + 1 :]:
                aside.note_older(newer, range(before + 1, work.snapshot().number + 1))
            # Before it moves: read as a new file, it would undo the labels given since.
            self._remember([arrival])
            seen[_key(arrival)] = arrival.stamp
            aside.bring_back(path, arrival.path)
            self._note_read(arrival, facts)

    def _take(self, kind: str, arrival: Arrival) -> bool:
        try:
            facts = self._read(kind, arrival.path)
        except Exception as error:
            if not _is_the_files_fault(error):
                raise
            if stamp_of(arrival.path) != arrival.stamp:
                self._wait(arrival)
            else:
                self._refuse(arrival, error, kind == LABELS and isinstance(error, UnknownIdError))
            return False
        self._note_read(arrival, facts)
        return True

    def _read(self, kind: str, path: Path) -> dict[str, Any]:
        if not kind:
            raise DalError(_STRAY)
        if not os.access(path, os.R_OK):
            raise DalError(f"cannot read {path}: permission denied")
        if kind == LABELS:
            return self._labels(path, None)
        with suppress(NoRowsError):  # a quiet day's export
            added = self.study.append(path, invalid=self.config.intake.invalid)
            return vars(added) | {"new": len(added.new)}
        return {"new": 0}

    def _labels(self, path: Path, delay: Delay | None) -> dict[str, Any]:
        intake = self.config.intake
        columns = {"id_column": intake.id_column, "label_column": intake.label_column}
        done = import_labels(self.study.workspace, path, columns, delay=delay)
        counts = {what: len(ids) for what, ids in vars(done).items()}
        return counts | {"new_classes": done.new_classes}

    def _refuse(self, arrival: Arrival, error: Exception, is_early: bool) -> None:
        reason = str(error) if isinstance(error, DalError) else repr(error)
        early_at = self.study.workspace.snapshot().number if is_early else None
        try:
            place = aside.set_aside(self.config.inbox, arrival, reason, early_at)
        except OSError as fault:  # such as too long a name; the next run refuses it again
            place, reason = arrival.path, f"{reason}; it cannot be moved: {fault.strerror}"
        if place:
            self.taken.set_aside.append(place)
            self.log("file_set_aside", "error", file=arrival.name, reason=reason, moved_to=place)

    def _wait(self, arrival: Arrival) -> None:
        self.taken.waiting.append(arrival)
        self.log("file_waits", file=arrival.name)

    def _note_read(self, arrival: Arrival, facts: dict[str, Any]) -> None:
        self.taken.read.append(arrival)
        self.log("file_read", file=arrival.name, **facts)

    def _remember(self, read: list[Arrival]) -> None:
        """With the stamp from before the reading, so a file that grew meanwhile is read again."""
        columns = {
            "file": [_key(arrival) for arrival in read],
            "size": [arrival.stamp.size for arrival in read],
            "modified_ns": [arrival.stamp.modified_ns for arrival in read],
        }
        while read and not self.study.workspace.snapshot().commit("nightly", {"intake": columns}):
            pass


def _key(arrival: Arrival) -> str:
    return ascii(arrival.name)  # a name need not be valid UTF-8


def _is_the_files_fault(error: Exception) -> bool:
    return not isinstance(error, MemoryError) and codes.code_of(error) == codes.FAILED
