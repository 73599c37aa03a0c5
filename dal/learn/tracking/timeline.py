"""When the frames were taken, and which of them say nothing about their outputs."""

import warnings
from typing import NamedTuple, Self

import numpy as np
from scipy.ndimage import median_filter

from dal.blocks import Blocks
from dal.errors import DalWarning, listed
from dal.graph import squared_norms

WINDOW = 15
# In units of a typical frame's length, and of the jump that nine frames in ten stay below.
LEAST_JUMP, RARE_JUMP = 0.5, 5


class Timeline(NamedTuple):
    times: np.ndarray  # rising whole steps
    glitches: np.ndarray = np.empty(0, np.int64)

    @classmethod
    def of(cls, rows: Blocks, times: np.ndarray, annotated: np.ndarray) -> Self:
        """A blank or wild frame lies much nearer to or farther from the middle than those around.

        The map could not fit it, and would be bent everywhere by trying. A brief event looks the
        same, so there are no glitches once one such frame is annotated.
        """
        lengths = np.sqrt(rows.map(squared_norms).gather())
        jumps = abs(lengths - median_filter(lengths, WINDOW, mode="reflect"))
        wild = jumps > max(LEAST_JUMP, RARE_JUMP * float(np.quantile(jumps, 0.9)))
        if not wild.any() or wild[annotated].any():
            return cls(times)
        message = (
            f"the dynamics bridge frames that look blank or wild: {listed(times[wild])} "
            "(counting from 0); if they show real events, annotate one of them"
        )
        warnings.warn(message, DalWarning, stacklevel=2)
        return cls(times, np.flatnonzero(wild))
