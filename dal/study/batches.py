"""Lays picked rows out as the table that a labeller gets."""

import numpy as np
import pandas as pd

from dal.study.history import History, decode
from dal.study.segments import Segments
from dal.study.tasks import Task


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
