"""How good the predictions are, from audit rows alone, and how much they still change."""

from typing import Any

import pandas as pd

from dal.study.history import History
from dal.study.tasks import Task


def audit_facts(history: History) -> dict[str, Any]:
    """The task's measure of the latest audited predictions, and its mean over all of them."""
    task, scores, guesses = history.task, _scores(history), history.guesses
    scored = scores.dropna()["round"].unique()
    # Pooling rounds whose guesses differ, even a little, would cover no one round's measure.
    last = scored.max(initial=0)
    latest = guesses[guesses["round"] == last].drop(columns="round")
    since = _changes(guesses[guesses["round"].isin(scored)], latest, task)
    alike = [last, *since.index[since == 0]]
    changes = _changes(guesses, guesses.assign(round=guesses["round"] + 1), task)
    return {
        task.measure: _pooled(scores[scores["round"].isin(alike)], task),
        f"mean_{task.measure}": _pooled(scores[scores["round"].isin(scored)], task),
        "audits": [{"round": n, **_estimate(rows, task)} for n, rows in scores.groupby("round")],
        "changes": [{"round": n, task.change: change} for n, change in changes.items()],
    }


def recent_estimate(history: History, enough: float) -> dict[str, Any] | None:
    """Of the latest rounds that together have `enough` audit rows with a label, or else of all."""
    scores = _scores(history).dropna()
    counts = scores.groupby("round").size()[::-1]
    rounds = counts.index[counts.cumsum() - counts < enough]
    return _pooled(scores[scores["round"].isin(rounds)], history.task)


def _pooled(scores: pd.DataFrame, task: Task) -> dict[str, Any] | None:
    rounds = scores.dropna()["round"].unique().tolist()
    if not rounds:
        return None
    return _estimate(scores[scores["round"].isin(rounds)], task) | {"rounds": rounds}


def _estimate(scores: pd.DataFrame, task: Task) -> dict[str, Any]:
    losses = scores["loss"].dropna().to_numpy(float)
    counts = {"audited": len(losses), "unanswered": len(scores) - len(losses)}
    return task.estimate(losses) | counts


def _scores(history: History) -> pd.DataFrame:
    """The `round` of each audit row, and its guess's `loss` if it has a label."""
    picks = history.picks
    drawn = picks[(picks["origin"] == "audit") & picks["predicted"].notna()]
    # A row that was released and asked for again was answered for another reason than chance.
    counts = drawn.index.isin(picks.drop_duplicates("position", keep="last").index)
    counts &= ~drawn["position"].isin(history.excluded).to_numpy()
    labels = drawn.loc[counts, "position"].map(history.tally.winners).dropna().astype("str")
    return drawn[["round"]].assign(
        loss=history.task.losses(labels, drawn["predicted"][labels.index])
    )


def _changes(after: pd.DataFrame, before: pd.DataFrame, task: Task) -> pd.Series:
    """By round, the mean loss between two tables of guesses, on the rows that both have."""
    keys = [name for name in ("round", "position") if name in before]
    pairs = after[["round", "position", "predicted"]].merge(before[[*keys, "predicted"]], on=keys)
    return task.losses(pairs["predicted_x"], pairs["predicted_y"]).groupby(pairs["round"]).mean()
