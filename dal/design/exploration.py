"""The part of a batch that looks for classes nobody has named."""

from dataclasses import replace

import numpy as np

from dal.design.farthest import farthest_first
from dal.design.protocol import Round
from dal.learn import Labelled

LEAST_SHARE, MOST_SHARE = 0.1, 0.25
# A class with so few labels has only just turned up: the next batches give it more.
NEW_CLASS_LABELS = 2
# At this many new classes a label, the share is half way from the least to the most.
MIDDLE_RATE = 0.005
LEAST_WEIGHT = 0.1


def exploration_share(labelled: Labelled) -> float:
    """Follows the rate at which new classes turn up, estimated as Good and Turing did."""
    rate = (np.bincount(labelled.classes) <= NEW_CLASS_LABELS).sum() / max(1, len(labelled.nodes))
    return float(LEAST_SHARE + (MOST_SHARE - LEAST_SHARE) * rate / (rate + MIDDLE_RATE))


def exploring_picks(share: float, n_taken: int, n: int) -> int:
    """Of n picks after `n_taken`. Batches too small to have one each take turns."""
    before, after = (int(share * count + 1e-9) for count in (n_taken, n_taken + n))
    return int(share * n) or after - before


def explore(round: Round, picked: np.ndarray, n: int) -> tuple[np.ndarray, list[str]]:
    """n more nodes and their reasons: farthest first, among the flagged ones while they last."""
    stages = [(np.ones_like(round.eligible), "explores: far from every label")]
    if round.flagged is not None:
        stages.insert(0, (round.flagged, "explores: flagged as novel"))
    # A far row that the model is sure of is more likely an odd member of a known class.
    weights, nodes = np.maximum(round.beliefs.uncertainty, LEAST_WEIGHT), picked
    reasons: list[str] = []
    for allowed, reason in stages:
        eligible = round.eligible & allowed
        eligible[nodes] = False
        if count := min(n - len(reasons), int(eligible.sum())):
            rest = replace(round, pending=np.union1d(round.pending, nodes), eligible=eligible)
            nodes = np.append(nodes, farthest_first(rest, count, weights))
            reasons += [reason] * count
    return nodes[len(picked) :], reasons
