"""Records the answers that came back, and accounts for them."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dal.errors import DalError, DalWarning, listed
from dal.formats import Pool, read_answers
from dal.formats.classes import UndeclaredError
from dal.formats.labels import Answer
from dal.study.classes import declared_anew, declared_in
from dal.study.history import History, decode
from dal.study.matching import by_position, check_id_column
from dal.study.segments import Segments
from dal.study.sifting import Delay, not_overtaken, sort_out
from dal.study.workspace import Workspace


@dataclass(frozen=True)
class Imported:
    """What an import did. The lists hold ids, but for `new_classes`."""

    new: list[Any]
    corrected: list[Any]
    unchanged: list[Any]
    superseded: list[Any]
    skipped: list[Any]
    disputed: list[Any]
    new_classes: list[Any]


def import_labels(
    work: Workspace,
    source: Any,
    columns: dict[str, str],
    annotator: str | None = None,
    classes: Any = None,
    restore: bool = False,
    exact_ids: bool = False,
    delay: Delay | None = None,
) -> Imported:
    now, segments = work.latest()
    task, pool_ids = now.history.task, now.manifest["pool"]["id_column"]
    classes = declared_in(classes, task)
    answers = read_answers(source, pool_ids=pool_ids, numeric=task.numeric, **columns)
    if answers.unanswered and not answers.given and answers.source is source:
        column = columns["label_column"]
        message = f"{source} holds no answer under {column!r}; was it filled in and saved?"
        warnings.warn(message, DalWarning, stacklevel=3)
    if not exact_ids:
        check_id_column(columns["id_column"], now.manifest["pool"]["kept"], segments)
    while True:
        now, segments = work.latest()
        given = by_position(answers, annotator, now.history, segments, exact_ids)
        entries = {} if classes is None else {"classes": declared_anew(classes, now.history)}
        declared = (now.manifest | entries)["classes"]
        try:
            fresh, stale = sort_out(given, now.history, declared, restore)
        except UndeclaredError as error:
            ids = segments.list_ids(a.id for a in given if a.label == error.label)
            raise DalError(f"{error}; it is the label of {listed(ids)}") from None
        if delay:
            fresh, stale = not_overtaken(fresh, stale, now.history, delay)
        events = now.history.label_events(fresh)
        if not fresh and declared == now.manifest["classes"]:
            break
        names = sorted({*now.manifest["label_columns"], columns["label_column"]})
        if now.commit("label", {"labels": events} if fresh else {}, label_columns=names, **entries):
            break
    if stale:
        message = "labels that were since corrected or withdrawn are left out"
        message += f" (--restore applies them), for the ids {listed(segments.list_ids(stale))}"
        warnings.warn(message, DalWarning, stacklevel=3)
    return _account(given, pd.DataFrame(events), stale, now.history, segments)


def own_labels(
    pool: Pool, positions: np.ndarray | range, history: History, declared: list[Any] | None
) -> dict[str, Any] | None:
    """The records of the labels that a pool came with, whose rows have these `positions`."""
    labels = pool.given_labels(history.task.numeric)
    given = [Answer(int(positions[place]), label) for place, label in labels.items()]
    try:
        fresh = given and sort_out(given, history, declared, restore=False)[0]
    except UndeclaredError as error:
        rows = pool.name_rows([place for place, label in labels.items() if label == error.label])
        raise DalError(f"{error}; it is the label of {rows}") from None
    return history.label_events(fresh) if fresh else None


def _account(
    given: list[Answer], added: pd.DataFrame, stale: list[int], old: History, segments: Segments
) -> Imported:
    before = old.tally
    after = (
        old.task.tally(pd.concat([old.events, added], ignore_index=True)) if len(added) else before
    )
    rows = pd.Index(dict.fromkeys(answer.id for answer in given), dtype=np.int64)
    was, now = (tally.winners.astype("str").reindex(rows) for tally in (before, after))
    return Imported(
        new=segments.list_ids(rows[was.isna() & now.notna()]),
        corrected=segments.list_ids(rows[was.notna() & now.notna() & (was != now)]),
        unchanged=segments.list_ids(rows[(was == now) & ~rows.isin(stale)]),
        superseded=segments.list_ids(stale),
        skipped=segments.list_ids(np.setdiff1d(after.skipped, before.skipped)),
        disputed=segments.list_ids(rows[rows.isin(after.disputed)]),
        new_classes=decode(after.classes[~after.classes.isin(before.classes)]).tolist(),
    )
