"""The files of an inbox: which are whole, and where the bad ones go. None is ever deleted."""

import itertools
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

ROWS, LABELS, ASIDE = "rows", "labels", "set-aside"
REASON = ".reason.txt"
_UNFINISHED = (".part", ".partial", ".filepart", ".crdownload", ".tmp")
# Hidden files, and the lock files of office programs.
_IGNORED = (".", "~$")


class Stamp(NamedTuple):
    size: int
    modified_ns: int


def stamp_of(path: Path) -> Stamp | None:
    """A folder, such as a zarr array, counts with all inside it. None if it is being moved."""
    try:
        facts = [item.stat() for item in (path, *path.rglob("*"))]
    except FileNotFoundError:
        return None
    return Stamp(sum(fact.st_size for fact in facts), max(fact.st_mtime_ns for fact in facts))


@dataclass(frozen=True)
class Arrival:
    path: Path
    # Its path within the inbox.
    name: str
    stamp: Stamp

    def has_settled(self, minutes: float) -> bool:
        if any(p.suffix.lower() in _UNFINISHED for p in (self.path, *self.path.rglob("*"))):
            return False
        return not minutes or time.time() - self.stamp.modified_ns / 1e9 >= 60 * minutes


@dataclass(frozen=True)
class Inbox:
    root: Path

    def arrivals(self, kind: str) -> list[Arrival]:
        """Those in the folder `kind`, oldest first; for "", the stray files beside the folders."""
        (self.root / kind).mkdir(exist_ok=True)
        paths = (p for p in (self.root / kind).iterdir() if not p.name.startswith(_IGNORED))
        found = [
            Arrival(path, path.relative_to(self.root).as_posix(), stamp)
            for path in paths
            if (kind or path.is_file()) and (stamp := stamp_of(path))
        ]
        return sorted(found, key=lambda arrival: (arrival.stamp.modified_ns, arrival.name))

    def set_aside(self, arrival: Arrival, reason: str) -> Path | None:
        """Its new place, or None if another run has moved it."""
        first = self.root / ASIDE / arrival.name
        others = (first.with_stem(f"{first.stem}-{number}") for number in itertools.count(2))
        target = next(path for path in itertools.chain([first], others) if not path.exists())
        target.parent.mkdir(parents=True, exist_ok=True)
        note = target.with_name(target.name + REASON)
        note.write_text(f"{reason}\n{arrival.stamp}\n", "utf-8", "backslashreplace")
        try:
            return arrival.path.rename(target)
        except FileNotFoundError:
            if not target.exists():
                note.unlink(missing_ok=True)
            return None

    def aside(self) -> list[Path]:
        notes = (self.root / ASIDE).rglob(f"*{REASON}")
        return [path for note in notes if (path := Path(str(note)[: -len(REASON)])).exists()]

    def bring_back_changed(self) -> None:
        """A stalled copy goes on writing where its file now is, and a person may mend it there."""
        for path in self.aside():
            note = path.with_name(path.name + REASON)
            home = self.root / path.relative_to(self.root / ASIDE)
            with suppress(FileNotFoundError):  # another run came first
                if str(stamp_of(path)).encode() not in note.read_bytes() and not home.exists():
                    path.rename(home)
                    note.unlink()
