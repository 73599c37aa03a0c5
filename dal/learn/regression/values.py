"""What a regression model is given, and what it returns."""

from dataclasses import dataclass
from typing import Any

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


def standardised(values: np.ndarray, centred: bool = True) -> tuple[np.ndarray, Any, Any]:
    """Each column as `centre + unit * scaled`, with `scaled` of unit size. No square overflows."""
    largest = np.abs(values).max(axis=0)
    largest = np.where(largest > 0, largest, 1)
    centre = np.median(values / largest, axis=0) * centred
    scaled = values / largest - centre
    unit = np.sqrt((scaled**2).mean(axis=0))
    return scaled / np.where(unit > 0, unit, 1), centre * largest, unit * largest
