"""The default strategy: uncertainty-weighted kernel TED, with a share for exploration."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dal.blocks import Blocks
from dal.design.exploration import LEAST_SHARE, exploration_share, explore, exploring_picks
from dal.design.importance import importance
from dal.design.protocol import Picks, Round
from dal.design.shortlist import Pick, pick_for_classes, pick_for_numbers, shortlist_ted
from dal.design.spacing import spaced
from dal.errors import DalError
from dal.progress import stage


@dataclass(frozen=True)
class Auto:
    """`exploration` is the share of a batch that looks for new classes.

    By default it follows the rate at which they have been turning up. For regression it is a tenth.
    """

    exploration: float | None = None

    def __post_init__(self) -> None:
        if self.exploration is not None and not 0 <= self.exploration < 1:
            raise DalError(f"exploration must be from 0 to below 1, not {self.exploration}")

    def select(self, round: Round, n: int) -> Picks:
        if round.findings is None:
            return spaced(round, n, partial(self._for_classes, importance(round)))
        findings = round.findings()
        weights = np.maximum(findings.magnification / findings.magnification.max(), 1e-30)
        pick = partial(pick_for_numbers, findings.covariance)
        return self._batch(round, n, round.space.features, weights, pick, LEAST_SHARE)

    def _for_classes(self, weights: np.ndarray, round: Round, n: int, radius: float) -> Picks:
        pick, share = partial(pick_for_classes, radius), exploration_share(round.labelled)
        return self._batch(round, n, round.space.joined, weights, pick, share)

    def _batch(
        self, round: Round, n: int, features: Blocks, weights: np.ndarray, pick: Pick, share: float
    ) -> Picks:
        share = share if self.exploration is None else self.exploration
        n_far, nodes, gains = (
            exploring_picks(share, len(round.taken), n),
            np.zeros(0, int),
            np.zeros(0),
        )
        with stage("Selecting the batch", passes=6):
            if n_far < n:
                nodes, gains = shortlist_ted(round, features, weights, n - n_far, pick)
            far, reasons = explore(round, nodes, n_far)
        reasons = ["informative"] * len(nodes) + reasons
        return Picks(np.append(nodes, far), np.append(gains, np.zeros(n_far)), reasons)
