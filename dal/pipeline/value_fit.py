"""The fit to labels that are numbers."""

from collections.abc import Mapping
from math import isfinite
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from dal.errors import DalError, look_up
from dal.graph import Space
from dal.learn import Labelled
from dal.learn.regression import REGRESSORS, Estimates, Findings, Measured, fit_auto
from dal.openset import Novelty
from dal.openset.labels import distinct
from dal.openset.signs import remoteness
from dal.pipeline.fit import Fit

FEWEST_TO_COMPARE = 3


class ValueFit(Fit):
    """To whatever asks only where the labels are, they are all of one class."""

    certainty = "std"

    def __init__(self, space: Space, labels: Mapping[int, Any], model: str = "auto") -> None:
        self._fit = look_up("model", model, REGRESSORS)
        positions = np.sort(np.fromiter(labels, np.int64, len(labels)))
        self._given = [_checked(labels[p], p) for p in positions.tolist()]
        nodes, values = space.layout.node_of_row[positions], np.array(self._given, np.float64)
        self.measured = Measured(nodes, values)
        labelled = Labelled(nodes, np.zeros(len(nodes), np.int32), min(1, len(nodes)))
        super().__init__(space, model, positions, labelled, values)

    @property
    def estimates(self) -> Estimates:
        if self.model == "auto" or not len(self.positions):
            return self.findings
        name = f"estimates-{self.model}"
        return Estimates(**self._part(name, lambda: vars(self._fit(self.space, self.measured))))

    @property
    def findings(self) -> Findings:
        """All that the default model says, which is what designs and suspects go by."""
        return Findings(**self._part("findings", lambda: vars(fit_auto(self.space, self.measured))))

    @property
    def uncertainty(self) -> np.ndarray:
        std = self.estimates.std
        return (std / std.max()) ** 2 if std.max() > 0 else np.ones(len(std))

    def table(self, rows: np.ndarray | slice) -> pd.DataFrame:
        given, nodes = self._label_numbers(rows), self.space.layout.node_of_row[rows]
        mean, std = self.estimates.mean[nodes], self.estimates.std[nodes]
        mean[given >= 0], std[given >= 0] = self.measured.values[given[given >= 0]], 0
        # Whole numbers stay whole, as they were given.
        whole = bool(self._given) and all(
            isinstance(v, int) and abs(v) < 2**63 for v in self._given
        )
        labels = pd.array(self._given, dtype="Int64" if whole else "float64")
        label = pd.Series(labels.take(given, allow_fill=True))
        return pd.DataFrame({"label": label, "predicted": mean, "std": std})

    def suspects(self, n: int) -> pd.DataFrame:
        """The suspicion is how many standard deviations a label is from what the others predict."""
        if len(self.positions) < FEWEST_TO_COMPARE:
            raise DalError("labels can contradict each other only once there are three")
        mean, std, suspicion = self.findings.left_out.T
        worst = np.argsort(-suspicion, kind="stable")[:n]
        return pd.DataFrame(
            {
                "position": self.positions[worst],
                "gain": suspicion[worst],
                "predicted": mean[worst],
                "std": std[worst],
                "reason": [f"labelled {self._given[place]}" for place in worst],
            }
        )

    def _novelty(self, open_set: str) -> Novelty:
        labelled = distinct(self.labelled)
        score = remoteness(self.space, labelled, self.distance)
        return Novelty.of(self.space, labelled, self.distance, score)


def _checked(label: Any, position: int) -> Any:
    if isinstance(label, bool) or not isinstance(label, Real) or not isfinite(label):
        raise DalError(f"regression needs finite numbers, but row {position} has {label!r:.60}")
    return label
