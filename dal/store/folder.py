"""A folder of the store, and the one atomic step that every commit rests on."""

import errno
import json
import os
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

import fsspec

from dal.errors import DalError, DamagedError


@dataclass(frozen=True)
class Folder:
    """Holds only an absolute path, so that it can travel to a worker."""

    path: str

    @classmethod
    def at(cls, location: str | os.PathLike[str]) -> Self:
        protocol, path = fsspec.core.split_protocol(os.fspath(location))
        if protocol not in (None, "file"):
            raise DalError(f"a study must be a folder on a disk; {protocol}:// is not supported")
        return cls(str(Path(path).expanduser().absolute()))

    @property
    def files(self) -> fsspec.AbstractFileSystem:
        return fsspec.filesystem("file")

    def __truediv__(self, name: str) -> "Folder":
        return Folder(f"{self.path}/{name}")

    @property
    def name(self) -> str:
        return self.path.rsplit("/", 1)[-1]

    def modified(self) -> float:
        return self.files.info(self.path)["mtime"]

    def changed_before(self, moment: float) -> bool:
        """False if it is gone."""
        try:
            return self.modified() < moment
        except FileNotFoundError:
            return False

    def exists(self) -> bool:
        return self.files.exists(self.path)

    def names(self) -> list[str]:
        """What lies directly inside; nothing if the folder does not exist."""
        try:
            return sorted(path.rsplit("/", 1)[-1] for path in self.files.ls(self.path))
        except (FileNotFoundError, NotADirectoryError):
            return []

    def remove(self) -> None:
        """Delete this folder or file, as far as nobody else has yet or is still writing to it."""
        try:
            self.files.rm(self.path, recursive=True)
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ENOTDIR, errno.ENOTEMPTY):
                raise

    def remove_if_empty(self) -> None:
        with suppress(OSError):
            self.files.rmdir(self.path)

    def make_durable(self) -> None:
        """Flush everything inside, and the entries that lead to it, to the disk."""
        root = Path(self.path)
        for path in [*root.rglob("*"), root, root.parent, root.parent.parent]:
            _flush(path)

    def write(self, name: str, data: bytes) -> None:
        """Create a durable file, under a name that nobody else uses."""
        folder = Path(self.path)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
        for path in (folder / name, folder, folder.parent, folder.parent.parent):
            _flush(path)

    def publish(self, name: str, record: Any) -> bool:
        """Create the record `name`, whole and durable. False if somebody else already has."""
        folder = Path(self.path)
        folder.mkdir(parents=True, exist_ok=True)
        draft = folder / f".draft-{uuid4().hex}"
        try:
            draft.write_text(json.dumps({"crc32": _checksum(record), "record": record}, indent=1))
            _flush(draft)
            os.link(draft, folder / name)
        except FileExistsError:
            return False
        finally:
            draft.unlink(missing_ok=True)
        _flush(folder)
        _flush(folder.parent)
        return True

    def read(self, name: str) -> Any:
        """A published record. Raises FileNotFoundError if there is none."""
        path = (self / name).path
        try:
            sealed = json.loads(self.files.cat_file(path))
            if sealed["crc32"] == _checksum(sealed["record"]):
                return sealed["record"]
        except (ValueError, KeyError, TypeError):
            pass
        raise DamagedError(path, "its checksum does not match")

    def require(self, name: str) -> Any:
        """A published record whose absence is damage."""
        try:
            return self.read(name)
        except FileNotFoundError:
            raise DamagedError((self / name).path, "the file is missing") from None


def _checksum(record: Any) -> int:
    return zlib.crc32(json.dumps(record).encode())


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
