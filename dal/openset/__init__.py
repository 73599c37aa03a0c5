"""Which rows are of no known class."""

from dal.openset.reach import Novelty, beyond_reach, distance_to

__all__ = ["Novelty", "beyond_reach", "distance_to"]
