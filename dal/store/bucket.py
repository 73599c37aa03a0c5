"""Objects in an S3 bucket. A commit is a conditional put, which fails if its name is taken."""

import os
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from itertools import compress
from typing import Any
from uuid import uuid4

from dal.store import s3
from dal.store.disk import DRAFT
from dal.store.s3 import StoreError

REQUESTS_AT_ONCE = 8
# Ranges this close are fetched in one request.
JOINED_GAP_BYTES = 32 << 10


class Bucket:
    """Has the methods of `Disk`. A folder is the prefix of its objects."""

    def __init__(self, name: str) -> None:
        self._store, self._root, self._trusted = s3.connect(name), f"s3://{name}", False

    def get(self, path: str) -> bytes:
        return bytes(self._content(path))

    def get_into(self, path: str, out: memoryview) -> bytes:
        content = self._content(path)
        out[: len(content)] = content[: len(out)]
        return bytes(content[len(out) :])

    def get_ranges(self, path: str, ranges: list[tuple[int, int]]) -> list[bytes]:
        starts, ends = map(list, zip(*ranges, strict=True))
        get = partial(self._store.get_ranges, starts=starts, ends=ends, coalesce=JOINED_GAP_BYTES)
        try:
            return list(map(bytes, self._ask(path, get)))
        except StoreError:
            if self._ask(path, self._store.head)["size"] >= max(ends):
                raise
        return [b""] * len(ranges)  # the object is cut short, which the reader's checksum will say

    def put(self, path: str, *pieces: bytes | memoryview, mode: str = "overwrite") -> None:
        data = b"".join(pieces)
        self._ask(path, lambda key: self._store.put(key, data, mode=mode, use_multipart=False))

    put_durably = put

    def create(self, path: str, data: bytes) -> bool:
        """Only what is there afterwards says who won.

        A put whose answer was lost is sent again, and then refused on account of itself. One that
        meets a rival in flight is refused too (409), though the rival may yet fail.
        """
        for attempt in range(s3.RETRIES + 1):
            try:
                self.put(path, data, mode="create")
                return True
            except FileExistsError:
                with suppress(FileNotFoundError):
                    return self.get(path) == data
            except StoreError:
                with suppress(OSError):
                    return self.get(path) == data
                raise
            time.sleep(0.05 * 2**attempt)
        raise StoreError(f"{path}: the store keeps reporting a conflict; run this again")

    def check_create(self, folder: str) -> None:
        """Some stores ignore the condition, and would let two writers both win."""
        if self._trusted:
            return
        probe = f"{folder}/{DRAFT}{uuid4().hex}"
        self.put(probe, b"first")
        try:
            self.put(probe, b"second", mode="create")
        except FileExistsError:
            self._trusted = True
        finally:
            self._ask(probe, self._store.delete)
        if not self._trusted:
            raise StoreError(f"{self._root}: {s3.NO_CONDITIONAL_PUTS}")

    def flush(self, folder: str) -> None:
        """A put is durable once it is answered."""

    def exists(self, path: str) -> bool:
        return self.is_file(path) or self._has_objects(path)

    def is_file(self, path: str) -> bool:
        return self._head(path) is not None

    def modified(self, path: str) -> float:
        """Of a folder: when its latest object was."""
        found = [head] if (head := self._head(path)) else self._below(path)
        if not found:
            raise FileNotFoundError(path)
        return max(item["last_modified"] for item in found).timestamp()

    def times(self, folder: str) -> dict[str, float]:
        """When each object in the folder was written, by the store's clock."""
        return {_name(o["path"]): o["last_modified"].timestamp() for o in self._below(folder)}

    def names(self, folder: str) -> list[str]:
        found = self._ask(folder, lambda key: self._store.list_with_delimiter(key or None))
        # SeaweedFS goes on listing a folder for a while after its last object has gone.
        folders = found["common_prefixes"]
        filled = self.each(self._has_objects, [f"{self._root}/{key}" for key in folders])
        keys = {*compress(folders, filled), *(item["path"] for item in found["objects"])}
        # A console marks a folder that it makes by an object of that name.
        return [_name(key) for key in keys - {self._key(folder)}]

    def remove(self, path: str) -> None:
        keys = [item["path"] for item in self._below(path)] or [self._key(path)]
        with suppress(FileNotFoundError):
            self._ask(path, lambda _: self._store.delete(keys))

    def remove_if_empty(self, folder: str) -> None:
        """An empty folder does not exist."""

    def each(self, act: Callable[..., Any], *arguments: Iterable[Any]) -> list[Any]:
        with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
            return list(pool.map(act, *arguments))

    def _content(self, path: str) -> memoryview:
        return memoryview(self._ask(path, lambda key: self._store.get(key).bytes())).cast("B")

    def _head(self, path: str) -> Any:
        with suppress(FileNotFoundError):
            return self._ask(path, self._store.head) if self._key(path) else None

    def _has_objects(self, folder: str) -> bool:
        return self._ask(folder, lambda key: any(self._store.list(key or None, chunk_size=1)))

    def _below(self, folder: str) -> list[Any]:
        return self._ask(folder, lambda key: self._store.list(key or None).collect())

    def _ask(self, path: str, request: Callable[[str], Any]) -> Any:
        return s3.asking(path, lambda: request(self._key(path)))

    def _key(self, path: str) -> str:
        return path[len(self._root) + 1 :]


def bucket_of(url: str) -> Bucket:
    settings = tuple((name, os.environ[name]) for name in os.environ if name.startswith("AWS_"))
    return _bucket(url.split("/")[2], settings)


@cache
def _bucket(name: str, settings: object) -> Bucket:
    """Keeps its connections, until a notebook's user changes the keys."""
    return Bucket(name)


def _name(key: str) -> str:
    return key.rsplit("/", 1)[-1]
