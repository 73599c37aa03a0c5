"""A study as tables and counts: labels, history, disagreements and status."""

from typing import Any

import numpy as np
import pandas as pd

from dal.study.accuracy import audit_facts
from dal.study.history import History, decode
from dal.study.segments import Segments
from dal.study.snapshot import Snapshot


def labels(history: History, segments: Segments) -> pd.DataFrame:
    positions = np.fromiter(history.labels, np.int64)
    values = history.task.column(list(history.labels.values()))
    table = pd.DataFrame({"id": segments.ids_of(positions), "label": values})
    return segments.with_kept(table, positions)


def all_events(history: History, segments: Segments) -> pd.DataFrame:
    events = history.events
    table = {
        "id": segments.ids_of(events["position"].to_numpy()),
        "label": history.task.column(decode(events["value"]).tolist()),
        "given_as": history.task.column(decode(events["given"]).tolist()),
    }
    return pd.concat(
        [pd.DataFrame(table), events.drop(columns=["position", "value", "given"])], axis=1
    )


def disagreements(history: History, segments: Segments) -> pd.DataFrame:
    """Shaped like a batch, so that filling in `label` and importing it settles a row."""
    positions = np.setdiff1d(history.tally.disputed, history.excluded)
    votes = history.tally.votes
    votes = votes[votes["position"].isin(positions)]
    said = votes["annotator"] + ": " + pd.Series(decode(votes["value"], str), votes.index, "str")
    table = {
        "id": segments.ids_of(positions),
        "label": history.task.column([None] * len(positions)),
        "current": history.task.column([history.labels.get(row) for row in positions.tolist()]),
        "votes": said.groupby(votes["position"]).agg("; ".join).astype("str").array,
    }
    return segments.with_kept(pd.DataFrame(table), positions)


def status(now: Snapshot) -> dict[str, Any]:
    history = now.history

    def in_play(rows: np.ndarray) -> int:
        return len(np.setdiff1d(rows, history.excluded))

    return {
        "rows": now.n_rows,
        "labelled": len(history.labels),
        "pending": len(history.pending),
        "free": now.n_rows - len(history.taken),
        "skipped": in_play(history.tally.skipped),
        "disputed": in_play(history.tally.disputed),
        "tied": in_play(history.tally.tied),
        "excluded": len(history.excluded),
        "rounds": history.n_rounds,
        **history.task.summary(history.labels.values()),
        "declared": now.manifest["classes"],
        "found": history.first_seen(),
        **audit_facts(history),
        "task": now.manifest["task"],
        **now.manifest["pool"],
    }
