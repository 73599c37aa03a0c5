"""What one set of labels says of every node. Each part is made when first used, and cached."""

import warnings
from collections.abc import Callable, Hashable, Mapping

import numpy as np
import pandas as pd

from dal.errors import DalWarning, look_up
from dal.graph import Arrays, Space
from dal.learn import MODELS, Guesses, Labelled
from dal.openset import OPEN_SET, Novelty, beyond_reach, distance_to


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
    def cut_off(self) -> np.ndarray:
        """Whether a node is out of every label's reach, so that a guess there means nothing."""
        if not self.classes:
            return np.zeros(self.space.layout.n_nodes, bool)

        def build() -> Arrays:
            return {"mask": beyond_reach(self.space, self.labelled, self.distance)}

        return self._part("cut-off", build)["mask"]

    @property
    def uncertainty(self) -> np.ndarray:
        return np.where(self.cut_off, np.float32(1), 1 - self.guesses.margin)

    def novel(self, open_set: str, rate: float) -> tuple[np.ndarray, np.ndarray]:
        """For each node, whether it is of no known class, and its score."""
        if not self.classes:
            return self.cut_off, np.full(self.space.layout.n_nodes, np.nan, np.float32)

        def build() -> Arrays:
            return vars(OPEN_SET[open_set](self.space, self.labelled, self.distance))

        novelty = Novelty(**self._part(f"novelty-{open_set}", build))
        if caveat := novelty.caveat(rate):
            warnings.warn(caveat, DalWarning, stacklevel=2)
        return novelty.flagged(rate), novelty.score

    def table(self, rows: np.ndarray | slice) -> pd.DataFrame:
        """`label, predicted, confidence` for these positions."""
        layout = self.space.layout
        given = np.full(len(layout.node_of_row), -1, np.int32)
        given[self.positions] = self.labelled.classes
        given, nodes = given[rows], layout.node_of_row[rows]
        # A row that is cut off is at least as likely to be of a class that the model lacks.
        ceiling = np.where(self.cut_off[nodes], np.float32(1 / (len(self.classes) + 1)), 1)
        confidence = np.minimum(self.guesses.confidence[nodes], ceiling)
        return pd.DataFrame(
            {
                "label": self.named(given),
                "predicted": self.named(np.where(given < 0, self.guesses.best[nodes], given)),
                "confidence": np.where(given < 0, confidence, np.float32(1)),
            }
        )

    def named(self, numbers: np.ndarray) -> pd.Series:
        """Classes as they were given, with a gap for -1. No 1 turns into 1.0 beside a 2.5."""
        kinds = {type(name) for name in self.classes}
        dtype = "str" if kinds <= {str} else None if len(kinds) == 1 else object
        names = pd.array(self.classes, dtype=dtype)
        return pd.Series(names.take(numbers, allow_fill=True), dtype=names.dtype)

    def _part(self, name: str, build: Callable[[], Arrays]) -> Arrays:
        # On Python 3.11 `cached_property` would make simultaneous fits wait for one lock.
        if name not in self._parts:
            self._parts[name] = self._shelf.arrays(name, build)
        return self._parts[name]
