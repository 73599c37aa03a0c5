"""Reads every file of a study against its checksum, and lists all that fail."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from dal import progress
from dal.blocks import even_spans, in_parallel
from dal.blocks.cluster import check_workers_see
from dal.errors import DamagedError
from dal.store import Folder, Spec
from dal.store.chunks import check_metadata, read_array
from dal.store.locks import in_use
from dal.store.manifests import COPIES, MANIFESTS, file_name, numbers
from dal.store.tables import read_part
from dal.study.segments import RECORD
from dal.study.snapshot import CACHE, SEGMENTS, Snapshot
from dal.study.workspace import Cluster, connection

Check = Callable[[], Any]
# Most checks take less time than a cluster needs to schedule them.
PER_TASK = 16


@dataclass(frozen=True)
class Verified:
    """How many records, tables and arrays were `checked`, and for each bad one's path, the cause.

    `damaged` needs a backup. `derived` is damage in the cache, which is rebuilt when it is needed.
    """

    checked: int
    damaged: dict[str, str]
    derived: dict[str, str]


def verify(folder: Folder, cluster: Cluster) -> Verified:
    with in_use(folder / CACHE), connection(cluster), progress.stage("Verifying"):
        now = Snapshot.latest(folder)
        check_workers_see((folder / MANIFESTS).exists, f"the study {folder}")
        own, derived = [*_history(now), *_segments(now)], list(_cache(folder / CACHE))
        checks = own + derived
        runs = in_parallel(_faults, [checks[run] for run in even_spans(len(checks), PER_TASK)])
    faults = [fault for run in runs for fault in run]
    found = (dict(filter(None, part)) for part in (faults[: len(own)], faults[len(own) :]))
    return Verified(len(faults), *found)


def _faults(checks: list[Check]) -> list[tuple[str, str] | None]:
    return list(map(_fault, checks))


def _fault(check: Check) -> tuple[str, str] | None:
    try:
        check()
    except DamagedError as damage:
        return damage.path, damage.cause
    return None


def _history(now: Snapshot) -> Iterator[Check]:
    for manifests in (now.folder / MANIFESTS, now.folder / COPIES):
        yield from (partial(_manifest, manifests, number) for number in numbers(manifests))
    for parts in now.manifest["logs"].values():
        yield from (partial(read_part, now.folder, part) for part in parts)


def _manifest(manifests: Folder, number: int) -> None:
    with suppress(FileNotFoundError):  # a commit has just removed this old one
        manifests.read(file_name(number))


def _segments(now: Snapshot) -> Iterator[Check]:
    for entry in now.manifest["segments"]:
        segment = now.folder / SEGMENTS / entry["name"]
        yield (read := partial(segment.require, RECORD))
        if not _fault(read):
            record = read()
            tables = filter(None, [record["ids"], *record["kept"], *record["left_out"]])
            yield from (partial(read_part, segment, part) for part in tables)
            yield from _blocks(segment / "blocks", record["blocks"])
            for name in ("scaling", "featuriser"):
                yield from _arrays(segment / name, record.get(name) or {})


def _cache(folder: Folder) -> Iterator[Check]:
    from dal.pipeline import cache

    for entry in filter(lambda entry: (entry / cache.RECORD).exists(), cache.entries(folder)):
        yield (read := partial(entry.require, cache.RECORD))
        if not _fault(read):
            record = read()
            attempt, contents = entry / record["attempt"], record["contents"]
            if isinstance(contents, dict):
                yield from _arrays(attempt, contents)
            else:
                yield from _blocks(attempt, contents)


def _blocks(folder: Folder, record: list[dict[str, Any]]) -> Iterator[Check]:
    for index, block in enumerate(record):
        yield from _arrays(folder / str(index), block["arrays"])


def _arrays(folder: Folder, spec: Spec) -> Iterator[Check]:
    for name, form in spec.items():
        yield from (partial(check, folder / name, form) for check in (check_metadata, read_array))
