"""The nearest of many points, at a cost that barely grows with their number."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from dal.blocks import by_owner, evenly_spaced, spans
from dal.graph.clusters import closest, even_centres
from dal.graph.distances import nearest

# Up to this many points, comparing a row with all of them is as quick.
EXACT_POINTS = 4000
PROBES = 8


class Cells:
    """Points in about `count` clusters, or √n. A row is compared with those of the nearest few."""

    def __init__(self, points: np.ndarray, count: int | None = None) -> None:
        self._points, self._centres = points, points[:0]
        if len(points) > EXACT_POINTS:
            count = count or int(np.sqrt(len(points)))
            centres = even_centres(points[evenly_spaced(len(points), 32 * count)], count, steps=5)
            used, member = np.unique(closest(points, centres), return_inverse=True)
            self._order = np.argsort(member, kind="stable")
            self._points, self._centres = points[self._order], centres[used]
            self._runs = spans(np.bincount(member).tolist())

    def nearest(
        self, rows: np.ndarray, k: int, probes: int = PROBES
    ) -> tuple[np.ndarray, np.ndarray]:
        """Beyond EXACT_POINTS it may miss some, and repeat one if the cells hold too few."""
        if not len(self._centres):
            return nearest(rows, self._points, k)
        index, squares = nearest(rows, self._points, k, partial(self._plan, probes))
        return self._order[index], squares

    def distance(self, rows: np.ndarray, rank: int = 1) -> np.ndarray:
        """To the nearest point, or the one of this rank."""
        return np.sqrt(self.nearest(rows, rank)[1][:, -1])

    def _plan(self, probes: int, rows: np.ndarray) -> Iterator[tuple[np.ndarray, slice]]:
        probed = nearest(rows, self._centres, probes)[0]
        visits = by_owner(probed.ravel(), np.arange(len(self._runs) + 1))
        for places, run in zip(visits, self._runs, strict=True):
            if len(places):
                yield places // probed.shape[1], run
