"""Makes a study: copies the pool into a first segment, and publishes the first manifest."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from uuid import uuid4

from dal import progress
from dal.blocks.cluster import check_workers_see
from dal.errors import DalError
from dal.formats import Pool, open_pool
from dal.formats.metadata import shown_names
from dal.formats.paths import is_path, resolved
from dal.store import Folder, write_arrays
from dal.store.manifests import MANIFESTS, check_commits, latest_number
from dal.store.tables import Part, write_part
from dal.study.arrivals import describe_reading
from dal.study.history import History
from dal.study.imports import own_labels
from dal.study.outputs import describe_source
from dal.study.segments import write_segment
from dal.study.snapshot import SEGMENTS, Snapshot, as_table, stored_segments
from dal.study.tasks import Task


@dataclass(frozen=True)
class Recipe:
    # The keywords of `open_pool`.
    reading: dict[str, Any]
    encoder: str | None
    metric: str
    scale: str
    classes: list[Any] | None
    task: Task


def check_vacant(folder: Folder) -> None:
    """A study may be made where there is nothing, or only what a killed attempt left."""
    if latest_number(folder) is not None:
        raise DalError(f"there is already a study at {folder.path}")
    if folder.is_file():
        raise DalError(f"{folder.path} is a file; the study comes first, and then the pool")
    if set(folder.names()) - {SEGMENTS, MANIFESTS}:
        raise DalError(f"{folder.path} is not empty; a study needs a folder of its own")


def create(folder: Folder, source: Any, recipe: Recipe) -> None:
    if (
        is_path(source)
        and folder.is_local
        and resolved(folder.path).is_relative_to(resolved(source))
    ):
        raise DalError(f"the study would lie inside its pool, {source}; give it a place outside")
    name = uuid4().hex
    segment, existed = folder / SEGMENTS / name, folder.exists()
    check_commits(folder)
    try:
        segment.put("begun", b"")
        check_workers_see((segment / "begun").exists, f"the study {folder}")
        (segment / "begun").remove()
        with open_pool(source, **recipe.reading) as pool:
            logs = _own_labels(folder, f"{SEGMENTS}/{name}/", pool, recipe)
            reading = describe_reading(pool, recipe.reading)
            facts = _write_first(segment, pool, recipe, reading)
    except BaseException:
        _abandon(folder, segment, existed)
        if latest_number(folder) is not None:
            check_vacant(folder)  # a rival won, and cleared this attempt away
        raise
    attempts = stored_segments(folder)
    sources = filter(None, map(describe_source, (source, recipe.reading["metadata"])))
    entry = {"name": name, "rows": int(pool.rows.n_rows), "sources": list(sources)}
    entries = {"pool": facts, "segments": [entry], "classes": recipe.classes}
    if not Snapshot.before_first(folder, logs, recipe.task.name).commit("init", {}, **entries):
        segment.remove()
        check_vacant(folder)
    for other in set(attempts) - {name}:
        (folder / SEGMENTS / other).remove()


def _own_labels(folder: Folder, within: str, pool: Pool, recipe: Recipe) -> dict[str, list[Part]]:
    """They are stored inside the segment, so that a killed attempt leaves nothing elsewhere."""
    empty = History(folder, {}, recipe.task)
    if not (events := own_labels(pool, range(pool.rows.n_rows), empty, recipe.classes)):
        return {}
    return {
        "labels": [write_part(folder, as_table("labels", events, 0, datetime.now(UTC)), within)]
    }


def _write_first(
    segment: Folder, given: Pool, recipe: Recipe, reading: dict[str, Any]
) -> dict[str, Any]:
    from dal.pipeline.featurise import featurised, scale_for
    from dal.pipeline.prepare import prepare

    with (
        featurised(given, recipe.encoder, recipe.scale) as (pool, featuriser),
        pool.at_source(),
    ):
        rows, scaling = prepare(pool, recipe.metric, scale_for(given, pool, recipe.scale))
        with progress.stage("Storing the rows"):
            fitted = {"scaling": scaling, "featuriser": featuriser}
            specs = {n: f and write_arrays(segment / n, f.as_arrays()) for n, f in fitted.items()}
            write_segment(segment, pool, rows, specs | {"reading": reading})
    return {
        "columns": int(pool.n_columns),
        "metric": scaling.metric,
        "scale": recipe.scale,
        "standardised": bool(scaling.standardised),
        "id_column": recipe.reading["id_column"],
        "text": given.columns[0] if given.columns and given.kind == "text" else None,
        "encoder": recipe.encoder,
        "kept": shown_names(list(pool.kept)),
        "left_out": len(pool.left_out),
    }


def _abandon(folder: Folder, segment: Folder, existed: bool) -> None:
    segment.remove()
    (folder / SEGMENTS).remove_if_empty()
    if not existed:
        folder.remove_if_empty()
