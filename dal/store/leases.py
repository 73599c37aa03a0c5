"""A readers-writer lock for a store that has none: each holder keeps renewing a small object.

Everyone first writes a lease and then looks for the others', so of two who come at once, at least
one sees the other. Ages are by the store's clock alone.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from uuid import uuid4

from dal.store.bucket import bucket_of
from dal.store.folder import Folder

LEASES, USER, COLLECTOR = "leases", "user", "collector"
RENEWAL_SECONDS, LIFE_SECONDS, POLL_SECONDS = 20.0, 120.0, 0.25


@contextmanager
def in_use(folder: Folder) -> Iterator[None]:
    with ExitStack() as stack:
        with suppress(OSError):  # whoever may only read goes without
            lease = stack.enter_context(_held(folder / LEASES, USER))
            while any(name.startswith(COLLECTOR) for name in _others(folder / LEASES, lease)):
                time.sleep(POLL_SECONDS)
        yield


@contextmanager
def if_unused(folder: Folder) -> Iterator[bool]:
    with _held(folder / LEASES, COLLECTOR) as lease:
        yield not _others(folder / LEASES, lease)


@contextmanager
def _held(leases: Folder, role: str) -> Iterator[str]:
    name, ended = f"{role}-{uuid4().hex}", threading.Event()

    def renew() -> None:
        while not ended.wait(RENEWAL_SECONDS):
            with suppress(OSError):
                leases.put(name, b"")

    leases.put(name, b"")
    renewing = threading.Thread(target=renew, daemon=True)
    renewing.start()
    try:
        yield name
    finally:
        ended.set()
        renewing.join()
        with suppress(OSError):  # it runs out by itself
            (leases / name).remove()


def _others(leases: Folder, own: str) -> list[str]:
    """Those that are alive. The rest are removed."""
    times = bucket_of(leases.path).times(leases.path)
    horizon = times.pop(own, 0) - LIFE_SECONDS
    for name in (name for name, written in times.items() if written < horizon):
        (leases / name).remove()
    return [name for name, written in times.items() if written >= horizon]
