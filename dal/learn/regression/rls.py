"""Kernel ridge regression, in the units of the labels."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dal.blocks import Blocks
from dal.graph import Space
from dal.kernels import Kernel, choose_kernel
from dal.learn.regression.values import Estimates, Measured, standardised
from dal.learn.tikhonov import SQUARE, Solved, Targets, Tikhonov
from dal.learn.tikhonov.fit import rows_at
from dal.progress import stage


@dataclass(frozen=True, eq=False)
class RidgeRegression:
    solved: Solved
    centre: np.ndarray
    unit: np.ndarray

    @classmethod
    def fit(cls, method: Tikhonov, rows: Blocks, kernel: Kernel, values: np.ndarray) -> Self:
        """`values` have a column for each output."""
        scaled, centre, unit = standardised(values, centred=method.bias)
        return cls(method.fit(rows, kernel, Targets.of_numbers(scaled)), centre, unit)

    def predict(self, rows: np.ndarray) -> np.ndarray:
        return self.centre + self.unit * self.solved.scores(rows)


def fit_rls(space: Space, measured: Measured) -> Estimates:
    """Every row gets one standard deviation: the root mean square of the leave-one-out errors."""
    method, order = Tikhonov(SQUARE, any_width=True), np.argsort(measured.nodes, kind="stable")
    kernel = choose_kernel(space.features, space.scaling)
    with stage("Fitting the model", passes=10):
        rows = rows_at(space.features, measured.nodes[order], space.n_columns)
        model = RidgeRegression.fit(method, rows, kernel, measured.values[order, None])
    with stage("Scoring every row"):
        mean = space.features.map(model.predict).gather()[:, 0]
    assert model.solved.left_out_error is not None
    std = (model.unit[0] or np.nan) * np.sqrt(model.solved.left_out_error)
    return Estimates(mean, np.full(len(mean), std))
