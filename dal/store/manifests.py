"""Numbered manifests. The latest is the state, and publishing the next one is the commit."""

import re
from contextlib import suppress
from typing import Any

from dal.errors import DamagedError
from dal.store.folder import Folder

MANIFESTS = "manifests"
# Without a second copy, losing the latest manifest would look like a study one change younger.
COPIES = "manifest-copies"


def latest_number(folder: Folder) -> int | None:
    names = [*(folder / COPIES).names(), *(folder / MANIFESTS).names()]
    return max((int(name[:-5]) for name in names if re.fullmatch(r"\d+\.json", name)), default=None)


def read_manifest(folder: Folder, number: int) -> Any:
    name = file_name(number)
    try:
        return (folder / MANIFESTS).require(name)
    except DamagedError as error:
        cause = error.cause
    if (copy := folder / COPIES / name).exists():
        cause += f"; there is a copy at {copy.path}"
    raise DamagedError((folder / MANIFESTS / name).path, cause)


def publish_manifest(folder: Folder, number: int, manifest: Any) -> bool:
    """Commit. False, and no change, if another writer has taken this number."""
    if not (folder / MANIFESTS).publish(file_name(number), manifest):
        return False
    with suppress(OSError):  # the change is made, so a full disk here must not say otherwise
        (folder / COPIES).publish(file_name(number), manifest)
    return True


def file_name(number: int) -> str:
    return f"{number:08d}.json"
