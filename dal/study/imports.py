"""Decides which of the answers that came back are new, corrections, repeats or out of date."""

import json
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dal.errors import DalError, DalWarning, listed
from dal.formats import Pool, harmonise, read_answers
from dal.formats.classes import UndeclaredError, spelling
from dal.formats.labels import Answer
from dal.formats.numeric_labels import is_copy
from dal.study.classes import declared_anew, declared_in, with_current_names
from dal.study.history import History, decode
from dal.study.matching import by_position, check_id_column
from dal.study.segments import Segments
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


@dataclass(frozen=True)
class Delay:
    """A file has waited `since` a commit. What was said after that stands against it, unless by
    one of the commits that took in `older` files."""

    since: int
    older: list[int]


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
            fresh, stale = _not_overtaken(fresh, stale, now.history, delay)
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


def _not_overtaken(
    fresh: list[Answer], stale: list[int], history: History, delay: Delay
) -> tuple[list[Answer], list[int]]:
    """A later answer outdates an earlier one, unless they are the votes of two annotators."""
    events = history.events
    is_later = (events["commit"] > delay.since) & ~events["commit"].isin(delay.older)
    later = events[is_later & (events["kind"] != "skip")]
    signers = later["annotator"].to_numpy(object, na_value=None)
    said = set(zip(later["position"].tolist(), signers, strict=True))
    rows = {row for row, _ in said}

    def is_overtaken(answer: Answer) -> bool:
        if answer.annotator is None:
            return answer.id in rows
        return not said.isdisjoint({(answer.id, None), (answer.id, answer.annotator)})

    overtaken = [answer.id for answer in fresh if is_overtaken(answer)]
    return [a for a in fresh if not is_overtaken(a)], list(dict.fromkeys([*stale, *overtaken]))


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


def sort_out(
    given: list[Answer], history: History, declared: list[Any] | None, restore: bool
) -> tuple[list[Answer], list[int]]:
    """Of answers by position: those to record, and the rows with one that is out of date."""
    past = _Past(history, {answer.id for answer in given}, restore)
    if history.task.numeric:
        fresh, stale = past.sift(_as_first_given(given, history))
        return fresh, list(dict.fromkeys(stale))
    known = declared or history.classes
    # Known answers go first: their class may be gone, and must not be refused as a misspelling.
    fresh, stale = past.sift(with_current_names(given, history, known))
    named = [answer.label for answer in fresh if answer.label is not None]
    labels = iter(harmonise(named, known, closed=declared is not None))
    spelled = [a if a.label is None else Answer(a.id, next(labels), *a[2:]) for a in fresh]
    fresh, more = past.sift(spelled)
    return fresh, list(dict.fromkeys([*stale, *more]))


def _as_first_given(given: list[Answer], history: History) -> list[Answer]:
    """A number that a spreadsheet has rounded or respelled is the one that its row has or had."""
    past = history.past_labels(answer.id for answer in given)

    def original(row: int, label: Any) -> Any:
        copied = [known for known in past[row] if label is not None and is_copy(label, known)]
        current = history.all_labels.get(row)
        return min(copied, key=lambda known: (known != label, known != current), default=label)

    return [answer._replace(label=original(*answer[:2])) for answer in given]


class _Past:
    """What was said of some rows. Labels match by text: a file does not keep 7 and "7" apart."""

    def __init__(self, history: History, rows: set[int], restore: bool) -> None:
        tally, self._restore = history.tally, restore
        concerned = tally.events["position"].isin(rows)
        events, votes = tally.events[concerned], tally.votes[tally.votes["position"].isin(rows)]
        self._labels, self._pending = history.all_labels, set(history.pending.tolist())
        self._tied = set(tally.tied.tolist())
        self._votes = _said(votes, "annotator", ["value"])
        self._ever, self._signed = _said(events), _said(events, "annotator")
        self._ever |= {(row, spelling(json.loads(text))) for row, text in tally.blends(rows)}
        self._annotations = _said(events[events["annotation"].notna()], "annotation")
        self._overruled = _said(tally.events[concerned & tally.replaced]) - _said(votes)

    def sift(self, given: list[Answer]) -> tuple[list[Answer], list[int]]:
        fresh, stale = [], []
        for answer in given:
            row, text = answer.id, None if answer.label is None else spelling(answer.label)
            is_label = row in self._labels and spelling(self._labels[row]) == text
            if (is_label and answer.annotator is None) or self._stands(answer, text):
                continue
            if not self._is_old(answer, text) or (self._restore and text and not is_label):
                fresh.append(answer)
            elif text and not is_label:
                stale.append(row)
        return fresh, stale

    def _stands(self, answer: Answer, text: str | None) -> bool:
        return (answer.id, text, answer.annotator) in self._votes

    def _is_old(self, answer: Answer, text: str | None) -> bool:
        row = answer.id
        if (row, text, answer.annotation) in self._annotations:
            return True
        if row in self._pending:  # withdrawn and asked again, so the old answer may be meant
            return False
        if answer.annotator is None:
            return (row, text) in (self._overruled if row in self._tied else self._ever)
        repeated = (row, text, answer.annotator) in self._signed
        return repeated or (text is not None and (row, text) in self._overruled)


def _said(
    events: pd.DataFrame, by: str | None = None, names: Iterable[str] = ("value", "given")
) -> set[tuple[Any, ...]]:
    """Each record's row, its label's text before and after renaming, and its column `by`."""
    said: set[tuple[Any, ...]] = set()
    events = events[events["kind"] != "withdrawn"]
    more = [] if by is None else [events[by].to_numpy(object, na_value=None)]
    for name in names:
        texts = decode(events[name], spelling)
        said.update(zip(events["position"].tolist(), texts, *more, strict=True))
    return said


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
