"""Finds the row that each answer is for, and never another."""

from collections import Counter

import numpy as np

from dal.errors import DalError
from dal.formats import locate
from dal.formats.altered_ids import look_alikes
from dal.formats.classes import spelling
from dal.formats.columns import is_row_number, matching, words
from dal.formats.ids import find_ids, id_texts
from dal.formats.labels import Answer, Answers, one_each
from dal.formats.lists import Ids
from dal.formats.studio_exports import TASK_ID
from dal.study.history import History
from dal.study.segments import Segments


def by_position(
    answers: Answers, annotator: str | None, history: History, segments: Segments, exact_ids: bool
) -> list[Answer]:
    """The answers with positions for ids. `annotator` signs those that nobody has signed."""
    positions = locate((answer.id for answer in answers.given), segments.ids, segments.n_rows)
    if not exact_ids:
        ids = [*(answer.id for answer in answers.given), *answers.unanswered]
        remedy = "as an .xlsx batch does, or give --exact-ids if they are as written"
        _check_unaltered(Ids(ids, answers.untyped), positions, history, segments, remedy)
    annotator = spelling(annotator or "") or None
    pairs = zip(positions.tolist(), answers.given, strict=True)
    given = (Answer(row, a.label, a.annotator or annotator, a.annotation) for row, a in pairs)
    return one_each(given, answers.source, segments.list_ids)


def rows_named(ids: Ids, segments: Segments, history: History | None = None) -> np.ndarray:
    """The position of each id. With the `history`, a list may be recognised as a batch."""
    positions = locate(ids.values, segments.ids, segments.n_rows)
    _check_unaltered(ids, positions, history, segments, "in a .txt list, a workbook or Parquet")
    return positions


def check_id_column(name: str, kept: list[str], segments: Segments) -> None:
    """A pool's `user_id` that was not made the study's ids must not be read as positions."""
    if segments.reading["own_ids"] or words(name) in ("id", "position", words(TASK_ID)):
        return
    if matching(name, kept) or (segments.column_names and not is_row_number(name)):
        raise DalError(
            f"the study has no ids, so {name!r} would be read as positions from 0; give "
            "--exact-ids if that is meant, or make the study with --id-column"
        )


def _check_unaltered(
    ids: Ids, positions: np.ndarray, history: History | None, segments: Segments, remedy: str
) -> None:
    """Refuse the id 7 if it may be what a spreadsheet, or pandas, has left of 007."""
    as_given = segments.has_integer_ids or all(isinstance(key, str) for key in ids.values)
    if as_given and not ids.untyped:
        return
    texts = id_texts(ids.values)
    rows = find_ids(texts, segments.ids, segments.n_rows)
    twins = look_alikes(texts, rows, segments.ids)
    if not twins:
        return
    possible = _rows_of_its_batch(rows, set(twins), history) if history else None
    for row in filter(twins.__contains__, positions.tolist()):
        others = twins[row]
        if possible is not None and row in possible:
            others = np.intersect1d(others, list(possible))
        if len(others):
            own, other = segments.list_ids([row, others[0]])
            raise DalError(
                f"the id {own!r} may be {other!r} as a spreadsheet rewrites it, and the pool has "
                f"both; keep the ids as text, {remedy}"
            )


def _rows_of_its_batch(rows: np.ndarray, doubtful: set[int], history: History) -> set[int] | None:
    """The rows of every batch that the file could be, or None if it is no batch."""
    if max(Counter(row for row in rows.tolist() if row in doubtful).values()) > 1:
        return None
    picks, sure = history.picks, set(rows.tolist()) - doubtful
    batches = [set(batch) for _, batch in picks.groupby("round")["position"]]
    return set().union(*(batch for batch in batches if sure <= batch)) or None
