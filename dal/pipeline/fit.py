"""What one set of labels says of every node. Each part is made when first used, and cached."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from dal.errors import look_up
from dal.graph import Arrays, Space
from dal.learn import MODELS, Guesses, Labelled
from dal.openset import DEFAULT_RATE, OPEN_SET, Novelty, beyond_reach, distance_to


class Fit:
    def __init__(self, space: Space, labels: Mapping[int, Hashable], model: str = "auto") -> None:
        self.space, self.model, self._fit = space, model, look_up("model", model, MODELS)
        # Rows and classes are sorted, so that the order of labelling changes nothing.
        self.positions = np.sort(np.fromiter(labels, np.int64, len(labels)))
        self.classes = sorted(set(labels.values()), key=str)
        number = {name: index for index, name in enumerate(self.classes)}
        numbers = np.array([number[labels[p]] for p in self.positions.tolist()], np.int32)
        self.labelled = Labelled(space.layout.node_of_row[self.positions], numbers, len(number))
        self._shelf = space.shelf.within(self.positions, numbers)
        self._parts: dict[str, Arrays] = {}

    @property
    def guesses(self) -> Guesses:
        if not self.classes:
            return Guesses.constant(self.space.layout.n_nodes, best=-1, confidence=np.nan)
        name = f"guesses-{self.model}"
        return Guesses(**self._part(name, lambda: vars(self._fit(self.space, self.labelled))))

    @property
    def distance(self) -> np.ndarray:
        if not self.classes:
            return np.full(self.space.layout.n_nodes, np.inf, np.float32)
        nodes = self.labelled.nodes
        return self._part("distance", lambda: {"nearest": distance_to(self.space, nodes)})[
            "nearest"
        ]

    @property
    def novelty(self) -> Novelty:
        if not self.classes:
            return Novelty.unknown(self.space.layout.n_nodes)

        def build() -> Arrays:
            return vars(OPEN_SET["auto"](self.space, self.labelled, self.distance))

        return Novelty(**self._part("novelty", build))

    @property
    def uncertainty(self) -> np.ndarray:
        if not self.classes:
            return 1 - self.guesses.margin
        cut_off = beyond_reach(self.space, self.labelled, self.distance)
        return np.where(cut_off, np.float32(1), 1 - self.guesses.margin)

    def table(self, rows: np.ndarray | slice) -> pd.DataFrame:
        """`label, predicted, confidence, novel, novelty` for these positions."""
        layout = self.space.layout
        given = np.full(len(layout.node_of_row), -1, np.int32)
        given[self.positions] = self.labelled.classes
        given, nodes = given[rows], layout.node_of_row[rows]
        unknown = given < 0
        novel = self.novelty.flagged(DEFAULT_RATE)[nodes] & unknown
        confidence = self.guesses.confidence[nodes]
        # A novel row is at least as likely to be of a class that the model lacks.
        confidence[novel] = np.minimum(confidence[novel], 1 / (len(self.classes) + 1))
        names = _as_given(self.classes)
        predicted = np.where(unknown, self.guesses.best[nodes], given)
        return pd.DataFrame(
            {
                "label": pd.Series(names.take(given, allow_fill=True), dtype=names.dtype),
                "predicted": pd.Series(names.take(predicted, allow_fill=True), dtype=names.dtype),
                "confidence": np.where(unknown, confidence, np.float32(1)),
                "novel": novel,
                "novelty": self.novelty.score[nodes],
            }
        )

    def _part(self, name: str, build: Callable[[], Arrays]) -> Arrays:
        # On Python 3.11 `cached_property` would make simultaneous fits wait for one lock.
        if name not in self._parts:
            self._parts[name] = self._shelf.arrays(name, build)
        return self._parts[name]


def _as_given(classes: list[Hashable]) -> Any:
    """An array that can have gaps, and that turns no 1 into 1.0."""
    kinds = {type(name) for name in classes}
    if kinds <= {str}:
        return pd.array(classes, dtype="str")
    return pd.array(classes, dtype=None if len(kinds) == 1 else object)
