"""Decides which of the labels that came back are new, corrections, repeats or out of date."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dal.errors import DalError, listed
from dal.formats import harmonise, locate
from dal.formats.classes import spelling
from dal.study.history import History
from dal.study.segments import Segments


@dataclass(frozen=True)
class Imported:
    """What an import did. The lists hold ids, but for `new_classes`."""

    new: list[Any]
    corrected: list[Any]
    unchanged: list[Any]
    superseded: list[Any]
    new_classes: list[Any]


def labels_by_position(table: pd.DataFrame, segments: Segments) -> dict[int, Any]:
    """Refuses unknown ids, and two labels for one row whose id is spelled in two ways."""
    positions = locate(table["id"], segments.ids, segments.n_rows).tolist()
    labels = table["label"].tolist()
    given = dict(zip(positions, labels, strict=True))
    torn = {p for p, label in zip(positions, labels, strict=True) if given[p] != label}
    if torn:
        ids = segments.ids_of(np.array(sorted(torn))).tolist()
        raise DalError(f"two different labels are given for the ids {listed(ids)}")
    return given


def sort_out(
    given: dict[int, Any], history: History, segments: Segments, restore: bool
) -> tuple[dict[int, Any], Imported]:
    """The labels to record, and the account of all that were given."""
    current = history.labels
    # A row that was withdrawn and then asked for again may get its old answer again.
    checked = np.setdiff1d(np.fromiter(given, np.int64), history.pending)
    stale = set() if restore else history.ever_given(checked)

    def news(labels: dict[int, Any]) -> dict[int, Any]:
        return {
            position: label
            for position, label in labels.items()
            if not _is_current(current, position, label)
            and (position, spelling(label)) not in stale
        }

    fresh = news(given)
    classes = dict.fromkeys(current.values())
    spelled = given | dict(zip(fresh, harmonise(fresh.values(), classes), strict=True))
    changes = news(spelled)
    return changes, _account(spelled, changes, current, segments)


def _is_current(current: dict[int, Any], position: int, label: Any) -> bool:
    # Labels match by text, because a file does not keep 7 and "7" apart.
    return position in current and spelling(current[position]) == spelling(label)


def _account(
    given: dict[int, Any], changes: dict[int, Any], current: dict[int, Any], segments: Segments
) -> Imported:
    def ids(positions: list[int]) -> list[Any]:
        return segments.ids_of(np.array(positions, dtype=np.int64)).tolist()

    known = set(current.values())
    rest = {p: _is_current(current, p, label) for p, label in given.items() if p not in changes}
    return Imported(
        new=ids([p for p in changes if p not in current]),
        corrected=ids([p for p in changes if p in current]),
        unchanged=ids([p for p, same in rest.items() if same]),
        superseded=ids([p for p, same in rest.items() if not same]),
        new_classes=[label for label in dict.fromkeys(changes.values()) if label not in known],
    )
