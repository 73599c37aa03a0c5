"""The default strategy: uncertainty-weighted kernel TED, with a share for exploration."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dal.design.exploration import exploration_share, explore
from dal.design.importance import importance
from dal.design.protocol import Picks, Round
from dal.design.shortlist import shortlist_ted
from dal.design.spacing import spaced
from dal.errors import DalError
from dal.progress import stage


@dataclass(frozen=True)
class Auto:
    """`exploration` is the share of a batch that looks for new classes.

    By default it follows the rate at which they have been turning up.
    """

    exploration: float | None = None

    def __post_init__(self) -> None:
        if self.exploration is not None and not 0 <= self.exploration < 1:
            raise DalError(f"exploration must be from 0 to below 1, not {self.exploration}")

    def select(self, round: Round, n: int) -> Picks:
        return spaced(round, n, partial(self._select, importance(round)))

    def _select(self, weights: np.ndarray, round: Round, n: int, radius: float) -> Picks:
        share = exploration_share(round.labelled) if self.exploration is None else self.exploration
        features, n_far = round.space.joined, int(share * n)
        with stage("Selecting the batch", passes=6):
            nodes, gains = shortlist_ted(round, features, weights, n - n_far, radius)
            far, reasons = explore(round, nodes, n_far)
        reasons = ["informative"] * len(nodes) + reasons
        return Picks(np.append(nodes, far), np.append(gains, np.zeros(n_far)), reasons)
