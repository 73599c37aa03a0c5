"""A folder on a disk or in a bucket, and the one atomic step that every commit rests on."""

import json
import os
import re
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from dal.errors import DalError, DamagedError
from dal.store.bucket import Bucket, bucket_of
from dal.store.disk import Disk
from dal.store.s3 import checked_url


@dataclass(frozen=True)
class Folder:
    """Holds only an absolute path or a URL, so that it can travel to a worker."""

    path: str

    @classmethod
    def at(cls, location: str | os.PathLike[str], base: str | os.PathLike[str] = "") -> Self:
        text = os.fspath(location).removeprefix("file://")
        if text.lower().startswith("s3:/"):  # pathlib drops the second slash
            return cls(checked_url(text))
        if other := re.match(r"(\w+)://", text):
            raise DalError(f"a study must be a folder or an s3:// URL, and not {other[0]}")
        return cls(str(Path(base, Path(text).expanduser()).absolute()))

    def __str__(self) -> str:
        return self.path

    @property
    def is_local(self) -> bool:
        return not self.path.startswith("s3://")

    @property
    def files(self) -> Disk | Bucket:
        return Disk() if self.is_local else bucket_of(self.path)

    def __truediv__(self, name: str) -> "Folder":
        return Folder(f"{self.path}/{name}".rstrip("/"))

    @property
    def name(self) -> str:
        return self.path.rsplit("/", 1)[-1]

    def holds(self, file: Path) -> bool:
        return self.is_local and file.resolve().is_relative_to(Path(self.path).resolve())

    def modified(self) -> float:
        return self.files.modified(self.path)

    def changed_before(self, moment: float) -> bool:
        """False if it is gone."""
        try:
            return self.modified() < moment
        except FileNotFoundError:
            return False

    def exists(self) -> bool:
        return self.files.exists(self.path)

    def is_file(self) -> bool:
        return self.files.is_file(self.path)

    def names(self) -> list[str]:
        """What lies directly inside; nothing if the folder does not exist."""
        return sorted(self.files.names(self.path))

    def remove(self) -> None:
        """Delete this folder or file, as far as nobody else has yet or is still writing to it."""
        self.files.remove(self.path)

    def remove_if_empty(self) -> None:
        self.files.remove_if_empty(self.path)

    def make_durable(self) -> None:
        """Flush everything inside, and the entries that lead to it, to the disk."""
        self.files.flush(self.path)

    def get(self, name: str) -> bytes:
        return self.files.get((self / name).path)

    def put(self, name: str, data: bytes | memoryview) -> None:
        """Create or replace a file, which is not durable until `make_durable`."""
        self.files.put((self / name).path, data)

    def write(self, name: str, data: bytes) -> None:
        """Create a durable file, under a name that nobody else uses."""
        self.files.put_durably((self / name).path, data)

    def publish(self, name: str, record: Any) -> bool:
        """Create the record `name`, whole and durable. False if somebody else already has."""
        sealed = json.dumps({"crc32": _checksum(record), "record": record})
        return self.files.create((self / name).path, sealed.encode())

    def read(self, name: str) -> Any:
        """A published record. Raises FileNotFoundError if there is none."""
        data = self.get(name)
        try:
            sealed = json.loads(data)
            if sealed["crc32"] == _checksum(sealed["record"]):
                return sealed["record"]
        except (ValueError, KeyError, TypeError):
            pass
        raise DamagedError((self / name).path, "its checksum does not match")

    def require(self, name: str) -> Any:
        """A published record whose absence is damage."""
        try:
            return self.read(name)
        except FileNotFoundError:
            raise DamagedError((self / name).path, "the file is missing") from None


def _checksum(record: Any) -> int:
    return zlib.crc32(json.dumps(record).encode())
