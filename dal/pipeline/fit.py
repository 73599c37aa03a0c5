"""What one set of labels says of every node. Each part is made when first used, and cached."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
import pandas as pd

from dal.errors import DalWarning
from dal.graph import Arrays, Space
from dal.learn import Labelled
from dal.openset import Novelty, beyond_reach, distance_to


class Fit(ABC):
    """`positions` are the labelled rows, sorted. `answers` are their labels, as numbers."""

    # The column that says how sure a guess is.
    certainty: str

    def __init__(
        self,
        space: Space,
        model: str,
        positions: np.ndarray,
        labelled: Labelled,
        answers: np.ndarray,
    ) -> None:
        self.space, self.model, self.positions, self.labelled = space, model, positions, labelled
        self._shelf = space.shelf.within(positions, answers)
        self._parts: dict[str, Arrays] = {}
        self._flags: dict[tuple[str, float], tuple[np.ndarray, np.ndarray]] = {}

    @property
    @abstractmethod
    def uncertainty(self) -> np.ndarray:
        """For each node, from 0 to 1."""

    @abstractmethod
    def table(self, rows: np.ndarray | slice) -> pd.DataFrame:
        """`label, predicted` and the certainty, for these positions."""

    @abstractmethod
    def suspects(self, n: int) -> pd.DataFrame:
        """`position, gain, predicted`, the certainty and `reason`; the gain is the suspicion."""

    @abstractmethod
    def _novelty(self, open_set: str) -> Novelty: ...

    @property
    def distance(self) -> np.ndarray:
        if not len(nodes := self.labelled.nodes):
            return np.full(self.space.layout.n_nodes, np.inf, np.float32)
        return self._part("distance", lambda: {"nearest": distance_to(self.space, nodes)})[
            "nearest"
        ]

    @property
    def cut_off(self) -> np.ndarray:
        """Whether a node is out of every label's reach, so that a guess there means nothing."""
        if not len(self.positions):
            return np.zeros(self.space.layout.n_nodes, bool)

        def build() -> Arrays:
            return {"mask": beyond_reach(self.space, self.labelled, lambda: self.distance)}

        return self._part("cut-off", build)["mask"]

    def novel(self, open_set: str, rate: float) -> tuple[np.ndarray, np.ndarray]:
        """For each node, whether it is unlike the labelled ones, and its score."""
        if not len(self.positions):
            return self.cut_off, np.full(self.space.layout.n_nodes, np.nan, np.float32)
        if (open_set, rate) not in self._flags:
            parts = self._part(f"novelty-{open_set}", lambda: vars(self._novelty(open_set)))
            novelty = Novelty(**parts)
            if caveat := novelty.caveat(rate):
                warnings.warn(caveat, DalWarning, stacklevel=2)
            self._flags[open_set, rate] = novelty.flagged(rate), novelty.score
        return self._flags[open_set, rate]

    def _label_numbers(self, rows: np.ndarray | slice) -> np.ndarray:
        """For each of these rows, its place in `positions`, or -1 if it has no label."""
        places = np.full(len(self.space.layout.node_of_row), -1, np.int32)
        places[self.positions] = np.arange(len(self.positions))
        return places[rows]

    def _part(self, name: str, build: Callable[[], Arrays]) -> Arrays:
        # On Python 3.11 `cached_property` would make simultaneous fits wait for one lock.
        if name not in self._parts:
            self._parts[name] = self._shelf.arrays(name, build)
        return self._parts[name]
