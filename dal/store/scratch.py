"""Temporary folders. That of a killed command is removed by the next command that makes one."""

import os
import socket
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

from dal.store.folder import Folder
from dal.store.locks import if_unused, in_use

# A younger folder may not be locked yet.
SETTLE_SECONDS = 60


@contextmanager
def scratch_folder() -> Iterator[Path]:
    # Hosts that share TMPDIR may not see each other's locks.
    prefix = f"dal-scratch-{zlib.crc32(socket.gethostname().encode()):08x}-"
    for path in Path(gettempdir()).glob(f"{prefix}*"):
        with suppress(OSError):
            _remove_if_abandoned(path)
    with TemporaryDirectory(prefix=prefix) as root, in_use(Folder(root)):
        Path(root, "files").mkdir()
        yield Path(root, "files")


def _remove_if_abandoned(path: Path) -> None:
    facts, folder = path.lstat(), Folder(str(path))
    if facts.st_uid == os.getuid() and facts.st_mtime < time.time() - SETTLE_SECONDS:
        with if_unused(folder) as unused:
            if unused:
                folder.remove()
