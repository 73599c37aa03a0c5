"""Random numbers keyed by seed and row, so that no draw depends on blocks or workers."""

import zlib

import numpy as np


def _scramble(words: np.ndarray) -> np.ndarray:
    """The SplitMix64 output function."""
    words = (words ^ (words >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ (words >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return words ^ (words >> np.uint64(31))


def uniform(seed: int, purpose: str, positions: np.ndarray) -> np.ndarray:
    """One number in (0, 1) for each position. Each purpose has a stream of its own."""
    key = np.random.SeedSequence([seed, zlib.crc32(purpose.encode())]).generate_state(1, np.uint64)
    words = _scramble(positions.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + key)
    return ((words >> np.uint64(12)) + 0.5) / 2.0**52
