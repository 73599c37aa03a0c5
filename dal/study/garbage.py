"""Removes old derived data, replaced parts of logs, and what killed commands left behind."""

import re
import time
from collections.abc import Iterator

from dal.store import Folder
from dal.store.disk import DRAFT
from dal.store.locks import if_unused
from dal.store.manifests import COPIES, GRACE_SECONDS, MANIFESTS, file_name, numbers
from dal.study.snapshot import CACHE, HISTORY, SEGMENTS, Snapshot, stored_segments


def collect(folder: Folder) -> int | None:
    """The number of things removed, or None if a running command put this off."""
    from dal.pipeline.cache import sweep

    with if_unused(folder / CACHE) as alone:
        if not alone:
            return None
        now, horizon = Snapshot.latest(folder), time.time() - GRACE_SECONDS
        pool_keys = [segment["name"] for segment in now.manifest["segments"]]
        old = [place for place in _unnamed(now, horizon) if place.changed_before(horizon)]
        for place in old:
            place.remove()
        return len(old) + sweep(folder / CACHE, pool_keys)


def _unnamed(now: Snapshot, horizon: float) -> Iterator[Folder]:
    """Only what has the shape of dal's own names."""
    folder, segments = now.folder, {segment["name"] for segment in now.manifest["segments"]}
    yield from (folder / SEGMENTS / name for name in set(stored_segments(folder)) - segments)
    for own in (MANIFESTS, COPIES):
        yield from (folder / own / n for n in (folder / own).names() if n.startswith(DRAFT))
    wanted = _parts_named_since(now, horizon)
    for log in (folder / HISTORY).names():
        for name in (folder / HISTORY / log).names():
            file = f"{HISTORY}/{log}/{name}"
            if re.fullmatch(r"[0-9a-f]{32}\.parquet", name) and file not in wanted:
                yield folder / file


def _parts_named_since(now: Snapshot, horizon: float) -> set[str]:
    files: set[str] = set()
    for number in reversed(numbers(now.folder / MANIFESTS)):
        try:
            manifest = (now.folder / MANIFESTS).read(file_name(number))
        except FileNotFoundError:  # a commit has just removed this old one
            continue
        files.update(part["file"] for parts in manifest["logs"].values() for part in parts)
        if (now.folder / MANIFESTS / file_name(number)).changed_before(horizon):
            break
    return files
