"""Where an inbox's bad files go, each beside a note, and how they come back."""

import itertools
import os
import re
from contextlib import suppress
from pathlib import Path

from dal.nightly.inbox import ASIDE, Arrival, Stamp, stamp_of
from dal.study.sifting import Delay

REASON = ".reason.txt"
_TOO_EARLY = "Each run tries it again, as its rows may yet come. First tried after commit"
_OLDER = "An older file came in with commit"


def set_aside(inbox: Path, arrival: Arrival, reason: str, early_at: int | None) -> Path | None:
    """Its new place, or None if another run has moved it.

    `early_at` is the study's commit, if the file has labels for rows that the study lacks.
    """
    target = free_name(inbox / ASIDE / arrival.name)
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        lines = [reason, _state(arrival.path, arrival.stamp)]
        lines += [] if early_at is None else [f"{_TOO_EARLY} {early_at}."]
        _note(target).write_text("\n".join([*lines, ""]), "utf-8", "backslashreplace")
        return arrival.path.rename(target)
    except OSError as error:
        if not target.exists():
            _note(target).unlink(missing_ok=True)
        if isinstance(error, FileNotFoundError):
            return None
        raise


def files(inbox: Path) -> list[Path]:
    notes = (inbox / ASIDE).rglob(f"*{REASON}")
    return [path for note in notes if (path := Path(str(note)[: -len(REASON)])).exists()]


def bring_back_changed(inbox: Path) -> None:
    """A stalled copy goes on writing where its file now is, and a person may mend it there."""
    for path in files(inbox):
        with suppress(FileNotFoundError):  # another run came first
            if _state(path, stamp_of(path)).encode() not in _note(path).read_bytes():
                bring_back(path, _home(inbox, path))


def too_early(inbox: Path) -> list[tuple[Path, Arrival]]:
    """Labels that came before their rows, oldest first: where they are, and what they would be."""
    found = []
    for path in files(inbox):
        with suppress(FileNotFoundError):
            if _commits(path, _TOO_EARLY) and (stamp := stamp_of(path)):
                home = _home(inbox, path)
                found.append((path, Arrival(home, home.relative_to(inbox).as_posix(), stamp)))
    return sorted(found, key=lambda early: (early[1].stamp.modified_ns, early[0]))


def delay_of(path: Path) -> Delay:
    return Delay(_commits(path, _TOO_EARLY)[0], _commits(path, _OLDER))


def note_older(path: Path, commits: range) -> None:
    with suppress(FileNotFoundError), _note(path).open("r+b") as note:
        note.seek(0, os.SEEK_END)
        note.writelines(f"{_OLDER} {commit}.\n".encode() for commit in commits)


def _commits(path: Path, words: str) -> list[int]:
    return list(map(int, re.findall(rf"(?m)^{words} (\d+)\.".encode(), _note(path).read_bytes())))


def bring_back(path: Path, home: Path) -> None:
    with suppress(FileNotFoundError):  # another run came first
        path.rename(free_name(home))
        _note(path).unlink()


def _home(inbox: Path, path: Path) -> Path:
    return free_name(inbox / path.relative_to(inbox / ASIDE))


def free_name(first: Path) -> Path:
    others = (first.with_stem(f"{first.stem}-{number}") for number in itertools.count(2))
    return next(path for path in itertools.chain([first], others) if not path.exists())


def _note(path: Path) -> Path:
    return path.with_name(path.name + REASON)


def _state(path: Path, stamp: Stamp | None) -> str:
    """With its rights, as giving those may be what mends it."""
    facts = path.stat()
    rights = f"mode {facts.st_mode:o}, owner {facts.st_uid}:{facts.st_gid}"
    return f"It is tried again if any of this changes: {stamp}, {rights}."
