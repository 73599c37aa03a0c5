"""Lays a few thousand rows out in the plane, so that neighbours stay together.

With the kernel q = 1 / (1 + d²), a row is drawn to its nearest neighbours (by the gradient of
log q) and pushed from random rows (by that of log(1 - q)). No label is used, so the picture can
contradict the labels. A point is a complex number.
"""

import numpy as np
from scipy.sparse import csr_array
from sklearn.neighbors import kneighbors_graph
from sklearn.utils.extmath import randomized_svd

COLUMNS, NEIGHBOURS, STRANGERS, STEPS = 50, 10, 12, 250
REPULSION, MOMENTUM, STEP_SIZE = 6.0, 0.8, 1.0


def embed(rows: np.ndarray) -> np.ndarray:
    """A point for each row, within the unit square."""
    if len(rows) == 1:
        return np.array([0.5 + 0.5j])
    scores = _principal_scores(rows)
    rng = np.random.default_rng(0)
    # Ranks rather than values, so that the start is spread out however the rows are.
    across, down = (
        scores[:, c].argsort().argsort() / len(rows) for c in (0, min(1, scores.shape[1] - 1))
    )
    jitter = 0.1 * rng.normal(size=2 * len(rows)).view(complex)
    points = (20 * (across + 1j * down) + jitter).astype(np.complex64)
    nearest = kneighbors_graph(scores, min(NEIGHBOURS, len(rows) - 1))
    edges, velocity = csr_array(nearest + nearest.T), np.zeros_like(points)
    for done in np.arange(STEPS) / STEPS:
        # Clusters gather first, while little pushes them apart.
        force = _pull(points, edges) + float(min(1, 0.1 + 2 * done)) * _push(points, rng)
        velocity = MOMENTUM * velocity + STEP_SIZE * float(1 - done) * force
        points += velocity
    return _fitted(points)


def _principal_scores(rows: np.ndarray) -> np.ndarray:
    centred = rows - np.median(rows, axis=0)
    # A wild row would take a component for itself.
    lengths = np.linalg.norm(centred, axis=1, keepdims=True)
    longest = max(3 * float(np.quantile(lengths, 0.9)), 1e-6)
    centred *= longest / np.maximum(lengths, longest)
    left, values, _ = randomized_svd(centred, min(COLUMNS, *rows.shape), n_iter=2, random_state=0)
    return left * values


def _pull(points: np.ndarray, edges: csr_array) -> np.ndarray:
    degrees = np.diff(edges.indptr)
    gaps = points.take(edges.indices) - np.repeat(points, degrees)
    gaps *= 1 / (1 + _squared(gaps))
    return np.add.reduceat(gaps, edges.indptr[:-1]) / degrees.astype(np.float32)


def _push(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    gaps = points - points.take(rng.integers(len(points), size=(STRANGERS, len(points))))
    squares = _squared(gaps)
    return REPULSION * (gaps * (1 / ((0.5 + squares) * (1 + squares)))).mean(axis=0)


def _squared(gaps: np.ndarray) -> np.ndarray:
    return gaps.real**2 + gaps.imag**2


def _fitted(points: np.ndarray) -> np.ndarray:
    across, down = (
        (part - part.min()) / max(np.ptp(part), 1e-6) for part in (points.real, points.imag)
    )
    return across + 1j * down
