"""The default score of novelty."""

import numpy as np

from dal.graph import Space
from dal.learn import Labelled
from dal.openset.novelty import Novelty
from dal.openset.reach import beyond_reach, gaps_between


def auto_novelty(space: Space, labelled: Labelled, distance: np.ndarray) -> Novelty:
    held_out = gaps_between(space, np.unique(labelled.nodes))
    return Novelty(distance, held_out, beyond_reach(space, labelled, distance))
