"""The default score of novelty: four signs, weighted for the kind of unknown class in evidence.

A large unknown class is a region with no label in it. A rare one is too small to be missed by
the labels, so only the look of each row can tell. A score that suits one fails on the other.
"""

import numpy as np

from dal.graph import Space
from dal.learn import Labelled
from dal.openset.labels import distinct
from dal.openset.novelty import Novelty
from dal.openset.signs import doubt, isolation, label_scarcity, remoteness
from dal.progress import stage

# The weights of scarcity, doubt, remoteness and isolation.
FOR_LARGE_CLASSES = np.array([1.0, 0.5, 0.2, 0.0], np.float32)
FOR_RARE_CLASSES = np.array([0.2, 1.0, 0.3, 0.5], np.float32)
# Unknown classes count as large once they seem to hold this share of the pool.
LARGE_SHARE = 0.05
UPPER_TAIL = 0.2
LEAST_SPREAD = 0.1


def auto_novelty(space: Space, labelled: Labelled, distance: np.ndarray) -> Novelty:
    labelled = distinct(labelled)
    with stage("Looking for unknown classes", passes=8):
        signs = [
            label_scarcity(space, labelled),
            doubt(space, labelled),
            remoteness(space, labelled, distance),
            isolation(space),
        ]
    score = _combined([_standardised(sign, labelled.nodes) for sign in signs], labelled.nodes)
    return Novelty.of(space, labelled, distance, score)


def _combined(signs: list[np.ndarray], labelled_nodes: np.ndarray) -> np.ndarray:
    scarce, doubtful, remote, isolated = signs
    # Active selection leaves easy regions bare of labels too, so scarcity counts only as far as
    # the row also looks strange.
    strange = np.maximum(doubtful, remote)
    scarce = np.minimum(scarce, 2 + 4 * strange)
    large = np.clip(_unknown_share(np.minimum(scarce, strange), labelled_nodes) / LARGE_SHARE, 0, 1)
    # With random labels the pool has about UPPER_TAIL of its rows this doubtful. Far fewer means
    # that the labels were chosen for being hard, and that their scarcity is no evidence at all.
    large *= np.clip(4 * _upper_share(doubtful, labelled_nodes) / UPPER_TAIL - 1, 0, 1)
    weights = large * FOR_LARGE_CLASSES + (1 - large) * FOR_RARE_CLASSES
    return np.einsum("s,sn->n", weights, [scarce, doubtful, remote, isolated])


def _standardised(sign: np.ndarray, labelled_nodes: np.ndarray) -> np.ndarray:
    low, middle, high = np.quantile(sign[labelled_nodes], [0.1, 0.5, 0.9]).tolist()
    return (sign - middle) / max(high - low, LEAST_SPREAD)


def _upper_share(score: np.ndarray, labelled_nodes: np.ndarray) -> float:
    """The share of the pool that lies in the labels' upper tail."""
    return float(np.mean(score > np.quantile(score[labelled_nodes], 1 - UPPER_TAIL)))


def _unknown_share(score: np.ndarray, labelled_nodes: np.ndarray) -> float:
    """The pool's excess in the labels' upper tail, less one standard error."""
    error = np.sqrt(UPPER_TAIL * (1 - UPPER_TAIL) / len(labelled_nodes))
    return float(_upper_share(score, labelled_nodes) - UPPER_TAIL - error) / (1 - UPPER_TAIL)
