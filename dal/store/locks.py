"""Keeps the collection of garbage apart from running commands. No commit depends on a lock."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from dal.store import leases
from dal.store.folder import Folder

LOCK = "lock"


def in_use(folder: Folder) -> AbstractContextManager[object]:
    """Any number may hold this. Where no lock can be had, the collector gets none either."""
    if folder.is_local:
        return _locked(folder, os.O_RDONLY, fcntl.LOCK_SH)
    return leases.in_use(folder)


def if_unused(folder: Folder) -> AbstractContextManager[bool]:
    """Whether nobody is using the folder. If so, newcomers wait until the block ends."""
    if folder.is_local:
        return _locked(folder, os.O_RDWR, fcntl.LOCK_EX | fcntl.LOCK_NB)
    return leases.if_unused(folder)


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
