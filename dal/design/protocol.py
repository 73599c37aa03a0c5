"""What a strategy is given, and what it returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from dal.blocks import uniform
from dal.graph import Space
from dal.learn import Labelled
from dal.learn.regression import Findings


class Beliefs(Protocol):
    """What the labels say of each node. Each part is computed when it is first read."""

    @property
    def uncertainty(self) -> np.ndarray:
        """One minus the lead of the best class over the next; 1 where nothing is known.

        For regression, the variance of the guess as a share of the largest.
        """

    @property
    def distance(self) -> np.ndarray:
        """To the nearest labelled node; infinite with no labels."""


@dataclass(frozen=True, eq=False)
class Round:
    """Arrays have one entry for each node: a distinct row, in the order of `space.features`."""

    space: Space
    labelled: Labelled
    pending: np.ndarray  # the nodes that are out for labelling
    eligible: np.ndarray  # whether a node may be picked
    targets: np.ndarray  # how many of the rows that must be predicted well a node stands for
    beliefs: Beliefs
    random_state: int
    flagged: np.ndarray | None = None  # novel nodes, if the user named an open-set method
    findings: Callable[[], Findings] | None = None  # of the default model, if labels are numbers

    @property
    def taken(self) -> np.ndarray:
        """The labelled and pending nodes, on which a design is conditioned."""
        return np.union1d(self.labelled.nodes, self.pending)

    def uniform(self, purpose: str) -> np.ndarray:
        """A random number in (0, 1) for each node, fixed by the seed, the purpose and the row."""
        return uniform(self.random_state, purpose, self.space.layout.first_row)

    def best(self, scores: np.ndarray, n: int, among: np.ndarray | None = None) -> np.ndarray:
        """The n eligible nodes (or nodes of the mask `among`) of highest score, best first.

        Ties go to the lowest position in the pool.
        """
        nodes = np.flatnonzero(self.eligible if among is None else among)
        if 0 < n < len(nodes):
            nodes = nodes[scores[nodes] >= np.partition(scores[nodes], -n)[-n]]
        return nodes[np.lexsort((self.space.layout.first_row[nodes], -scores[nodes]))[:n]]


@dataclass(frozen=True, eq=False)
class Picks:
    """Nodes, best first, each with what it is expected to gain and why it was picked."""

    nodes: np.ndarray
    gains: np.ndarray
    reasons: str | Sequence[str] | np.ndarray


@runtime_checkable
class Strategy(Protocol):
    def select(self, round: Round, n: int) -> Picks:
        """Pick n distinct eligible nodes. There are at least n, and n is at least 1."""
