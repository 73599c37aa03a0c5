"""Numbered manifests. The latest is the state, and publishing the next one is the commit."""

import re
import time
from contextlib import suppress
from itertools import pairwise
from typing import Any

from dal.errors import DamagedError
from dal.store.folder import Folder
from dal.store.s3 import StoreError

MANIFESTS = "manifests"
# Without a second copy, losing the latest manifest would look like a study one change younger.
COPIES = "manifest-copies"
# Commands that only read the logs take no lock, and some file systems ignore locks. So outside the
# cache, nothing goes until it has been of no use for this long.
GRACE_SECONDS = 24 * 3600
# This many manifests stay whatever the clock says, and every so many commits the others go.
KEPT = 16


def numbers(manifests: Folder) -> list[int]:
    return sorted(int(name[:-5]) for name in manifests.names() if re.fullmatch(r"\d+\.json", name))


def latest_number(folder: Folder) -> int | None:
    copies, originals = folder.files.each(numbers, [folder / COPIES, folder / MANIFESTS])
    return max(copies + originals, default=None)


def read_manifest(folder: Folder, number: int) -> Any:
    name = file_name(number)
    try:
        return (folder / MANIFESTS).require(name)
    except DamagedError as error:
        cause = error.cause
    if (copy := folder / COPIES / name).exists():
        cause += f"; there is a copy at {copy.path}"
    raise DamagedError((folder / MANIFESTS / name).path, cause)


def check_commits(folder: Folder) -> None:
    """Refuse a store on which two writers could both take one number."""
    folder.files.check_create((folder / MANIFESTS).path)


def publish_manifest(folder: Folder, number: int, manifest: Any) -> bool:
    """Commit. False, and no change, if another writer has taken this number."""
    # The name may be free again, if its manifest was removed while this writer slept.
    started = time.time()
    if any(taken >= number for taken in numbers(folder / MANIFESTS)):
        return False
    if not (folder / MANIFESTS).publish(file_name(number), manifest):
        return False
    if time.time() - started > GRACE_SECONDS / 2:
        raise StoreError("this command stood still for hours and may not be recorded; run it again")
    with suppress(OSError):  # the change is made, so a full disk here must not say otherwise
        (folder / COPIES).publish(file_name(number), manifest)
        if number % KEPT == 0:
            folder.files.each(_prune, [folder / COPIES, folder / MANIFESTS])
    return True


def file_name(number: int) -> str:
    return f"{number:08d}.json"


def _prune(manifests: Folder) -> None:
    horizon, names = time.time() - GRACE_SECONDS, map(file_name, numbers(manifests)[: 1 - KEPT])
    for name, successor in pairwise(names):
        if not (manifests / successor).changed_before(horizon):
            break
        (manifests / name).remove()
