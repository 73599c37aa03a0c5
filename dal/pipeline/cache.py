"""Derived arrays on disk, keyed by everything that they were made from."""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np

import dal
from dal.blocks import Blocks, HeldMail, Mail
from dal.errors import DamagedError
from dal.graph import Arrays, Shelf, shelf
from dal.store import Folder, read_arrays, read_blocks, write_arrays, write_blocks
from dal.store.parcels import StoredMail

RECORD, MAIL = "record.json", "mail"
# What the graph of a grown pool is extended from.
EXTENDED = ("layout", "features", "borders", "neighbours")


class Cache(Shelf):
    """An entry is a folder of attempts, and a record that names the first of them to finish.

    `outer` has the keys of the shelves that this one lies within, from the pool's inwards.
    """

    def __init__(self, folder: Folder, key: str, outer: tuple[str, ...] = ()) -> None:
        self.folder, self.key, self._keys = folder, key, (*outer, key)

    def within(self, *inputs: str | np.ndarray) -> "Cache":
        digest = hashlib.sha256(self.key.encode())
        for given in inputs:
            content = given.encode() if isinstance(given, str) else given.tobytes()
            digest.update(hashlib.sha256(content).digest())
        return Cache(self.folder, digest.hexdigest(), self._keys)

    def has(self, name: str) -> bool:
        return (self._place(name) / RECORD).exists()

    def blocks(self, name: str, build: shelf.Build, keep: bool = False) -> Blocks:
        kept: list[Blocks] = []

        def write(attempt: Folder) -> list[Any]:
            with build(partial(_post, attempt / MAIL)) as blocks:
                # A lost worker's share of them could not be redone once stored mail is gone.
                if keep and not (attempt / MAIL).names():
                    kept.append(blocks := blocks.persist())
                record = write_blocks(attempt, blocks, pickable=True)
            (attempt / MAIL).remove()
            return record

        stored = read_blocks(*self._entry(name, write))
        return kept[0] if kept else stored

    def arrays(self, name: str, build: Callable[[], Arrays]) -> Arrays:
        return read_arrays(*self._entry(name, lambda attempt: write_arrays(attempt, build())))

    def discard(self, damage: DamagedError) -> bool:
        """Drop the entry that holds a damaged file. False if the file is not a derived one."""
        inside = damage.path.removeprefix(f"{self.folder.path}/")
        if inside != damage.path:
            (self.folder / inside.split("/")[0] / RECORD).remove()
        return inside != damage.path

    def _place(self, name: str) -> Folder:
        return self.folder / f"{name}-{self.within(name, _code_digest()).key[:20]}"

    def _entry(self, name: str, write: Callable[[Folder], Any]) -> tuple[Folder, Any]:
        entry = self._place(name)
        if not (entry / RECORD).exists():
            attempt, published = uuid4().hex, False
            try:
                record = {"attempt": attempt, "contents": write(entry / attempt)}
                origin = {"keys": self._keys, "code": _code_digest()}
                published = entry.publish(RECORD, record | origin)
            finally:
                if not published:
                    (entry / attempt).remove()
        record = entry.read(RECORD)
        return entry / record["attempt"], record["contents"]


def _post(folder: Folder, outboxes: Blocks, floats: int) -> Mail:
    if floats <= shelf.HELD_FLOATS:
        return HeldMail(outboxes, floats)
    return StoredMail(folder / uuid4().hex, outboxes)


def entries(folder: Folder) -> list[Folder]:
    return [folder / name for name in folder.names() if re.fullmatch(r".+-[0-9a-f]{20}", name)]


def sweep(folder: Folder, pool_keys: list[str]) -> int:
    """Remove what no later round needs, while no command runs. Gives the number of entries gone.

    `pool_keys` are those that the pool has had, oldest first.
    """
    found, records = entries(folder), {}
    for entry in found:
        with suppress(FileNotFoundError, DamagedError):
            if (record := entry.read(RECORD)).get("code") == _code_digest():
                records[entry] = record
    needed = _needed({entry: record["keys"] for entry, record in records.items()}, pool_keys)
    for entry in found:
        if entry in needed:
            for attempt in set(entry.names()) - {RECORD, records[entry]["attempt"]}:
                (entry / attempt).remove()
        else:
            (entry / RECORD).remove()  # first, so that a kill leaves no half of an entry in use
            entry.remove()
    return len(found) - len(needed)


def _needed(keys: dict[Folder, list[str]], pool_keys: list[str]) -> set[Folder]:
    """The latest pool's arrays, its latest fit, and the latest graph of any pool."""
    searched = {keys[entry][0] for entry in keys if entry.name.startswith("neighbours")}
    base = next((key for key in reversed(pool_keys) if key in searched), None)
    current = {entry for entry in keys if keys[entry][0] == pool_keys[-1]}
    fits = {entry for entry in current if len(keys[entry]) > 2}  # within the pool and its layout
    newest = max(fits, key=lambda entry: (entry / RECORD).modified(), default=None)
    outdated = {entry for entry in fits if newest and keys[entry][2] != keys[newest][2]}
    graph = {entry for entry in keys if keys[entry][0] == base and entry.name.startswith(EXTENDED)}
    return (current - outdated) | graph


@cache
def _code_digest() -> str:
    """The code is an input too: no version may read what another one derived differently."""
    root, digest = Path(dal.__file__).parent, hashlib.sha256()
    for package in ("blocks", "solvers", "graph", "kernels", "learn", "openset", "pipeline"):
        for path in sorted((root / package).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()
