"""What a random sample of losses says of the whole pool, with a 95% interval."""

from itertools import zip_longest
from typing import Any

import numpy as np

TAIL = 0.025
# The errors that a sample missed are allowed for by one more, this many times its largest.
UNSEEN = 3


def accuracy(wrong: np.ndarray) -> dict[str, Any]:
    count, right = len(wrong), int(len(wrong) - wrong.sum())
    return (_named(right / count, *interval(right, count)) if count else _named()) | {
        "right": right
    }


def interval(right: int, count: int) -> tuple[float, float]:
    """Clopper and Pearson's, which never covers less often than it says."""
    from scipy.special import betaincinv

    low = betaincinv(right, count - right + 1, TAIL) if right else 0.0
    high = betaincinv(right + 1, count - right, 1 - TAIL) if right < count else 1.0
    return float(low), float(high)


def mean_error(errors: np.ndarray) -> dict[str, Any]:
    """Clopper and Pearson's ends are quantiles of a randomly weighted mean of the sample and one
    more value, the best or the worst possible. Errors have no worst, so one is assumed.
    """
    if not len(errors):
        return _named()
    low = _quantile(np.append(errors, 0), TAIL)
    high = _quantile(np.append(errors, UNSEEN * errors.max()), 1 - TAIL)
    return _named(float(errors.mean()), low, high)


def _named(*figures: float) -> dict[str, Any]:
    return dict(zip_longest(("estimate", "low", "high"), figures))


def _quantile(values: np.ndarray, share: float) -> float:
    """Of the mean under flat Dirichlet weights, by the gamma law with its mean and variance."""
    from scipy.special import gammaincinv

    if not (mean := values.mean()):
        return 0.0
    shape = (len(values) + 1) / (values / mean).var()
    return float(mean * gammaincinv(shape, share) / shape)
