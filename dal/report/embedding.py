"""Lays a few thousand rows out in the plane, so that neighbours stay together.

A row is pulled to its nearest neighbours and pushed from random rows, by the forces of the kernel
1 / (1 + d²), softened at short range. No label is used, so the picture can contradict the labels.
A point is a complex number.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.stats import rankdata
from sklearn.neighbors import kneighbors_graph
from sklearn.utils.extmath import randomized_svd

COLUMNS, NEIGHBOURS, STRANGERS, STEPS = 50, 20, 12, 300
REPULSION, MOMENTUM = 12.0, 0.8
# The pull fades within this squared distance, which keeps the dots of a cluster apart.
SLACK = 2.0


def embed(rows: np.ndarray) -> np.ndarray:
    """A point for each row, within the unit square."""
    if len(rows) < 2:
        return np.full(len(rows), 0.5 + 0.5j)
    scores, rng = _principal_scores(rows), np.random.default_rng(0)
    nearest = kneighbors_graph(scores, min(NEIGHBOURS, len(rows) - 1))
    edges, points = csr_array(nearest + nearest.T), _start(scores, rng)
    velocity = np.zeros_like(points)
    for done in (step / STEPS for step in range(STEPS)):
        # Clusters first shrink, so that they can pass each other, and then open out.
        spread = min(1, 0.05 + 3 * max(0, done - 0.4))
        force = _pull(points, edges, SLACK * spread**2) + spread * _push(points, rng)
        velocity = MOMENTUM * velocity + min(1, 2 * (1 - done)) * force
        points += velocity
    return _fitted(points)


def _start(scores: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Ranks rather than values, so that the start is spread out however the rows are."""
    ranks = rankdata(scores[:, :2], axis=0) / len(scores)
    jitter = 0.1 * rng.normal(size=2 * len(scores)).view(complex)
    return (5 * (ranks[:, 0] + 1j * ranks[:, -1]) + jitter).astype(np.complex64)


def _principal_scores(rows: np.ndarray) -> np.ndarray:
    centred = rows - np.median(rows, axis=0)
    # A wild row would take a component for itself.
    lengths = np.linalg.norm(centred, axis=1, keepdims=True)
    longest = max(3 * float(np.quantile(lengths, 0.9)), 1e-6)
    centred *= longest / np.maximum(lengths, longest)
    left, values, _ = randomized_svd(centred, min(COLUMNS, *rows.shape), n_iter=2, random_state=0)
    return left * values


def _pull(points: np.ndarray, edges: csr_array, slack: float) -> np.ndarray:
    degrees = np.diff(edges.indptr)
    gaps = points.take(edges.indices) - np.repeat(points, degrees)
    squares = _squared(gaps)
    gaps *= squares / ((slack + squares) * (1 + squares))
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
