"""Many small SVMs on one kernel matrix, solved two rows at a time (Fan, Chen and Lin, 2005).

scikit-learn would spend longer on checking and copying each problem than this does on solving it.
"""

import numba
import numpy as np

from dal.errors import ConvergenceError

TOL = 1e-4
STEPS_PER_ROW = 10_000


def solve_svm(
    kernel: np.ndarray, rows: np.ndarray, targets: np.ndarray, limits: np.ndarray, start: np.ndarray
) -> tuple[np.ndarray, float, np.ndarray]:
    """Minimise ½ w′Kw - targets′w on these rows, with Σw as at the start and w from 0 to `limits`.

    It gives the weights w, the bias b, and the rows' scores Kw + b.
    """
    weights, lower, upper = start.copy(), np.minimum(limits, 0), np.maximum(limits, 0)
    used = np.flatnonzero(start)
    slopes = start[used] @ kernel[rows[used]][:, rows] - targets
    if not _descend(kernel, rows, lower, upper, weights, slopes):
        raise ConvergenceError("an SVM did not converge")
    rising, falling = weights < upper, weights > lower
    free = rising & falling
    bias = (
        -slopes[free].mean() if free.any() else -(slopes[rising].min() + slopes[falling].max()) / 2
    )
    return weights, bias, slopes + targets + bias


@numba.njit(nogil=True, cache=True)
def _descend(
    kernel: np.ndarray,
    rows: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    weights: np.ndarray,
    slopes: np.ndarray,
) -> bool:
    """Move weight to the row of least slope, from the row with which that gains most.

    The kernel has a unit diagonal.
    """
    for _ in range(STEPS_PER_ROW * len(rows)):
        to, least = 0, np.inf
        for i in range(len(rows)):
            if slopes[i] < least and weights[i] < upper[i]:
                to, least = i, slopes[i]
        near, source, widest, best, step = kernel[rows[to]], 0, 0.0, 0.0, 0.0
        for i in range(len(rows)):
            gap = slopes[i] - least
            if gap > 0 and weights[i] > lower[i]:
                widest, bend = max(widest, gap), max(2 - 2 * near[rows[i]], 1e-12)
                if gap * gap > best * bend:
                    source, best, step = i, gap * gap / bend, gap / bend
        if widest < TOL:
            return True
        room, spare = upper[to] - weights[to], weights[source] - lower[source]
        step, far = min(step, room, spare), kernel[rows[source]]
        weights[to] = upper[to] if step == room else weights[to] + step
        weights[source] = lower[source] if step == spare else weights[source] - step
        for i in range(len(rows)):
            slopes[i] += step * (near[rows[i]] - far[rows[i]])
    return False
