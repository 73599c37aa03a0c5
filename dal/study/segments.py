"""The rows of a study: immutable segments, the first of which makes the study."""

import re
from contextlib import nullcontext
from typing import Any
from uuid import uuid4

import numpy as np
import pyarrow as pa

from dal import progress
from dal.blocks import Blocks, in_this_process
from dal.blocks.cluster import check_workers_see
from dal.errors import DalError
from dal.formats import Pool, open_pool
from dal.store import Folder, read_arrays, read_blocks, write_arrays, write_blocks
from dal.store.manifests import MANIFESTS, latest_number
from dal.store.tables import read_part, write_part
from dal.study.outputs import describe_source
from dal.study.snapshot import SEGMENTS, Snapshot

RECORD = "segment.json"


def check_vacant(folder: Folder) -> None:
    """A study may be made where there is nothing, or only what a killed attempt left."""
    if latest_number(folder) is not None:
        raise DalError(f"there is already a study at {folder.path}")
    if folder.files.isfile(folder.path):
        raise DalError(f"{folder.path} is a file; the study comes first, and then the pool")
    if set(folder.names()) - {SEGMENTS, MANIFESTS}:
        raise DalError(f"{folder.path} is not empty; a study needs a folder of its own")


def create(
    folder: Folder, source: Any, columns: Any, encoder: Any, metric: str, scale: str
) -> None:
    """Copy the pool into a first segment, and publish the manifest that makes it a study."""
    from dal.pipeline.featurise import featurised, scale_for

    segment, existed = folder / SEGMENTS / uuid4().hex, folder.exists()
    try:
        folder.files.makedirs(segment.path)
        check_workers_see(segment.path, f"the study {folder.path}")
        with open_pool(source, **columns) as given, featurised(given, encoder) as (pool, _):
            entries = _write_first(segment, pool, source, metric, scale_for(given, pool, scale))
    except BaseException:
        _abandon(folder, segment, existed)
        if latest_number(folder) is not None:
            check_vacant(folder)  # a rival won, and cleared this attempt away
        raise
    attempts = [name for name in (folder / SEGMENTS).names() if re.fullmatch("[0-9a-f]{32}", name)]
    entries["pool"] |= {"id_column": columns["id_column"], "scale": scale}
    if not Snapshot.before_first(folder).commit("init", {}, task="classify", **entries):
        segment.remove()
        check_vacant(folder)
    for name in set(attempts) - {entries["segments"][0]["name"]}:
        (folder / SEGMENTS / name).remove()


def _write_first(
    segment: Folder, pool: Pool, source: Any, metric: str, scale: str
) -> dict[str, Any]:
    from dal.pipeline import prepare

    with in_this_process() if pool.local else nullcontext():
        rows, scaling = prepare(pool, metric=metric, scale=scale)
        with progress.stage("Storing the rows"):
            record = {
                "blocks": write_blocks(segment / "blocks", rows),
                "ids": None
                if pool.ids is None
                else write_part(segment, pa.table({"id": pool.ids})),
                "scaling": write_arrays(segment / "scaling", scaling.as_arrays()),
                "column_names": pool.columns,
            }
            segment.publish(RECORD, record)
            segment.make_durable()
    name = segment.path.rsplit("/", 1)[-1]
    return {
        "pool": {
            "columns": int(pool.n_columns),
            "metric": scaling.metric,
            "standardised": bool(scaling.standardised),
        },
        "segments": [{"name": name, "rows": int(rows.n_rows), "source": describe_source(source)}],
    }


def _abandon(folder: Folder, segment: Folder, existed: bool) -> None:
    segment.remove()
    (folder / SEGMENTS).remove_if_empty()
    if not existed:
        folder.remove_if_empty()


class Segments:
    """The stored rows that a manifest names."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.key = self.key_of(snapshot)
        self.n_rows = snapshot.n_rows
        self.folders = [
            snapshot.folder / SEGMENTS / s["name"] for s in snapshot.manifest["segments"]
        ]
        self._records = [folder.require(RECORD) for folder in self.folders]
        self.ids = self._read_ids()
        self.column_names: list[str] | None = self._records[0]["column_names"]

    @staticmethod
    def key_of(snapshot: Snapshot) -> str:
        return "+".join(segment["name"] for segment in snapshot.manifest["segments"])

    def rows(self) -> Blocks:
        stored = zip(self.folders, self._records, strict=True)
        return Blocks.chain([read_blocks(f / "blocks", record["blocks"]) for f, record in stored])

    def scaling(self) -> dict[str, np.ndarray]:
        return read_arrays(self.folders[0] / "scaling", self._records[0]["scaling"])

    def ids_of(self, positions: np.ndarray) -> Any:
        """A column of ids, of the type that they were given in."""
        if self.ids is None:
            return positions
        return self.ids.take(positions).to_pandas().array

    def _read_ids(self) -> pa.Array | None:
        if self._records[0]["ids"] is None:
            return None
        stored = zip(self.folders, self._records, strict=True)
        tables = [read_part(folder, record["ids"]) for folder, record in stored]
        return pa.concat_tables(tables)["id"].combine_chunks()
