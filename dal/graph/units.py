"""Tells columns in different units from embeddings and principal components."""

import numpy as np

WILD_SHARE = 0.02
# Spreads this far apart are plainly in different units. Those of an embedding, which is wide,
# range further on their own.
PLAIN_RATIO, PLAIN_RATIO_IF_WIDE, WIDE = 8, 50, 32


def column_spreads(sample: np.ndarray) -> np.ndarray:
    """Standard deviations without the wildest values; with them for a rarely used column."""
    tame, full = _tamed(sample).std(axis=0), sample.std(axis=0)
    return np.where(tame > 0, tame, np.where(full > 0, full, 1))


def in_different_units(sample: np.ndarray) -> bool:
    tame = _tamed(sample)
    tame = tame[:, np.ptp(tame, axis=0) > 0]
    if tame.shape[1] < 2:
        return False
    spreads = tame.std(axis=0)
    widest = spreads.argmax()
    dominates = spreads[widest] ** 2 > 0.9 * (spreads @ spreads)
    plain = PLAIN_RATIO if len(spreads) < WIDE else PLAIN_RATIO_IF_WIDE
    if not dominates and spreads[widest] < plain * _lower_quartile(spreads):
        return False
    # A column that is wide only because it separates distant clusters is as fine as the others.
    grains = _grains(tame)
    return bool(grains[widest] > 3 * _lower_quartile(grains)) and not _principal(tame, spreads)


def _tamed(sample: np.ndarray) -> np.ndarray:
    ordered, cut = np.sort(sample, axis=0), int(WILD_SHARE * len(sample))
    return sample.clip(ordered[cut], ordered[-1 - cut])


def _lower_quartile(values: np.ndarray) -> float:
    return float(np.quantile(values, 0.25, method="lower"))


def _grains(sample: np.ndarray) -> np.ndarray:
    """For each column, a small difference between two rows that differ in it."""
    shuffled = np.random.default_rng(0).permutation(sample)
    differences = np.abs(shuffled - np.roll(shuffled, 1, axis=0))
    return np.array([np.quantile(column[column > 0], 0.1) for column in differences.T])


def _principal(sample: np.ndarray, spreads: np.ndarray) -> bool:
    """Principal components are uncorrelated, and their spreads fall from first to last."""
    falling = np.corrcoef(np.argsort(-spreads), np.arange(len(spreads)))[0, 1] > 0.9
    # A few columns can be in order by chance, so those must also fall gently.
    gently = len(spreads) >= 8 or (spreads[:-1] / spreads[1:]).max() < 4
    correlations = np.corrcoef(sample[:, :32].T)[np.triu_indices(min(32, len(spreads)), 1)]
    return bool(falling and gently and np.abs(correlations).mean() < 0.05 + len(sample) ** -0.5)
