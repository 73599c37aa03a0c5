"""Files on a disk. A commit is a hard link, which fails if its name is taken."""

import errno
import os
import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

DRAFT = ".draft-"


class Disk:
    """`Bucket` has the same methods."""

    def get(self, path: str) -> bytes:
        return Path(path).read_bytes()

    def get_into(self, path: str, out: memoryview) -> bytes:
        """Fill `out` from the start of the file, and give the rest of it."""
        with open(path, "rb") as file:
            file.readinto(out)
            return file.read()

    def get_ranges(self, path: str, ranges: list[tuple[int, int]]) -> list[bytes]:
        with open(path, "rb", buffering=0) as file:
            return [os.pread(file.fileno(), stop - start, start) for start, stop in ranges]

    def put(self, path: str, *pieces: bytes | memoryview) -> None:
        """Replace in one step: a worker that was given up for lost may write the same again."""
        draft = _draft_beside(path)
        try:
            with draft.open("wb") as file:
                file.writelines(pieces)
            draft.replace(path)
        except BaseException:
            draft.unlink(missing_ok=True)
            raise

    def put_durably(self, path: str, data: bytes) -> None:
        file = Path(path)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)
        _flush(file, *file.parents[:3])

    def create(self, path: str, data: bytes) -> bool:
        draft = _draft_beside(path)
        try:
            draft.write_bytes(data)
            _flush(draft)
            os.link(draft, path)
        except FileExistsError:
            return False
        finally:
            draft.unlink(missing_ok=True)
        _flush(*draft.parents[:2])
        return True

    def check_create(self, folder: str) -> None:
        """A disk without hard links fails loudly, so there is nothing to try."""

    def flush(self, folder: str) -> None:
        root = Path(folder)
        _flush(*root.rglob("*"), root, *root.parents[:2])

    def exists(self, path: str) -> bool:
        return os.path.exists(path)

    def is_file(self, path: str) -> bool:
        return os.path.isfile(path)

    def modified(self, path: str) -> float:
        return os.stat(path).st_mtime

    def names(self, folder: str) -> list[str]:
        try:
            return os.listdir(folder)
        except (FileNotFoundError, NotADirectoryError):
            return []

    def remove(self, path: str) -> None:
        try:
            (shutil.rmtree if os.path.isdir(path) else os.unlink)(path)
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ENOTDIR, errno.ENOTEMPTY):
                raise

    def remove_if_empty(self, folder: str) -> None:
        with suppress(OSError):
            os.rmdir(folder)

    def each(self, act: Callable[..., Any], *arguments: Iterable[Any]) -> list[Any]:
        return list(map(act, *arguments))


def _draft_beside(path: str) -> Path:
    folder = Path(path).parent
    folder.mkdir(parents=True, exist_ok=True)
    return folder / f"{DRAFT}{uuid4().hex}"


def _flush(*paths: Path) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
