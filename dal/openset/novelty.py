"""Scores of novelty, and the threshold that a false-alarm rate stands for."""

from dataclasses import dataclass
from math import ceil
from numbers import Real
from typing import Self

import numpy as np

from dal.errors import DalError
from dal.graph import Space
from dal.learn import Labelled
from dal.openset.reach import beyond_reach

DEFAULT_RATE = 0.01


def check_rate(rate: float) -> None:
    if not (isinstance(rate, Real) and 0 < float(rate) < 1):
        raise DalError(f"the false-alarm rate must be a number between 0 and 1, not {rate!r}")


@dataclass(frozen=True, eq=False)
class Novelty:
    """Arrays only, and none depends on the rate, so that they can be cached."""

    score: np.ndarray  # for each node; higher is less like any known class
    held_out: np.ndarray  # what labelled nodes score without their own label
    open_rows: np.ndarray  # for each node, the rows that it stands for; 0 if it has a label
    cut_off: np.ndarray  # for each node, whether it is `beyond_reach`

    @classmethod
    def of(cls, space: Space, labelled: Labelled, distance: np.ndarray, score: np.ndarray) -> Self:
        """`labelled` has distinct nodes, and each was scored without its own label."""
        score, open_rows = score.astype(np.float32), space.layout.counts.copy()
        # Without its only label a class is unknown, so that score is no false alarm.
        has_peers = np.bincount(labelled.classes)[labelled.classes] > 1
        held_out = score[labelled.nodes[has_peers]]
        score[labelled.nodes], open_rows[labelled.nodes] = score.min(), 0
        return cls(score, held_out, open_rows, beyond_reach(space, labelled, lambda: distance))

    def flagged(self, rate: float) -> np.ndarray:
        """For each node, whether it is novel. About `rate` of the known classes' rows are."""
        if self.caveat(rate) or not self.open_rows.any():
            return self.cut_off
        return self.cut_off | (self.score > self._threshold(rate))

    def caveat(self, rate: float) -> str | None:
        """Why `flagged` cannot keep to this rate, if it cannot."""
        check_rate(rate)
        if len(self.held_out) * rate >= 1:
            return None
        return (
            f"a false-alarm rate of {rate:g} takes {ceil(1 / rate):,} labels to calibrate, and "
            f"there are {len(self.held_out):,} (not counting copies, or a class's only label); "
            "only rows that are cut off from every label are marked novel"
        )

    def _threshold(self, rate: float) -> float:
        # A new row exceeds the k-th highest of n like it with probability k / (n + 1).
        of_labels = np.quantile(self.held_out, 1 - rate, method="weibull")
        # Labels that were chosen for being hard put that too high. The pool's own quantile is
        # also safe, as rows of unknown classes can only raise it.
        of_pool = np.quantile(self.score, 1 - rate, method="inverted_cdf", weights=self.open_rows)
        return float(min(of_labels, of_pool))
