"""Products with a matrix that may be upper triangular, whose zeros are then mostly skipped.

SciPy's triangular product would hold the GIL.
"""

from collections.abc import Callable

import numpy as np

from dal.blocks import even_spans

STEP_COLUMNS = 192


def times(matrix: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """`rows @ matrix` as a function of the rows."""
    steps = even_spans(matrix.shape[1], STEP_COLUMNS)
    if len(steps) == 1 or any(matrix[step.stop :, step].any() for step in steps):
        return lambda rows: rows @ matrix
    return lambda rows: np.hstack([rows[:, : s.stop] @ matrix[: s.stop, s] for s in steps])
