"""How good the predictions are, from audit rows alone, and how much they still change."""

from typing import Any

import pandas as pd

from dal.study.history import History

LEVEL = 0.95


def interval(right: int, count: int) -> tuple[float, float]:
    """Clopper and Pearson's, which never covers less often than it says."""
    from scipy.special import betaincinv

    tail = (1 - LEVEL) / 2
    low = betaincinv(right, count - right + 1, tail) if right else 0.0
    high = betaincinv(right + 1, count - right, 1 - tail) if right < count else 1.0
    return float(low), float(high)


def audit_facts(history: History) -> dict[str, Any]:
    """`accuracy` is that of the latest audited predictions, and `mean_accuracy` that of all."""
    scores, guesses = _scores(history), _guesses(history)
    scored = scores[scores["audited"] > 0]
    # Pooling rounds whose guesses differ, even a little, would cover no one round's accuracy.
    last = scored.index.max()
    alike = [
        n for n in scored.index if n == last or not _changed(guesses.get(n), guesses.get(last))
    ]
    changes = {n: _changed(guesses[n - 1], guesses[n]) for n in guesses if n - 1 in guesses}
    return {
        "accuracy": _estimate(scored.loc[alike]),
        "mean_accuracy": _estimate(scored),
        "audits": scores.reset_index().to_dict("records"),
        "changes": [{"round": number, "share": share} for number, share in changes.items()],
    }


def _estimate(scores: pd.DataFrame) -> dict[str, Any] | None:
    if scores.empty:
        return None
    counts = {name: int(total) for name, total in scores.sum().items()}
    low, high = interval(counts["right"], counts["audited"])
    found = {"estimate": counts["right"] / counts["audited"], "low": low, "high": high}
    return found | counts | {"rounds": scores.index.tolist()}


def _scores(history: History) -> pd.DataFrame:
    """By round: the audit rows that have a label, those guessed right, and those without one."""
    picks = history.picks
    drawn = picks[(picks["origin"] == "audit") & picks["predicted"].notna()]
    # A row that was released and asked for again was answered for another reason than chance.
    counts = drawn.index.isin(picks.drop_duplicates("position", keep="last").index)
    counts &= ~drawn["position"].isin(history.excluded).to_numpy()
    labels = history.tally.winners.reindex(drawn["position"]).to_numpy(object, na_value=None)
    audited = counts & pd.notna(labels)
    right = audited & (labels == drawn["predicted"].to_numpy(object))
    table = pd.DataFrame({"audited": audited, "right": right, "unanswered": ~audited})
    return table.groupby(pd.Index(drawn["round"])).sum()


def _guesses(history: History) -> dict[int, pd.Series]:
    by_round = history.guesses.set_index("position").groupby("round")["predicted"]
    return {int(number): guesses for number, guesses in by_round}


def _changed(before: pd.Series | None, after: pd.Series | None) -> float:
    """The share of the watched rows whose guess differs, or 1 if that cannot be told."""
    if before is None or after is None:
        return 1.0
    before, after = before.align(after, join="inner")
    return float((before != after).mean()) if len(before) else 1.0
