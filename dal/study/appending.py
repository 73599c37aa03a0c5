"""Adds rows to a study as a new segment, in one commit with the labels that they came with."""

import sys
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from uuid import uuid4

import numpy as np
import pyarrow as pa

from dal import progress
from dal.blocks import in_this_process
from dal.formats import Pool
from dal.limits import check_limit
from dal.store import Folder, StoreError
from dal.store.manifests import check_commits
from dal.study.arrivals import arriving, name_of
from dal.study.garbage import collect
from dal.study.imports import own_labels
from dal.study.outputs import describe_source
from dal.study.overlap import Overlap, rows_at
from dal.study.segments import Segments, write_segment
from dal.study.snapshot import SEGMENTS, Records, Snapshot
from dal.study.workspace import Cluster, Workspace


@dataclass(frozen=True)
class Appended:
    """The ids of the `new` rows; and counts of the rows `known` already, `left_out`, `labelled`."""

    new: list[Any]
    known: int
    left_out: int
    labelled: int


def append(
    work: Workspace, source: Any, metadata: Any, invalid: str | None, cluster: Cluster
) -> Appended:
    segments, done = work.latest()[1], None
    check_commits(work.folder)
    with (
        work.computing(segments, cluster),
        arriving(source, segments, metadata, invalid) as pool,
        in_this_process() if pool.local and pool.kind == "dense" else nullcontext(),
    ):
        while done is None:
            segment = work.folder / SEGMENTS / uuid4().hex
            try:
                done = _attempt(work, segment, pool, (source, metadata))
            finally:
                if not _may_yet_commit(sys.exception(), work.folder):
                    _remove_unless_committed(work, segment)
    if done.new:
        with suppress(OSError):  # the rows are in, so a failure here must not say otherwise
            collect(work.folder)
    return done


def _attempt(
    work: Workspace, segment: Folder, pool: Pool, sources: tuple[Any, Any]
) -> Appended | None:
    """None if another append came first, as that may have brought the same rows."""
    from dal.pipeline.prepare import Scaling, prepare_more

    now, segments = work.latest()
    as_stored = partial(
        prepare_more, Scaling.from_arrays(segments.scaling()), segments.featuriser()
    )
    with progress.stage("Looking for known rows"):
        positions = Overlap(pool, name_of(sources[0]), segments, as_stored).positions()
    places, entries = np.flatnonzero(positions < 0), {}
    positions[places] = added = now.n_rows + np.arange(len(places))
    if len(places):
        check_limit("rows", now.n_rows + len(places))
        fresh = _fresh(pool, places, segments)
        with progress.stage("Storing the rows"):
            write_segment(segment, fresh, as_stored(fresh), {})
        entries = _entries(now, segment, fresh, sources)
    while Segments.key_of(now) == segments.key:
        records = _labels(pool, positions, now)
        if not (records or entries) or now.commit("append", records, **entries):
            new = work.latest()[1].list_ids(added)
            labelled = len(records["labels"]["position"]) if records else 0
            return Appended(new, len(positions) - len(new), len(pool.left_out), labelled)
        now = work.snapshot()
    return None


def _fresh(pool: Pool, places: np.ndarray, segments: Segments) -> Pool:
    """The new rows under the ids that they will have, and the bad rows that are not yet listed."""
    fresh = rows_at(pool, places)
    if not segments.reading["own_ids"]:
        start = pool.ids[places[0] - 1].as_py() + 1 if pool.ids and places[0] else 0
        fresh = _numbered(fresh, start, segments)
    segments.check_joinable(fresh)
    earlier = segments.left_out().astype(object)
    earlier = set(earlier.where(earlier.notna(), None).itertuples(index=False, name=None))
    return replace(fresh, left_out=[bad for bad in fresh.left_out if bad not in earlier])


def _numbered(fresh: Pool, start: int, segments: Segments) -> Pool:
    """The source's row `start` gets the number after the study's last. Bad rows leave gaps."""
    shift = segments.list_ids([segments.n_rows - 1])[0] + 1 - start
    ids = np.asarray(fresh.ids) + shift
    left_out = [
        bad if bad.row is None else bad._replace(id=str(bad.row + shift))
        for bad in fresh.left_out
        if bad.row is None or bad.row >= start
    ]
    are_positions = ids[-1] == segments.n_rows + len(ids) - 1
    return replace(fresh, ids=None if are_positions else pa.array(ids), left_out=left_out)


def _entries(now: Snapshot, segment: Folder, fresh: Pool, sources: Any) -> dict[str, Any]:
    described = list(filter(None, map(describe_source, sources)))
    entry = {"name": segment.name, "rows": int(fresh.rows.n_rows), "sources": described}
    facts = now.manifest["pool"]
    return {
        "segments": [*now.manifest["segments"], entry],
        "pool": facts | {"left_out": facts["left_out"] + len(fresh.left_out)},
    }


def _labels(pool: Pool, positions: np.ndarray, now: Snapshot) -> Records:
    """Known rows may have gained a label too. One that was since corrected stays corrected."""
    events = own_labels(pool, positions, now.history, now.manifest["classes"])
    return {"labels": events} if events else {}


def _may_yet_commit(error: BaseException | None, study: Folder) -> bool:
    """A put that was given up can still arrive."""
    return not study.is_local and isinstance(error, StoreError | KeyboardInterrupt)


def _remove_unless_committed(work: Workspace, segment: Folder) -> None:
    """Asks the study, as a commit that raised may have been published all the same."""
    if all(entry["name"] != segment.name for entry in work.snapshot().manifest["segments"]):
        segment.remove()
