"""Which rows are of no known class."""

from collections.abc import Callable

import numpy as np

from dal.graph import Space
from dal.learn import Labelled
from dal.openset.auto import auto_novelty
from dal.openset.novelty import DEFAULT_RATE, Novelty, check_rate
from dal.openset.reach import beyond_reach, distance_to

# The array is `distance_to(space, labelled.nodes)`.
OPEN_SET: dict[str, Callable[[Space, Labelled, np.ndarray], Novelty]] = {"auto": auto_novelty}

__all__ = ["DEFAULT_RATE", "OPEN_SET", "Novelty", "beyond_reach", "check_rate", "distance_to"]
