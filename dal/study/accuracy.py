"""How good the predictions are, from audit rows alone, and how much they still change."""

from typing import Any

import numpy as np
import pandas as pd

from dal.study.history import History

LEVEL = 0.95
# Earlier audits join the latest while the most that they could bias the estimate stays under
# this share of the interval's half-width.
_MOST_BIAS = 0.2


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
    numbers = [n for n in guesses if n - 1 in guesses]
    changes = {n: _changed(guesses[n - 1], guesses[n]) for n in numbers}
    latest = guesses.get(scored.index[-1]) if len(scored) else None
    drift = np.array([_changed(guesses.get(number), latest) for number in scored.index])
    return {
        "accuracy": _estimate(_comparable(scored, drift)),
        "mean_accuracy": _estimate(scored),
        "audits": scores.reset_index().to_dict("records"),
        "changes": [{"round": n, "share": share} for n, share in changes.items()],
    }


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


def _comparable(scored: pd.DataFrame, drift: np.ndarray) -> pd.DataFrame:
    """The last rounds, as far back as they speak for the latest.

    Two sets of predictions differ in accuracy by at most the share of rows on which they differ.
    """
    counts, right = scored["audited"].to_numpy(), scored["right"].to_numpy()
    for first in range(len(scored) - 2, -1, -1):
        low, high = interval(right[first:].sum(), counts[first:].sum())
        bias = counts[first:-1] @ drift[first:-1] / counts[first:].sum()
        if bias > _MOST_BIAS * (high - low) / 2:
            return scored.iloc[first + 1 :]
    return scored


def _estimate(scored: pd.DataFrame) -> dict[str, Any] | None:
    if scored.empty:
        return None
    totals = {name: int(total) for name, total in scored.sum().items()}
    low, high = interval(totals["right"], totals["audited"])
    estimate = totals["right"] / totals["audited"]
    return {
        "estimate": estimate,
        "low": low,
        "high": high,
        **totals,
        "rounds": scored.index.tolist(),
    }
