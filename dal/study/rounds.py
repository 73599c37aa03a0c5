"""Records a round of selection, and lays it out as a batch."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from dal.errors import DalError
from dal.study.history import History, encode
from dal.study.segments import Segments
from dal.study.snapshot import Snapshot


def record(now: Snapshot, picks: pd.DataFrame, strategy: Any, seed: int, asked: int) -> int | None:
    """Make the picks pending, and give the number of their round.

    None if they must be selected anew, because since `now` another round was recorded or one of
    them was labelled. Other labels that came in the meantime count from the next round.
    """
    number = now.history.n_rounds + 1
    name = strategy if isinstance(strategy, str) else type(strategy).__name__
    records: dict[str, dict[str, Any]] = {
        "rounds": {"round": [number], "strategy": [name], "seed": [str(seed)], "asked": [asked]},
        "picks": {
            **{name: picks[name] for name in ("position", "gain", "confidence", "reason")},
            "round": [number] * len(picks),
            "origin": ["active"] * len(picks),
            "predicted": encode(picks["predicted"]),
        },
    }
    while not now.commit("select", records):
        now = Snapshot.latest(now.folder)
        if now.history.n_rounds >= number or picks["position"].isin(now.history.labels).any():
            return None
    return number


def as_batch(picks: pd.DataFrame, segments: Segments, number: int | None) -> pd.DataFrame:
    batch = pd.DataFrame(
        {
            "id": segments.ids_of(picks["position"].to_numpy(np.int64)),
            "label": pd.Series([None] * len(picks), dtype=object),
            "rank": np.arange(1, len(picks) + 1),
            "gain": picks["gain"].to_numpy(np.float64),
            "predicted": pd.Series(
                picks["predicted"].to_numpy(object, na_value=None), dtype=object
            ),
            "confidence": picks["confidence"].to_numpy(np.float64),
            "reason": picks["reason"].astype("str").array,
        }
    )
    batch.attrs["round"] = number
    return batch


def pending_of(history: History, round: int | None) -> np.ndarray:
    """The rows that are pending, or only those that are waiting since one round."""
    if round is None:
        return history.pending
    history.check_round(round)
    return history.pending[history.last_picks.loc[history.pending, "round"] == round]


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
