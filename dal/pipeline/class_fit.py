"""The fit to labels that are classes."""

from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd

from dal.errors import DalError, look_up
from dal.graph import Space
from dal.learn import MODELS, WITHOUT_GRAPH, Guesses, Labelled
from dal.learn.held_out import held_out
from dal.openset import OPEN_SET, Novelty
from dal.pipeline.fit import Fit
from dal.progress import stage


class ClassFit(Fit):
    certainty = "confidence"

    def __init__(self, space: Space, labels: Mapping[int, Hashable], model: str = "auto") -> None:
        self._fit = look_up("model", model, MODELS)
        # Rows and classes are sorted, so that the order of labelling changes nothing.
        positions = np.sort(np.fromiter(labels, np.int64, len(labels)))
        self.classes = sorted(set(labels.values()), key=str)
        number = {name: index for index, name in enumerate(self.classes)}
        numbers = np.array([number[labels[p]] for p in positions.tolist()], np.int32)
        labelled = Labelled(space.layout.node_of_row[positions], numbers, len(number))
        super().__init__(space, model, positions, labelled, numbers)

    @property
    def guesses(self) -> Guesses:
        if not self.classes:
            return Guesses.constant(self.space.layout.n_nodes, best=-1, confidence=np.nan)
        name = f"guesses-{self.model}"
        return Guesses(**self._part(name, lambda: vars(self._fit(self.space, self.labelled))))

    @property
    def uncertainty(self) -> np.ndarray:
        return np.where(self.cut_off, np.float32(1), 1 - self.guesses.margin)

    def table(self, rows: np.ndarray | slice) -> pd.DataFrame:
        """`label, predicted, confidence` for these positions."""
        given = np.append(self.labelled.classes, -1)[self._label_numbers(rows)]
        nodes = self.space.layout.node_of_row[rows]
        confidence = self.guesses.confidence[nodes]
        if self.model not in WITHOUT_GRAPH:
            # A row that is cut off is at least as likely to be of a class that the model lacks.
            ceiling = np.where(self.cut_off[nodes], np.float32(1 / (len(self.classes) + 1)), 1)
            confidence = np.minimum(confidence, ceiling)
        return pd.DataFrame(
            {
                "label": self.named(given),
                "predicted": self.named(np.where(given < 0, self.guesses.best[nodes], given)),
                "confidence": np.where(given < 0, confidence, np.float32(1)),
            }
        )

    def suspects(self, n: int) -> pd.DataFrame:
        if len(self.classes) < 2 or len(np.unique(self.labelled.nodes)) < 2:
            raise DalError("labels can contradict each other only once there are two classes")
        with stage("Checking each label against the others", passes=3):
            held, probabilities = held_out(self.space, self.labelled)
        classes = self.labelled.classes[held]
        given = classes[:, None] == np.arange(len(self.classes))
        # Probabilities near zero are noise, which the floor keeps from deciding the ratio.
        floored = probabilities + min(0.02, 0.4 / len(self.classes))
        own, rival = floored[given], floored.max(axis=1, where=~given, initial=0)
        suspicion = rival / (own + rival)
        worst = np.lexsort((held, -suspicion))[:n]
        return pd.DataFrame(
            {
                "position": self.positions[held[worst]],
                "gain": suspicion[worst],
                "predicted": self.named(probabilities[worst].argmax(axis=1)),
                "confidence": probabilities[worst].max(axis=1),
                "reason": [f"labelled {self.classes[number]}" for number in classes[worst]],
            }
        )

    def named(self, numbers: np.ndarray) -> pd.Series:
        """Classes as they were given, with a gap for -1. No 1 turns into 1.0 beside a 2.5."""
        kinds = {type(name) for name in self.classes}
        dtype = "str" if kinds <= {str} else None if len(kinds) == 1 else object
        names = pd.array(self.classes, dtype=dtype)
        return pd.Series(names.take(numbers, allow_fill=True), dtype=names.dtype)

    def _novelty(self, open_set: str) -> Novelty:
        return OPEN_SET[open_set](self.space, self.labelled, self.distance)
