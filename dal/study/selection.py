"""One round of a study: the active picks, the audit rows among them, and its record."""

import warnings
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dal.blocks import uniform
from dal.errors import DalError, DalWarning
from dal.store.manifests import check_commits
from dal.study import rounds, timings
from dal.study.batches import as_batch
from dal.study.history import History
from dal.study.sampling import at_random
from dal.study.segments import Segments
from dal.study.snapshot import Records, Snapshot
from dal.study.steering import positions_of, probabilities_of
from dal.study.workspace import Cluster, Workspace

if TYPE_CHECKING:
    from dal.pipeline import Pipeline

# Every round records its guesses for these many rows, to tell how much the predictions change.
WATCHED_ROWS = 4096


@dataclass(frozen=True)
class Request:
    n: int
    strategy: Any
    random_state: int
    open_set: str | None
    audit: float
    candidates: Any
    targets: Any
    probabilities: Any
    task: str

    def __post_init__(self) -> None:
        from dal.pipeline import check_request

        check_request(
            self.n, self.strategy, self.random_state, self.open_set, self.task, self.probabilities
        )
        if not isinstance(self.audit, Real) or not 0 <= float(self.audit) <= 1:
            raise DalError(f"--audit is a share from 0 to 1, such as 0.2, not {self.audit!r}")
        if self.audit and self.candidates is not None:
            raise DalError("--audit draws from the whole pool, so it cannot go with --candidates")


@dataclass(frozen=True)
class Choice:
    request: Request
    picks: pd.DataFrame
    guesses: pd.DataFrame
    seconds: dict[str, float]

    def record(self, now: Snapshot, more: Records) -> int | None:
        asked = self.request.strategy, self.request.random_state, self.request.n
        more = more | {"timings": timings.as_records(self.seconds, now.history.n_rounds + 1)}
        return rounds.record(now, self.picks, self.guesses, *asked, more)


def select(work: Workspace, request: Request, dry_run: bool, cluster: Cluster) -> pd.DataFrame:
    now, segments = work.latest()
    options = options_of(request, segments)
    if not dry_run:
        check_commits(work.folder)
    with work.computing(segments, cluster):
        while True:
            choice = choose(work.pipeline(segments), now.history, request, options)
            if dry_run or choice.picks.empty:
                return as_batch(choice.picks, segments, None, now.history.task)
            if number := choice.record(now, {}):
                return as_batch(choice.picks, segments, number, now.history.task)
            now, grown = work.latest()
            if grown is not segments:
                segments, options = grown, options_of(request, grown)


def choose(
    pipeline: "Pipeline", history: History, request: Request, options: dict[str, Any]
) -> Choice:
    with timings.timed() as watch:
        return Choice(request, *_choose(pipeline, history, request, options), watch.seconds())


def options_of(request: Request, segments: Segments) -> dict[str, Any]:
    return {
        "strategy": request.strategy,
        "random_state": request.random_state,
        "open_set": request.open_set,
        "candidates": positions_of(request.candidates, segments),
        "targets": positions_of(request.targets, segments),
        "probabilities": probabilities_of(request.probabilities, segments),
    }


def _choose(
    pipeline: "Pipeline", history: History, request: Request, options: dict[str, Any]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The batch in the order of issue, and the guesses for the watched rows."""
    n_rows, seed, number = pipeline.rows.n_rows, request.random_state, history.n_rounds + 1
    if len(history.excluded) == n_rows:
        raise DalError("every row is excluded; dal exclude --undo brings rows back")
    # The audit is drawn first, or it would miss just the hard rows that the strategy takes.
    count = max(1, round(request.audit * request.n)) if request.audit else 0
    audited = at_random(n_rows, count, seed, f"audit {number}", history.taken)
    picks = _active(pipeline, history, request.n - len(audited), audited, options)
    watched = at_random(n_rows, WATCHED_ROWS, 0, "watched")
    watched = np.setdiff1d(watched, np.r_[history.answered, history.excluded]).astype(np.int64)
    guesses = _guesses(pipeline, history, np.union1d(audited, watched))
    if len(audited):
        _check_scored(history)
        drawn = guesses.loc[audited].assign(origin="audit", gain=np.nan, reason="audit")
        picks = pd.concat([part for part in (picks, drawn) if len(part)], ignore_index=True)
        order = uniform(seed, f"shuffle {number}", picks["position"].to_numpy()).argsort()
        picks = picks.iloc[order]
    return picks, guesses.loc[watched].dropna(subset="predicted")


def _active(
    pipeline: "Pipeline", history: History, n: int, audited: np.ndarray, options: dict[str, Any]
) -> pd.DataFrame:
    if not n:
        return pd.DataFrame()
    if len(history.excluded):
        everything = np.arange(pipeline.rows.n_rows)
        options = options | {
            name: np.setdiff1d(everything if rows is None else rows, history.excluded)
            for name, rows in options.items()
            if name in ("candidates", "targets")
        }
    # Rows that nobody could label count as pending, so that their near copies are not asked next.
    waiting = np.r_[history.pending, history.tally.skipped, history.tally.tied, audited]
    waiting = np.setdiff1d(waiting, history.excluded)
    return pipeline.select(history.labels, n, pending=waiting, **options).assign(origin="active")


def _guesses(pipeline: "Pipeline", history: History, rows: np.ndarray) -> pd.DataFrame:
    table = pipeline.with_fit(lambda fit: fit.table(rows), history.labels, "auto")
    return table.drop(columns="label").assign(position=rows).set_axis(rows)


def _check_scored(history: History) -> None:
    if not history.labels:
        message = "with no labels yet there is no guess to score, so this audit will not count"
        warnings.warn(message, DalWarning, stacklevel=2)
