"""Records a round of selection."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from dal.errors import DalError
from dal.study.history import encode
from dal.study.snapshot import Records, Snapshot

_OUTDATING = ("rounds", "renames", "slots")


def record(
    now: Snapshot,
    picks: pd.DataFrame,
    guesses: pd.DataFrame,
    strategy: Any,
    seed: int,
    asked: int,
    more: Records,
) -> int | None:
    """Make the picks pending, and give the number of their round. `more` joins the same commit.

    None if they must be selected anew, because since `now` another round or slot was recorded, a
    class was renamed, or one of them was answered or excluded. Other labels that came in the
    meantime count from the next round.
    """
    number, before = now.history.n_rounds + 1, now.history.parts
    name = strategy if isinstance(strategy, str) else type(strategy).__name__
    records: Records = {
        "rounds": {"round": [number], "strategy": [name], "seed": [str(seed)], "asked": [asked]},
        "picks": _columns(picks, number),
    }
    if len(guesses):
        records["guesses"] = _columns(guesses, number)
    while not now.commit("select", records | more):
        now = Snapshot.latest(now.folder)
        history = now.history
        taken = picks["position"].isin(np.r_[history.answered, history.excluded]).any()
        if taken or any(history.parts.get(log) != before.get(log) for log in _OUTDATING):
            return None
    return number


def _columns(table: pd.DataFrame, number: int) -> dict[str, Any]:
    return {**table, "round": [number] * len(table), "predicted": encode(table["predicted"])}


@contextmanager
def recorded_anyway(number: int | None) -> Iterator[None]:
    """A failure to write the batch must not hide that its rows are pending."""
    try:
        yield
    except (OSError, DalError) as error:
        if number is None:
            raise
        raise DalError(
            f"round {number} is recorded, but its file was not written ({error}); "
            "dal batch writes it again"
        ) from error
