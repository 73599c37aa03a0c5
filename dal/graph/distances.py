"""Exact distances by matrix products: in float32 where that is accurate, else in float64."""

from collections.abc import Callable, Iterable
from typing import Any

import numba
import numpy as np

from dal.blocks import even_spans, strips

# A float32 product gives a squared distance to a few 1e-7 of the squared norms. Distances that
# are smaller than this share of the norms would be off by more than a part in a thousand.
FLOAT32_RESOLUTION = 3e-4
# Rows are compared with this many points at a time, so that the products stay in the cache.
TILE_POINTS = 1024

# From the rows: which of them are to be compared with which run of the points.
Plan = Callable[[np.ndarray], Iterable[tuple[np.ndarray, slice]]]


def squared_norms(rows: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", rows, rows)


def squared_distances(
    rows: np.ndarray, points: np.ndarray, resolution: float = np.inf
) -> np.ndarray:
    """All pairs, in the type of `rows`; accurate for values of about `resolution` and above."""
    coarse = FLOAT32_RESOLUTION * squared_norms(points).max(initial=0) > resolution
    a, b = (x.astype(np.float64 if coarse else rows.dtype, copy=False) for x in (rows, points))
    squares = a @ (-2 * b).T
    squares += squared_norms(b)
    squares += squared_norms(a)[:, None]
    return np.maximum(squares, 0, out=squares).astype(rows.dtype, copy=False)


def scaled_squares(
    points: np.ndarray, factor: float, offset: float, dtype: Any
) -> Callable[[np.ndarray], np.ndarray]:
    """factor · |row - point|² + offset, to about 0.001, by one product for each strip of rows."""
    points = points.astype(np.float64)
    squares = factor * squared_norms(points)
    working = np.float64 if FLOAT32_RESOLUTION * np.abs(squares).max() > 1 else dtype
    right = np.vstack([-2 * factor * points.T, squares + offset, np.full(len(points), factor)])
    right = right.astype(working)

    def values(rows: np.ndarray) -> np.ndarray:
        left: np.ndarray = np.ones((len(rows), len(right)), working)
        left[:, :-2] = rows
        left[:, -1] = squared_norms(left[:, :-2])
        return left @ right

    return values


def nearest(
    rows: np.ndarray, points: np.ndarray, k: int = 1, plan: Plan | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """For each row, its k nearest points and their squared distances, nearest first.

    With a `plan`, only among the points that the row meets. The first point fills spare places.
    """
    rows = np.ascontiguousarray(rows, np.float32)
    points = np.ascontiguousarray(points, np.float32)
    index, squares = _search(rows, points, min(k, len(points)), plan, np.float32)
    doubtful = np.flatnonzero(squares[:, -1] < FLOAT32_RESOLUTION * squared_norms(rows))
    if len(doubtful):
        index[doubtful], squares[doubtful] = _search(
            rows[doubtful], points, index.shape[1], plan, np.float64
        )
    return index, squares


def _search(
    rows: np.ndarray, points: np.ndarray, k: int, plan: Plan | None, dtype: type
) -> tuple[np.ndarray, np.ndarray]:
    index, squares = np.zeros((len(rows), k), np.int32), np.empty((len(rows), k), np.float32)
    bounds: np.ndarray = np.full(index.shape, np.inf, dtype)
    for members, run in plan(rows) if plan else [(slice(None), slice(0, None))]:
        best = index[members], bounds[members]
        _compare(rows[members], points[run].astype(dtype, copy=False), run.start, *best)
        index[members], bounds[members] = best
    _measure(rows, points, index, squares)
    if k == 1:
        return index, squares
    order = np.argsort(squares, axis=1, kind="stable")
    return np.take_along_axis(index, order, 1), np.take_along_axis(squares, order, 1)


def _compare(
    rows: np.ndarray, points: np.ndarray, first: int, index: np.ndarray, bounds: np.ndarray
) -> None:
    halves, tiles = squared_norms(points) / 2, even_spans(len(points), TILE_POINTS)
    for strip in strips(len(rows), tiles[0].stop // 2):
        own, best = rows[strip].astype(points.dtype, copy=False), (index[strip], bounds[strip])
        for tile in tiles:
            _keep_closest(own @ points[tile].T, halves[tile], first + tile.start, *best)


@numba.njit(nogil=True, cache=True)
def _keep_closest(
    products: np.ndarray, halves: np.ndarray, first: int, index: np.ndarray, bounds: np.ndarray
) -> None:
    """Keep in each row of `index` the points of least |point|²/2 - row·point, as in `bounds`."""
    k, run = index.shape[1], 64
    for row in range(len(products)):
        best = bounds[row]
        for start in range(0, len(halves), run):
            own, half = products[row, start : start + run], halves[start : start + run]
            # Most runs hold nothing better, and this test of a whole run is vectorised.
            worst, hits = best[k - 1], False
            for column in range(len(own)):
                hits |= half[column] - own[column] < worst
            if not hits:
                continue
            for column in range(len(own)):
                value, place = half[column] - own[column], k - 1
                if value < best[place]:
                    while place > 0 and value < best[place - 1]:
                        best[place], index[row, place] = best[place - 1], index[row, place - 1]
                        place -= 1
                    best[place], index[row, place] = value, first + start + column


@numba.njit(nogil=True, cache=True, fastmath=True)
def _measure(rows: np.ndarray, points: np.ndarray, index: np.ndarray, squares: np.ndarray) -> None:
    """Squared distances from the differences themselves, which lose no digits."""
    for row in range(len(rows)):
        for place in range(index.shape[1]):
            point, total = points[index[row, place]], np.float32(0)
            for column in range(len(point)):
                difference = rows[row, column] - point[column]
                total += difference * difference
            squares[row, place] = total
