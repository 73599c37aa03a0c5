"""What a model is given and what it returns, and class scores too wide to hold whole."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from dal.blocks import Blocks, even_spans, per_wave, strips

# Wider scores fall out of the cache between the neighbours that read them.
WIDEST_GROUP = 128

# Gives the nodes' scores for some of the classes, as unnormalised probabilities.
Scores = Callable[[slice], Blocks]


@dataclass(frozen=True, eq=False)
class Labelled:
    """One entry for each labelled row. Copies share a node, so a node may repeat."""

    nodes: np.ndarray
    classes: np.ndarray  # numbered from 0; every class has a label
    n_classes: int

    def one_hot(self) -> np.ndarray:
        return (self.classes[:, None] == np.arange(self.n_classes)).astype(np.float32)

    def mask(self, n_nodes: int) -> np.ndarray:
        return np.bincount(self.nodes, minlength=n_nodes) > 0

    def by_block(self, like: Blocks) -> Blocks:
        """For each block, its own labels, with nodes counted from the block's start."""
        owners = np.searchsorted(like.starts, self.nodes, side="right") - 1
        return like.each(
            Labelled(self.nodes[owners == b] - start, self.classes[owners == b], self.n_classes)
            for b, start in enumerate(like.starts[:-1])
        )

    def clamp(self, scores: np.ndarray, columns: slice) -> np.ndarray:
        """Set the labelled rows of `scores`, which has these classes, to their labels' shares."""
        scores[self.nodes] = 0
        shares = 1 / np.bincount(self.nodes)[self.nodes]
        inside = (columns.start <= self.classes) & (self.classes < columns.stop)
        np.add.at(
            scores, (self.nodes[inside], self.classes[inside] - columns.start), shares[inside]
        )
        return scores


@dataclass(frozen=True, eq=False)
class Guesses:
    """For each node: the best class (-1 for none), its probability, and its lead over the next."""

    best: np.ndarray
    confidence: np.ndarray
    margin: np.ndarray

    @classmethod
    def constant(cls, n_nodes: int, best: int, confidence: float) -> Self:
        return cls(
            np.full(n_nodes, best, np.int32),
            np.full(n_nodes, confidence, np.float32),
            np.zeros(n_nodes, np.float32),
        )


class TopScores(NamedTuple):
    """A block's highest scores in each row, in no order, with their classes."""

    classes: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, kept: int) -> "TopScores":
        if scores.shape[1] <= kept:
            return cls(
                np.tile(np.arange(scores.shape[1], dtype=np.int16), (len(scores), 1)), scores
            )
        classes = np.argpartition(scores, -kept, axis=1)[:, -kept:]
        return cls(classes.astype(np.int16), np.take_along_axis(scores, classes, 1))

    def dense(self, columns: slice) -> np.ndarray:
        inside = (columns.start <= self.classes) & (self.classes < columns.stop)
        scores = np.zeros((len(self.classes), columns.stop - columns.start), np.float32)
        scores[np.nonzero(inside)[0], self.classes[inside] - columns.start] = self.values[inside]
        return scores


class _Leaders(NamedTuple):
    best: np.ndarray
    first: np.ndarray
    second: np.ndarray
    total: np.ndarray


def folds(classes: np.ndarray, count: int) -> np.ndarray:
    """For each label, its fold. The labels of a class are dealt out in turn."""
    return np.argsort(np.argsort(classes, kind="stable")) % count


def class_sums(rows: np.ndarray, classes: np.ndarray, n_classes: int) -> np.ndarray:
    """The sum of each class's rows, in float64."""
    cells = np.ones(len(rows)), (classes, np.arange(len(rows)))
    return sparse.csr_array(cells, (n_classes, len(rows))) @ rows


def class_groups(n_nodes: int, n_classes: int) -> list[slice]:
    """As many classes at a time as fit in memory. A solve holds about four arrays of scores."""
    return even_spans(n_classes, min(per_wave(2 * n_nodes), WIDEST_GROUP))


def guess_in_groups(scores: Scores, n_nodes: int, n_classes: int) -> Guesses:
    """Guesses from `scores(columns)`, asked for as many classes at a time as fit in memory.

    Scores are read as unnormalised probabilities. A row with none above zero gets no guess.
    """
    leaders = None
    for columns in class_groups(n_nodes, n_classes):
        leaders = scores(columns).map(_lead, columns.start, leaders).persist()
    assert leaders is not None
    return _guesses(leaders)


def guess_by_rows(probabilities: Callable[[np.ndarray], np.ndarray], features: Blocks) -> Guesses:
    """Guesses from a function that gives each row's probabilities for all classes."""
    return _guesses(features.map(_lead_by_strips, probabilities))


def _lead_by_strips(
    rows: np.ndarray, probabilities: Callable[[np.ndarray], np.ndarray]
) -> _Leaders:
    parts = [_lead(probabilities(rows[strip]), 0, None) for strip in strips(len(rows), 64)]
    return _Leaders(*map(np.concatenate, zip(*parts, strict=True)))


def _guesses(leaders: Blocks) -> Guesses:
    best, first, second, total = map(np.concatenate, zip(*leaders.compute(), strict=True))
    total = np.where(total > 0, total, np.float32(np.nan))
    margin = np.nan_to_num((first - second) / total)
    return Guesses(np.where(first > 0, best, -1).astype(np.int32), first / total, margin)


def _lead(scores: np.ndarray, start: int, earlier: _Leaders | None) -> _Leaders:
    scores = np.maximum(scores, 0, dtype=np.float32)
    best, total, rows = scores.argmax(axis=1), scores.sum(axis=1), np.arange(len(scores))
    first = scores[rows, best]
    scores[rows, best] = 0
    here = _Leaders(best + start, first, scores.max(axis=1), total)
    if earlier is None:
        return here
    second = np.max([here.second, earlier.second, np.minimum(first, earlier.first)], axis=0)
    best = np.where(first > earlier.first, here.best, earlier.best)
    return _Leaders(best, np.maximum(first, earlier.first), second, total + earlier.total)
