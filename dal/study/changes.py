"""Changes to the standing of rows. Each returns the ids of the rows that it changed."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from dal.errors import DalError, DalWarning, listed
from dal.formats.labels import Answer
from dal.study.history import History
from dal.study.snapshot import Records
from dal.study.steering import positions_of
from dal.study.workspace import Workspace

# From the history and the rows named: the rows that change, and the records that change them.
Plan = Callable[[History, np.ndarray], tuple[np.ndarray, Records]]


def release(work: Workspace, ids: Any, round: int | None) -> list[Any]:
    def plan(history: History, named: np.ndarray) -> tuple[np.ndarray, Records]:
        rows = history.pending_of(round)
        rows = rows if ids is None else np.intersect1d(rows, named)
        return rows, {"releases": {"position": rows}}

    return _apply(work, "release", [] if ids is None else ids, plan, "not pending")


def withdraw(work: Workspace, ids: Any) -> list[Any]:
    def plan(history: History, named: np.ndarray) -> tuple[np.ndarray, Records]:
        rows = np.intersect1d(named, history.answered)
        return rows, {"labels": history.label_events(_unsigned(rows), "withdrawn")}

    return _apply(work, "withdraw", ids, plan, "without a label")


def skip(work: Workspace, ids: Any) -> list[Any]:
    def plan(history: History, named: np.ndarray) -> tuple[np.ndarray, Records]:
        rows = np.setdiff1d(named, history.answered)
        return rows, {"labels": history.label_events(_unsigned(rows))}

    return _apply(work, "skip", ids, plan, "that have an answer")


def exclude(work: Workspace, ids: Any, undo: bool) -> list[Any]:
    def plan(history: History, named: np.ndarray) -> tuple[np.ndarray, Records]:
        rows = (np.intersect1d if undo else np.setdiff1d)(named, history.excluded)
        return rows, {"exclusions": {"position": rows, "excluded": [not undo] * len(rows)}}

    return _apply(work, "exclude", ids, plan, "not excluded" if undo else "already excluded")


def _unsigned(rows: np.ndarray) -> list[Answer]:
    return [Answer(row, None) for row in rows.tolist()]


def _apply(work: Workspace, action: str, ids: Any, plan: Plan, unaffected: str) -> list[Any]:
    now, segments = work.latest()
    named = positions_of(ids, segments, now.history)
    if named is None:
        raise DalError(f"name the rows to {action}")
    while True:
        now, segments = work.latest()
        rows, records = plan(now.history, named)
        if not len(rows) or now.commit(action, records):
            break
    if len(rest := np.setdiff1d(named, rows)):
        message = f"rows {unaffected} are left as they are: {listed(segments.list_ids(rest))}"
        warnings.warn(message, DalWarning, stacklevel=4)
    return segments.list_ids(rows)
