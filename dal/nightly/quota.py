"""How many rows a night asks for."""

from dal.nightly.config import Config
from dal.study.accuracy import audit_facts, interval
from dal.study.history import History

# Accuracy is judged on so many audit rows that a model just on target would get these many wrong.
EXPECTED_ERRORS = 10


def wanted(config: Config, history: History) -> tuple[int, str]:
    """The number of rows, and what limits it."""
    stop, pending = config.stop, len(history.pending)
    if stop.target_accuracy and _is_reached(stop.target_accuracy, history):
        return 0, "target"
    room = max(0, config.batch.size - pending)
    if stop.label_budget is not None:
        left = max(0, stop.label_budget - len(history.answered) - pending)
        if left <= room:
            return left, "budget"
    return room, "pending"


def _is_reached(target: float, history: History) -> bool:
    """One night's audit is too small to prove much, and the first nights' are long out of date."""
    right = audited = 0
    for audit in reversed(audit_facts(history)["audits"]):
        right, audited = right + audit["right"], audited + audit["audited"]
        if audited >= EXPECTED_ERRORS / (1 - target):
            break
    return interval(right, audited)[0] >= target
