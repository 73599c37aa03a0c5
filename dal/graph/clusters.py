"""k-means on a sample, into clusters of about one size."""

import numpy as np
from scipy import sparse

from dal.graph.distances import nearest, squared_norms

# A cluster is split when it is this many times the mean size.
OVERSIZE = 1.5


def closest(rows: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return nearest(rows, centres)[0][:, 0]


def even_centres(sample: np.ndarray, count: int, steps: int) -> np.ndarray:
    """About `count` centres. Crowded clusters are split, and nearly empty ones dropped."""
    norms = squared_norms(sample)
    sample = sample[norms <= np.quantile(norms, 0.99)]  # wild rows would drag the means
    rng, share = np.random.default_rng(0), len(sample) / count
    centres = sample[rng.choice(len(sample), min(count, len(sample)), replace=False)]
    for step in range(steps):
        member = closest(sample, centres)
        ones = np.ones(len(sample), np.float32)
        shape = (len(centres), len(sample))
        sums = sparse.csr_array((ones, (member, np.arange(len(sample)))), shape=shape) @ sample
        sizes = np.bincount(member, minlength=len(centres))
        centres = (sums / np.maximum(sizes, 1)[:, None]).astype(np.float32)
        # The last steps only settle the centres.
        crowded = np.flatnonzero((sizes > OVERSIZE * share) & (step < steps - 2))
        halves = [_halve(sample[member == cluster]) for cluster in crowded]
        sizes[crowded] = 0
        centres = np.concatenate([centres[sizes > share / 10], *halves])
    return centres


def neighbourly_order(centres: np.ndarray) -> np.ndarray:
    """An order in which any run of centres lies close together."""
    from scipy.cluster.hierarchy import leaves_list, ward

    return leaves_list(ward(centres)) if len(centres) > 2 else np.arange(len(centres))


def _halve(rows: np.ndarray) -> np.ndarray:
    """Two centres either side of the median along the rows' longest direction."""
    middle = rows.mean(axis=0)
    centred = (rows - middle).astype(np.float64)
    direction = centred[squared_norms(centred).argmax()]
    for _ in range(3):
        direction = centred.T @ (centred @ direction)
        direction /= max(float(np.linalg.norm(direction)), 1e-300)
    along = centred @ direction
    offsets = np.median(along) + np.array([[-0.5], [0.5]]) * np.abs(along).mean()
    return (middle + offsets * direction).astype(np.float32)
