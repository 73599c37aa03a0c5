"""The default strategy: uncertainty-weighted kernel TED, with a share for exploration."""

from dataclasses import dataclass, replace

import numpy as np

from dal.design.farthest import farthest_first
from dal.design.protocol import Picks, Round
from dal.design.shortlist import shortlist_ted
from dal.errors import DalError
from dal.progress import stage

# The model's margins are small even where it is right, so only a high power singles out its doubts.
DOUBT_POWER = 5
# Keeps rows that the model is sure of in the draw, for when nothing else is left.
LEAST_IMPORTANCE = 1e-9


@dataclass(frozen=True)
class Auto:
    """`exploration` is the share of a batch that goes to the rows farthest from every label."""

    exploration: float = 0.1

    def __post_init__(self) -> None:
        if not 0 <= self.exploration < 1:
            raise DalError(f"exploration must be from 0 to below 1, not {self.exploration}")

    def select(self, round: Round, n: int) -> Picks:
        doubt = round.beliefs.uncertainty.astype(np.float64) ** DOUBT_POWER
        importance = np.maximum(doubt, LEAST_IMPORTANCE)
        features, n_far = round.space.joined, int(self.exploration * n)
        with stage("Selecting the batch", passes=6):
            nodes, gains = shortlist_ted(round, features, importance, n - n_far)
            if not n_far:
                return Picks(nodes, gains, "informative")
            far, _ = farthest_first(_after(round, nodes), n_far)
        reasons = ["informative"] * len(nodes) + ["far from every label"] * n_far
        return Picks(np.concatenate([nodes, far]), np.append(gains, np.zeros(n_far)), reasons)


def _after(round: Round, picked: np.ndarray) -> Round:
    eligible = round.eligible.copy()
    eligible[picked] = False
    return replace(round, pending=np.union1d(round.pending, picked), eligible=eligible)
