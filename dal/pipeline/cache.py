"""Derived arrays on disk, keyed by everything that they were made from."""

import hashlib
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np

import dal
from dal.blocks import Blocks
from dal.errors import DamagedError
from dal.graph import Arrays, Shelf
from dal.store import Folder, read_arrays, read_blocks, write_arrays, write_blocks

RECORD = "record.json"


class Cache(Shelf):
    """An entry is a folder of attempts, and a record that names the first of them to finish."""

    def __init__(self, folder: Folder, key: str) -> None:
        self.folder, self.key = folder, key

    def within(self, *inputs: str | np.ndarray) -> "Cache":
        digest = hashlib.sha256(self.key.encode())
        for given in inputs:
            content = given.encode() if isinstance(given, str) else given.tobytes()
            digest.update(hashlib.sha256(content).digest())
        return Cache(self.folder, digest.hexdigest())

    def has(self, name: str) -> bool:
        return (self._place(name) / RECORD).exists()

    def blocks(self, name: str, build: Callable[[], Iterable[Blocks]]) -> Blocks:
        def write(attempt: Folder) -> list[Any]:
            return [write_blocks(attempt / str(i), wave) for i, wave in enumerate(build())]

        attempt, waves = self._entry(name, write)
        return Blocks.chain([read_blocks(attempt / str(i), wave) for i, wave in enumerate(waves)])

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
                published = entry.publish(RECORD, record)
            finally:
                if not published:
                    (entry / attempt).remove()
        record = entry.read(RECORD)
        return entry / record["attempt"], record["contents"]


@cache
def _code_digest() -> str:
    """The code is an input too: no version may read what another one derived differently."""
    root, digest = Path(dal.__file__).parent, hashlib.sha256()
    for package in ("solvers", "graph", "kernels", "learn", "openset", "pipeline"):
        for path in sorted((root / package).glob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()
