"""How a study of classes and a study of numbers differ."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dal.errors import DalError
from dal.formats.classes import plainest
from dal.formats.numeric_labels import is_copy, readings
from dal.study import estimates
from dal.study.votes import Medians, Tally


class Task(ABC):
    name: str
    numeric: bool
    # The kind of a label's record, and the column that says how sure a guess is.
    kind: str
    certainty: str
    # In the status: the name of what an audit measures, and of the change between two rounds.
    measure: str
    change: str
    tally: type[Tally]

    def need_classes(self, option: str) -> None:
        if self.numeric:
            raise DalError(f"{option} has no meaning for regression, whose labels are numbers")

    @abstractmethod
    def column(self, labels: Sequence[Any]) -> pd.Series:
        """Labels or guesses, with None for a gap, as a column that alters none of them."""

    @abstractmethod
    def is_among(self, cell: Any, labels: Collection[Any]) -> bool:
        """Whether a file's cell may be one of these labels, however it was saved."""

    @abstractmethod
    def losses(self, one: pd.Series, other: pd.Series) -> pd.Series:
        """How far apart two columns of stored labels are, row by row."""

    @abstractmethod
    def estimate(self, losses: np.ndarray) -> dict[str, Any]:
        """The measure from a random sample: its `estimate`, `low` and `high`."""

    @abstractmethod
    def summary(self, labels: Collection[Any]) -> dict[str, Any]:
        """What the status says of the current labels."""


class Classification(Task):
    name, numeric, kind, certainty = "classify", False, "class", "confidence"
    measure, change, tally = "accuracy", "share", Tally

    def column(self, labels: Sequence[Any]) -> pd.Series:
        return pd.Series(labels, dtype=object)

    def is_among(self, cell: Any, labels: Collection[Any]) -> bool:
        return plainest(cell) in map(plainest, labels)

    def losses(self, one: pd.Series, other: pd.Series) -> pd.Series:
        return (one != other).astype(float)

    def estimate(self, losses: np.ndarray) -> dict[str, Any]:
        return estimates.accuracy(losses)

    def summary(self, labels: Collection[Any]) -> dict[str, Any]:
        return {"classes": dict(Counter(labels).most_common())}


class Regression(Task):
    name, numeric, kind, certainty = "regress", True, "number", "std"
    measure, change, tally = "error", "amount", Medians

    def column(self, labels: Sequence[Any]) -> pd.Series:
        given = [label for label in labels if label is not None]
        if given and all(isinstance(label, int) and abs(label) < 2**63 for label in given):
            return pd.Series(labels, dtype="int64" if len(given) == len(labels) else "Int64")
        return pd.Series(labels, dtype=float if all(float(n) == n for n in given) else object)

    def is_among(self, cell: Any, labels: Collection[Any]) -> bool:
        return any(is_copy(given, known) for given in readings(cell).values() for known in labels)

    def losses(self, one: pd.Series, other: pd.Series) -> pd.Series:
        return (one.astype("float64[pyarrow]") - other.astype("float64[pyarrow]")).abs()

    def estimate(self, losses: np.ndarray) -> dict[str, Any]:
        return estimates.mean_error(losses)

    def summary(self, labels: Collection[Any]) -> dict[str, Any]:
        if not labels:
            return {"classes": {}, "values": None}
        quartiles = np.quantile(np.fromiter(labels, float), [0.25, 0.5, 0.75]).tolist()
        values = min(labels), *quartiles, max(labels)
        names = "min", "lower_quartile", "median", "upper_quartile", "max"
        return {"classes": {}, "values": dict(zip(names, values, strict=True))}


TASKS = {task.name: task for task in (Classification(), Regression())}
