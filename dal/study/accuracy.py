"""How good the predictions are, from audit rows alone, and how much they still change."""

from typing import Any, NamedTuple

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


class Scores(NamedTuple):
    """By round: the audit rows that have a label, those guessed right, and those without one."""

    round: np.ndarray
    audited: np.ndarray
    right: np.ndarray
    unanswered: np.ndarray

    def only(self, which: slice | np.ndarray) -> "Scores":
        return Scores(*(column[which] for column in self))


def audit_facts(history: History) -> dict[str, Any]:
    """`accuracy` is that of the latest audited predictions, and `mean_accuracy` that of all."""
    scores, guesses = _scores(history), _guesses(history)
    scored = scores.only(scores.audited > 0)
    drift = [_changed(guesses.get(n), guesses.get(scored.round[-1])) for n in scored.round]
    changes = {n: _changed(guesses[n - 1], guesses[n]) for n in guesses if n - 1 in guesses}
    return {
        "accuracy": estimate(speaking_for_latest(scored, np.array(drift))),
        "mean_accuracy": estimate(scored),
        "audits": pd.DataFrame(scores._asdict()).to_dict("records"),
        "changes": [{"round": number, "share": share} for number, share in changes.items()],
    }


def speaking_for_latest(scores: Scores, drift: np.ndarray) -> Scores:
    """The last rounds, as far back as their predictions are nearly those of the latest.

    `drift` is the share of rows on which they differ, which bounds the difference in accuracy.
    """
    for first in range(len(drift) - 2, -1, -1):
        counts = scores.audited[first:]
        low, high = interval(scores.right[first:].sum(), counts.sum())
        if counts[:-1] @ drift[first:-1] / counts.sum() > _MOST_BIAS * (high - low) / 2:
            return scores.only(slice(first + 1, None))
    return scores


def estimate(scores: Scores) -> dict[str, Any] | None:
    audited, right, unanswered = (int(column.sum()) for column in scores[1:])
    if not audited:
        return None
    low, high = interval(right, audited)
    counts = {"audited": audited, "right": right, "unanswered": unanswered}
    found = {"estimate": right / audited, "low": low, "high": high}
    return found | counts | {"rounds": scores.round.tolist()}


def _scores(history: History) -> Scores:
    picks = history.picks
    drawn = picks[(picks["origin"] == "audit") & picks["predicted"].notna()]
    # A row that was released and asked for again was answered for another reason than chance.
    counts = drawn.index.isin(picks.drop_duplicates("position", keep="last").index)
    counts &= ~drawn["position"].isin(history.excluded).to_numpy()
    labels = history.tally.winners.reindex(drawn["position"]).to_numpy(object, na_value=None)
    audited = counts & pd.notna(labels)
    right = audited & (labels == drawn["predicted"].to_numpy(object))
    table = pd.DataFrame({"audited": audited, "right": right, "unanswered": ~audited})
    sums = table.groupby(drawn["round"].to_numpy()).sum()
    return Scores(sums.index.to_numpy(), *sums.to_numpy(np.int64).T)


def _guesses(history: History) -> dict[int, pd.Series]:
    by_round = history.guesses.set_index("position").groupby("round")["predicted"]
    return {int(number): guesses for number, guesses in by_round}


def _changed(before: pd.Series | None, after: pd.Series | None) -> float:
    """The share of the watched rows whose guess differs, or 1 if that cannot be told."""
    if before is None or after is None:
        return 1.0
    before, after = before.align(after, join="inner")
    return float((before != after).mean()) if len(before) else 1.0
