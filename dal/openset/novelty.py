"""Scores of novelty, and the threshold that a false-alarm rate stands for."""

from dataclasses import dataclass
from math import ceil
from numbers import Real

import numpy as np

from dal.errors import DalError

DEFAULT_RATE = 0.01


def check_rate(rate: float) -> None:
    if not (isinstance(rate, Real) and 0 < float(rate) < 1):
        raise DalError(f"the false-alarm rate must be a number between 0 and 1, not {rate!r}")


@dataclass(frozen=True, eq=False)
class Novelty:
    score: np.ndarray  # for each node; higher is less like any known class
    held_out: np.ndarray  # what labelled nodes score without their own label
    cut_off: np.ndarray  # for each node, whether it is `beyond_reach`

    @classmethod
    def unknown(cls, n_nodes: int) -> "Novelty":
        """What can be said before the first label."""
        return cls(np.full(n_nodes, np.nan, np.float32), np.zeros(0), np.zeros(n_nodes, bool))

    def flagged(self, rate: float) -> np.ndarray:
        """For each node, whether it is novel. About `rate` of the known classes' rows are."""
        if self.caveat(rate):
            return self.cut_off
        return self.score > np.quantile(self.held_out, 1 - rate, method="weibull")

    def caveat(self, rate: float) -> str | None:
        """Why `flagged` cannot keep to this rate, if it cannot."""
        check_rate(rate)
        if len(self.held_out) >= (needed := ceil(1 / rate)):
            return None
        return (
            f"a false-alarm rate of {rate:g} needs {needed:,} labels to calibrate and there are "
            f"{len(self.held_out):,}, so only rows that are cut off from every label are novel"
        )
