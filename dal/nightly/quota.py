"""How many rows a night asks for."""

from dal.nightly.config import Config, Stop
from dal.study.accuracy import recent_estimate
from dal.study.history import History

# Accuracy is judged on so many audit rows that a model just on target would get these many wrong.
EXPECTED_ERRORS = 10
# The error is judged on so many, and never on fewer: a small audit misses the rare large errors.
ERROR_ROWS = 50


def wanted(config: Config, history: History) -> tuple[int, str]:
    """The number of rows, and what limits it."""
    stop, pending = config.stop, len(history.pending)
    if _is_reached(stop, history):
        return 0, "target"
    room = max(0, config.batch.size - pending)
    if stop.label_budget is not None:
        left = max(0, stop.label_budget - len(history.answered) - pending)
        if left <= room:
            return left, "budget"
    return room, "pending"


def _is_reached(stop: Stop, history: History) -> bool:
    """One night's audit is too small to prove much, and the first nights' are long out of date."""
    if target := stop.target_accuracy:
        found = recent_estimate(history, EXPECTED_ERRORS / (1 - target))
        return found is not None and found["low"] >= target
    if target := stop.target_error:
        found = recent_estimate(history, ERROR_ROWS)
        return found is not None and found["audited"] >= ERROR_ROWS and found["high"] <= target
    return False
