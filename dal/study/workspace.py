"""What every call on a study needs: its latest state, its pipeline, and a safe way to write out."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any, TypedDict

import pandas as pd

from dal.blocks import current_client
from dal.blocks.cluster import check_workers_see, connected
from dal.errors import check_keywords
from dal.formats import write_table
from dal.formats.paths import PathLike
from dal.formats.studio_tasks import write_tasks
from dal.store import Folder
from dal.store.locks import in_use
from dal.study.outputs import check_out
from dal.study.segments import RECORD, Segments
from dal.study.snapshot import CACHE, Snapshot

if TYPE_CHECKING:
    from dal.pipeline import Pipeline


class Cluster(TypedDict, total=False):
    """Where to compute. With none of these: on the current Dask client, or else on threads."""

    scheduler: str | None
    scheduler_file: PathLike | None
    workers: int | None
    memory_limit: str | int | None


def connection(cluster: Cluster) -> AbstractContextManager[Any]:
    """`cluster` has all the keywords that a method of a study did not name, so also its typos."""
    check_keywords(cluster, Cluster.__annotations__)
    return connected(**cluster)


class Workspace:
    """Keeps the ids and the pipeline from call to call, while the segments stay the same."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self._segments: Segments | None = None
        self._pipeline: tuple[object, Pipeline] | None = None

    def snapshot(self) -> Snapshot:
        return Snapshot.latest(self.folder)

    def latest(self) -> tuple[Snapshot, Segments]:
        now = self.snapshot()
        if self._segments is None or self._segments.key != Segments.key_of(now):
            self._segments = Segments(now)
        return now, self._segments

    def pipeline(self, segments: Segments) -> "Pipeline":
        from dal.pipeline import Pipeline, Scaling

        # A pipeline holds blocks where they were computed, and they go with that client.
        key = segments.key, current_client()
        if self._pipeline is None or self._pipeline[0] != key:
            scaling, cache = Scaling.from_arrays(segments.scaling()), self.folder / CACHE
            rows, task = segments.rows(), self.snapshot().manifest["task"]
            pipeline = Pipeline(rows, scaling, cache, segments.key, segments.earlier(), task)
            self._pipeline = key, pipeline
        return self._pipeline[1]

    @contextmanager
    def computing(self, segments: Segments, cluster: Cluster) -> Iterator[None]:
        with connection(cluster):
            check_workers_see((segments.folders[-1] / RECORD).exists, f"the study {self.folder}")
            with in_use(self.folder / CACHE):
                yield

    def check_out(self, out: PathLike | None, *inputs: Any, format: str | None = None) -> None:
        now, segments = self.latest()
        check_out(out, format, inputs, now, segments.ids)

    def deliver(
        self, table: pd.DataFrame, out: PathLike | None, format: str | None = None
    ) -> pd.DataFrame:
        self.check_out(out, format=format)  # somebody may have saved labels there in the meantime
        if out is not None:
            (write_tasks if format else write_table)(table, out, self.snapshot().menu)
        return table
