"""The files of an inbox, and which of them are whole. None is ever deleted."""

import os
import time
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from dal.formats.paths import DELIMITED

ROWS, LABELS, ASIDE = "rows", "labels", "set-aside"
_UNFINISHED = (".part", ".partial", ".filepart", ".crdownload", ".tmp")
# Hidden files, the lock files of office programs, and what Windows and file systems leave about.
_IGNORED = (".", "~$", "Thumbs.db", "desktop.ini", "lost+found")
# A table that stops within its last cell reads as a whole one, so it waits this many times longer.
OPEN_LINE_PATIENCE = 12


class Stamp(NamedTuple):
    size: int
    modified_ns: int


def stamp_of(path: Path) -> Stamp | None:
    """A folder, such as a zarr array, counts with all inside it. None if a part is out of reach."""
    try:
        facts = [item.stat() for item in (path, *path.rglob("*"))]
    except OSError:
        return None
    return Stamp(sum(fact.st_size for fact in facts), max(fact.st_mtime_ns for fact in facts))


@dataclass(frozen=True)
class Arrival:
    path: Path
    # Its path within the inbox.
    name: str
    stamp: Stamp

    def is_unfinished(self) -> bool:
        return any(p.suffix.lower() in _UNFINISHED for p in (self.path, *self.path.rglob("*")))

    def has_settled(self, minutes: float) -> bool:
        if not minutes:
            return True
        now, changed = time.time(), self.stamp.modified_ns / 1e9
        try:
            if changed > now:  # a sender's wrong clock; the file system's own says when it came
                changed = max(p.stat().st_ctime for p in (self.path, *self.path.rglob("*")))
            patience = OPEN_LINE_PATIENCE if self._ends_within_a_line() else 1
        except FileNotFoundError:
            return False
        return now - changed >= 60 * minutes * patience

    def _ends_within_a_line(self) -> bool:
        is_text = self.path.suffix.lower() in DELIMITED and self.path.is_file()
        if not (is_text and self.stamp.size and os.access(self.path, os.R_OK)):
            return False
        with self.path.open("rb") as file:
            file.seek(self.stamp.size - 1)
            return file.read(1) not in (b"\n", b"\r", b"\0")  # UTF-16 ends a break with a zero


def look_in(inbox: Path, kind: str) -> tuple[list[Arrival], list[str]]:
    """The arrivals in the folder `kind`, oldest first, and the names of what cannot be taken.

    For "", those are the stray files and the stray folders.
    """
    (inbox / kind).mkdir(exist_ok=True)
    found, others = [], []
    for path in (inbox / kind).iterdir():
        name = path.relative_to(inbox).as_posix()
        if path.name.startswith(_IGNORED) or name in (ROWS, LABELS, ASIDE):
            continue
        if (kind or path.is_file()) and (stamp := stamp_of(path)):
            found.append(Arrival(path, name, stamp))
        else:
            others.append(name)
    return sorted(found, key=lambda arrival: (arrival.stamp.modified_ns, arrival.name)), others
