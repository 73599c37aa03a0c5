"""The open-set methods as scikit-learn estimators. As in `dal predict`, they judge the novelty of
the pool's rows, and the default model guesses the classes.
"""

import warnings
from typing import Any, Self

import numpy as np

from dal.errors import DalWarning
from dal.graph import Space
from dal.learn import Labelled, graph_estimators
from dal.openset.auto import auto_novelty
from dal.openset.novelty import DEFAULT_RATE, check_rate
from dal.openset.reach import distance_to
from dal.openset.srosr import srosr_novelty
from dal.openset.wsvm import wsvm_novelty


class Auto(graph_estimators.Auto):
    """`fit` also sets, for each row, `novelty_` (higher is less like any known class) and `novel_`.

    About `false_alarm_rate` of the known classes' rows are marked novel.
    """

    _method = staticmethod(auto_novelty)

    def __init__(
        self,
        false_alarm_rate: float = DEFAULT_RATE,
        *,
        n_neighbors: int = 10,
        metric: str = "euclidean",
        scale: str = "auto",
    ):
        super().__init__(n_neighbors, metric=metric, scale=scale)
        self.false_alarm_rate = false_alarm_rate

    def fit(self, X: Any, y: Any) -> Self:
        check_rate(self.false_alarm_rate)
        return super().fit(X, y)

    def _fit(self, space: Space, labelled: Labelled) -> np.ndarray:
        novelty = self._method(space, labelled, distance_to(space, labelled.nodes))
        if caveat := novelty.caveat(self.false_alarm_rate):
            warnings.warn(caveat, DalWarning, stacklevel=4)
        self.novelty_ = novelty.score[space.layout.node_of_row]
        self.novel_ = novelty.flagged(self.false_alarm_rate)[space.layout.node_of_row]
        return super()._fit(space, labelled)


class WSVM(Auto):
    """Like `Auto`, with the novelty from Weibull-calibrated SVMs."""

    _method = staticmethod(wsvm_novelty)


class SROSR(Auto):
    """Like `Auto`, with the novelty from sparse codes and Pareto tails."""

    _method = staticmethod(srosr_novelty)
