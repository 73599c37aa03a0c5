"""The distance to the nearest of many points, at a cost that barely grows with their number."""

import numpy as np

from dal.blocks import by_owner, evenly_spaced
from dal.graph.clusters import closest, even_centres
from dal.graph.distances import nearest

# Up to this many points, comparing a row with all of them is as quick.
EXACT_POINTS = 4000
PROBES = 8


class Cells:
    """Points in about √n clusters, of which a row is compared with the nearest few."""

    def __init__(self, points: np.ndarray) -> None:
        self._centres, self._cells = points[:1], [points]
        if len(points) > EXACT_POINTS:
            count = int(np.sqrt(len(points)))
            centres = even_centres(points[evenly_spaced(len(points), 32 * count)], count, steps=5)
            used, member = np.unique(closest(points, centres), return_inverse=True)
            self._centres = centres[used]
            self._cells = [points[part] for part in by_owner(member, np.arange(len(used) + 1))]

    def distance(self, rows: np.ndarray, rank: int = 1) -> np.ndarray:
        """To the nearest point, or the one of this rank. Beyond EXACT_POINTS it may be too long."""
        if len(self._cells) == 1:
            return np.sqrt(nearest(rows, self._cells[0], rank)[1][:, -1])
        probed = nearest(rows, self._centres, PROBES)[0]
        squares = np.full((probed.size, rank), np.inf, np.float32)
        visits = by_owner(probed.ravel(), np.arange(len(self._cells) + 1))
        for points, places in zip(self._cells, visits, strict=True):
            found = nearest(rows[places // probed.shape[1]], points, rank)[1]
            squares[places, : found.shape[1]] = found
        return np.sqrt(np.sort(squares.reshape(len(rows), -1))[:, rank - 1])
