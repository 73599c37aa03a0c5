"""Finds the row that each answer is for, and never another."""

from collections import Counter

import numpy as np

from dal.errors import DalError
from dal.formats import locate
from dal.formats.altered_ids import look_alikes
from dal.formats.classes import spelling
from dal.formats.ids import find_ids, id_texts
from dal.formats.labels import Answer, Answers, one_each
from dal.study.history import History
from dal.study.segments import Segments


def by_position(
    answers: Answers, annotator: str | None, history: History, segments: Segments, exact_ids: bool
) -> list[Answer]:
    """The answers with positions for ids. `annotator` signs those that nobody has signed."""
    positions = locate((answer.id for answer in answers.given), segments.ids, segments.n_rows)
    if not exact_ids:
        _check_unaltered(answers, positions, history, segments)
    annotator = spelling(annotator or "") or None
    pairs = zip(positions.tolist(), answers.given, strict=True)
    given = (Answer(row, a.label, a.annotator or annotator, a.annotation) for row, a in pairs)
    return one_each(given, answers.source, segments.list_ids)


def _check_unaltered(
    answers: Answers, positions: np.ndarray, history: History, segments: Segments
) -> None:
    """Refuse the id 7 if it may be what a spreadsheet, or pandas, has left of 007."""
    ids = [*(answer.id for answer in answers.given), *answers.unanswered]
    if not answers.untyped and (segments.has_integer_ids or all(isinstance(i, str) for i in ids)):
        return
    texts = id_texts(ids)
    rows = find_ids(texts, segments.ids, segments.n_rows)
    twins = look_alikes(texts, rows, segments.ids)
    if not twins:
        return
    possible = _rows_of_its_batch(rows, set(twins), history)
    for row in filter(twins.__contains__, positions.tolist()):
        others = twins[row]
        if possible is not None and row in possible:
            others = np.intersect1d(others, list(possible))
        if len(others):
            own, other = segments.list_ids([row, others[0]])
            raise DalError(
                f"the id {own!r} may be {other!r} as a spreadsheet rewrites it, and the pool has "
                "both; keep the ids as text, as an .xlsx batch does, or give --exact-ids if they "
                "are as written"
            )


def _rows_of_its_batch(rows: np.ndarray, doubtful: set[int], history: History) -> set[int] | None:
    """The rows of every batch that the file could be, or None if it is no batch."""
    if max(Counter(row for row in rows.tolist() if row in doubtful).values()) > 1:
        return None
    picks, sure = history.picks, set(rows.tolist()) - doubtful
    batches = [set(batch) for _, batch in picks.groupby("round")["position"]]
    return set().union(*(batch for batch in batches if sure <= batch)) or None
