"""Reads what Label Studio exports: JSON, JSON-MIN and CSV."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from dal.errors import DalError
from dal.formats.columns import find_column, matching

# Label Studio replaces a task's own `id`, so ours travels under this name.
TASK_ID = "dal_id"
# The field in which a labeller types a class that is not among the choices.
NEW_LABEL = "new_label"
_ABOUT = ("annotator", "annotation_id", "was_cancelled", "updated_at")


def read_json(path: Path, **options: Any) -> pd.DataFrame:
    """A list of records as a table. A task gives one row for each annotation, as in JSON-MIN."""
    try:
        records = json.loads(path.read_bytes(), **options)
        if not isinstance(records, list):
            raise TypeError
        rows = [row for record in records for row in _flattened(record)]
    except (TypeError, KeyError, AttributeError, RecursionError):
        raise DalError(f"{path} is neither a Label Studio export nor a list of records") from None
    return pd.DataFrame(rows or {TASK_ID: []}, dtype=object)


def is_export(table: pd.DataFrame) -> bool:
    names = [str(name) for name in table.columns]
    return bool(matching(TASK_ID, names) or {"annotation_id", "lead_time"} <= set(names))


def annotations(
    table: pd.DataFrame, label_column: str, source: object
) -> Iterator[tuple[Any, ...]]:
    """`id, label, annotator, annotation` of each annotator's latest answer. None is a skip."""
    own = [str(name) for name in table.columns]
    if not matching(TASK_ID, own):
        raise DalError(
            f"{source} has no {TASK_ID}, and its id is Label Studio's own; make the tasks by "
            "dal select --format label-studio, or name the column of ids with --id-column"
        )
    names = [TASK_ID, label_column, NEW_LABEL, *_ABOUT]
    cells = table.reindex(columns=[next(iter(matching(n, own)), n) for n in names])
    cells = cells.set_axis(names, axis=1).astype(object)
    cells = cells.where(cells.notna() & (cells != ""), None)
    cells = cells.sort_values("updated_at", kind="stable", na_position="first")
    latest, unanswered = {}, False
    for key, choice, typed, annotator, number, cancelled, _ in cells.itertuples(index=False):
        skipped = str(cancelled).lower() == "true"
        label = None if skipped else _one(typed, key, source) or _one(choice, key, source)
        who = None if annotator is None else str(annotator)
        if label is not None or (skipped and (key, who) not in latest):
            latest[key, who] = key, label, who, None if number is None else str(number)
        unanswered |= number is not None and label is None and not skipped
    if unanswered and not matching(NEW_LABEL, own):  # the choices may go by another name
        find_column(label_column, own, source)
    return iter(latest.values())


def _flattened(record: dict[str, Any]) -> list[dict[str, Any]]:
    """Predictions and drafts are nobody's answer, and are not looked at."""
    if not isinstance(record.get("data"), dict):
        return [record]
    if TASK_ID not in record["data"]:
        raise DalError(
            f"a task has no {TASK_ID}; make the tasks by dal select --format label-studio"
        )
    task = {TASK_ID: record["data"][TASK_ID]}
    return [task | _annotation(made) for made in record.get("annotations") or ()] or [task]


def _annotation(made: dict[str, Any]) -> dict[str, Any]:
    who = made.get("completed_by")
    number = made.get("id")
    about = {
        "annotator": who["id"] if isinstance(who, dict) else who,
        "annotation_id": "?" if number is None else number,
        "was_cancelled": made.get("was_cancelled"),
        "updated_at": made.get("updated_at"),
    }
    results = [result for result in made.get("result") or () if "from_name" in result]
    return {result["from_name"]: result["value"] for result in results} | about


def _one(value: Any, key: object, source: object) -> Any:
    """The one choice, text or number in a cell. A CSV file may hold it as JSON."""
    if isinstance(value, str) and value.startswith(('{"choices":', '{"text":', '[{"number":')):
        value = json.loads(value)
    if isinstance(value, dict):
        value = value.get("choices", value.get("text", [value]))
    if isinstance(value, list):
        if len(value) > 1:
            raise DalError(f"{source} has the labels {value!r:.80} for the id {key!r}; keep one")
        value = value[0] if value else None
    if isinstance(value, dict):
        value = value.get("number", value)
    return None if isinstance(value, str) and not value.strip() else value
