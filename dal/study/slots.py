"""Slots: periods that get at most one batch each, however many runs try."""

from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import pandas as pd

from dal.study import timings
from dal.study.history import History
from dal.study.selection import Request, choose, options_of
from dal.study.snapshot import Records
from dal.study.workspace import Workspace

# What a slot delivers, in this order.
BATCH, ALL = "batch", "all"


class Decision(NamedTuple):
    """The slot's round, or None; and `selected`, or why nothing was."""

    round: int | None
    outcome: str


def decisions(history: History) -> dict[str, Decision]:
    return {
        record.slot: Decision(None if pd.isna(record.round) else int(record.round), record.outcome)
        for record in history.read("slots").itertuples()
    }


def delivered(history: History, what: str) -> dict[str, datetime]:
    records = history.read("deliveries")
    records = records[records["what"] == what]
    return dict(zip(records["slot"], records["time"], strict=True))


def decide(
    work: Workspace, slot: str, request: Request, wanted: Callable[[History], tuple[int, str]]
) -> Decision:
    """Select as many rows as are `wanted`, in one commit with the slot, unless that is taken.

    `wanted` also gives the outcome to record if that number is 0.
    """
    while True:
        now, segments = work.latest()
        if decision := decisions(now.history).get(slot):
            return decision
        n, outcome = wanted(now.history)
        if n:
            with work.computing(segments, {}):
                options = options_of(request, segments)
                choice = choose(
                    work.pipeline(segments), now.history, replace(request, n=n), options
                )
            if len(choice.picks):
                choice.record(now, _slot(slot, now.history.n_rounds + 1, "selected"))
                continue
            outcome = "exhausted"
        now.commit("nightly", _slot(slot, None, outcome))


def _slot(slot: str, round: int | None, outcome: str) -> Records:
    return {"slots": {"slot": [slot], "round": [round], "outcome": [outcome]}}


def note_delivery(
    work: Workspace, slot: str, what: str, seconds: dict[str, float] | None = None
) -> None:
    """`seconds` are those of further stages of the slot's round."""
    while slot not in delivered((now := work.snapshot()).history, what):
        records: Records = {"deliveries": {"slot": [slot], "what": [what]}}
        if seconds and (round := decisions(now.history)[slot].round):
            records["timings"] = timings.as_records(seconds, round)
        now.commit("nightly", records)


def release_overdue(work: Workspace, patience: timedelta, slot: str) -> int:
    """Free the rows that are pending for too long, unless a rival has decided `slot` by now."""
    while slot not in decisions((now := work.snapshot()).history):
        pending = now.history.pending
        since = now.history.last_picks.loc[pending, "time"]
        rows = pending[(datetime.now(UTC) - since > patience).to_numpy()]
        if not len(rows) or now.commit("release", {"releases": {"position": rows}}):
            return len(rows)
    return 0
