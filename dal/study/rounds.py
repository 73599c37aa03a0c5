"""Records a round of selection, and lays it out as a batch."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from dal.errors import DalError
from dal.study.history import History, decode, encode
from dal.study.segments import Segments
from dal.study.snapshot import Records, Snapshot
from dal.study.tasks import Task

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


def issued(history: History, segments: Segments, round: int | None) -> pd.DataFrame:
    picks = history.picks_of(round)
    picks = picks.assign(predicted=decode(picks["predicted"]))
    return as_batch(picks, segments, int(picks["round"].iloc[0]), history.task)


def as_batch(
    picks: pd.DataFrame, segments: Segments, number: int | None, task: Task
) -> pd.DataFrame:
    """If any row is an audit, no row shows anything by which to tell them apart."""
    positions, rank = picks["position"].to_numpy(np.int64), np.arange(1, len(picks) + 1)
    blind = "origin" in picks and (picks["origin"] == "audit").any()
    if blind:
        picks = picks.assign(
            gain=np.nan, predicted=None, confidence=np.nan, std=np.nan, reason=None
        )
    columns = {
        "id": segments.ids_of(positions),
        "label": task.column([None] * len(picks)),
        "rank": pd.array([None] * len(picks), "Int64") if blind else rank,
        "gain": picks["gain"].to_numpy(np.float64),
        "predicted": task.column(picks["predicted"].to_numpy(object, na_value=None).tolist()),
        task.certainty: picks[task.certainty].to_numpy(np.float64),
        "reason": picks["reason"].astype("str").array,
    }
    batch = segments.with_kept(pd.DataFrame(columns), positions)
    batch.attrs["round"] = number
    return batch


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
