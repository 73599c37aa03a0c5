"""Decides which of the answers that came back are to be recorded, and which are out of date."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from dal.formats import harmonise
from dal.formats.classes import spelling
from dal.formats.labels import Answer
from dal.formats.numeric_labels import is_copy
from dal.study.classes import warn_of_measurements, with_current_names
from dal.study.history import History, decode


@dataclass(frozen=True)
class Delay:
    """A file has waited `since` a commit. What was said after that stands against it, unless by
    one of the commits that took in `older` files."""

    since: int
    older: list[int]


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
    if declared is None:
        warn_of_measurements(named)
    labels = iter(harmonise(named, known, closed=declared is not None))
    spelled = [a if a.label is None else Answer(a.id, next(labels), *a[2:]) for a in fresh]
    fresh, more = past.sift(spelled)
    return fresh, list(dict.fromkeys([*stale, *more]))


def not_overtaken(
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
