"""Keeps the collection of garbage apart from running commands. No commit depends on a lock."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from dal.store.folder import Folder

LOCK = "lock"


@contextmanager
def in_use(folder: Folder) -> Iterator[None]:
    """Any number may hold this. Where no lock can be had, the collector gets none either."""
    with _locked(folder, os.O_RDONLY, fcntl.LOCK_SH):
        yield


@contextmanager
def if_unused(folder: Folder) -> Iterator[bool]:
    """Whether nobody is using the folder. If so, newcomers wait until the block ends."""
    with _locked(folder, os.O_RDWR, fcntl.LOCK_EX | fcntl.LOCK_NB) as held:
        yield held


@contextmanager
def _locked(folder: Folder, access: int, operation: int) -> Iterator[bool]:
    with ExitStack() as stack:
        try:
            os.makedirs(folder.path, exist_ok=True)
            descriptor = os.open((folder / LOCK).path, access | os.O_CREAT, 0o666)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, operation)
            held = True
        except OSError:
            held = False
        yield held
