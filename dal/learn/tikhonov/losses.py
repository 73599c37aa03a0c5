"""The three losses, and what they are measured against."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit

from dal.blocks import even_spans

MIXES = 32


@dataclass(frozen=True, eq=False)
class Targets:
    """A row of numbers for each label; or its class, which stands for a row of ±1."""

    given: np.ndarray
    columns: np.ndarray  # which of the numbers, or of the classes, are to be fitted

    @classmethod
    def of_numbers(cls, values: np.ndarray) -> Self:
        return cls(values, np.arange(values.shape[1]))

    @classmethod
    def of_classes(cls, classes: np.ndarray, n_classes: int) -> Self:
        """Two classes need only the second one's column."""
        return cls(classes, np.arange(n_classes)[n_classes == 2 :])

    @property
    def are_classes(self) -> bool:
        return self.given.ndim == 1

    def __len__(self) -> int:
        return len(self.given)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        return replace(self, given=self.given[rows])

    def only(self, which: slice | np.ndarray) -> Self:
        return replace(self, columns=self.columns[which])

    def dense(self) -> np.ndarray:
        if self.are_classes:
            return np.where(self.given[:, None] == self.columns, 1.0, -1.0)
        return self.given[:, self.columns]

    def groups(self, most: int) -> list[tuple[slice, Self]]:
        return [(span, self.only(span)) for span in even_spans(len(self.columns), most)]

    def sketched(self) -> np.ndarray:
        """The columns, or if many, random mixes of them with the same expected mean square."""
        if (count := len(self.columns)) <= MIXES:
            return self.dense()
        mix = np.random.default_rng(0).choice([-1.0, 1.0], (count, MIXES)) / np.sqrt(count)
        return np.sum([group.dense() @ mix[span] for span, group in self.groups(256)], axis=0)

    def telling(self) -> np.ndarray:
        """Whether leaving a row out says anything. A class's only label is bound to be missed."""
        if self.are_classes:
            return np.bincount(self.given)[self.given] > 1
        return np.full(len(self), len(self) > 1)


@dataclass(frozen=True)
class Square:
    def value(self, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return (scores - targets) ** 2

    def derivatives(self, scores: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The slope and the curvature, which all columns share."""
        return 2 * (scores - targets), np.full((len(scores), 1), 2, np.float32)


@dataclass(frozen=True)
class Softplus:
    """width · log(1 + exp((margin - y f) / width)). As the width vanishes it becomes a hinge."""

    margin: float
    width: float

    def value(self, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return self.width * np.logaddexp(0, (self.margin - targets * scores) / self.width)

    def derivatives(self, scores: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # Smaller shares would become denormal in later products, which is many times slower.
        share = expit(((self.margin - targets * scores) / self.width).clip(-30, 30))
        return -targets * share, share * (1 - share) / self.width


Loss = Square | Softplus
SQUARE, LOGISTIC = Square(), Softplus(0, 1)
# Newton's method needs the corner rounded. The exact solver does not round it.
HINGE = Softplus(1, 0.125)
# From far away it needs far fewer steps if the corner is wider.
WIDE_HINGE = Softplus(1, 0.4)
