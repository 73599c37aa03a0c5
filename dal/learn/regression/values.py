"""What a regression model is given, and what it returns."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Measured:
    """One entry for each labelled row. Copies share a node, so a node may repeat."""

    nodes: np.ndarray
    values: np.ndarray


@dataclass(frozen=True, eq=False)
class Estimates:
    """The mean and standard deviation of the label that each node would get."""

    mean: np.ndarray
    std: np.ndarray
    # The same for each labelled row, from the other labels alone.
    left_out_mean: np.ndarray
    left_out_std: np.ndarray
