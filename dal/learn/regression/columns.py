"""Brings the columns of a table to one size, and draws in their tails."""

import numpy as np

from dal.graph.units import column_spreads

# Beyond this many standard deviations, a column counts by its logarithm.
KNEE = 2.0


def column_units(sample: np.ndarray, labelled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's centre and spread; and its traits, from which its relevance is first guessed.

    The traits are a constant, whether it is a flag, and the log of its spread beside the others'.
    """
    sample = sample.astype(np.float64)
    flag = ((sample == sample.min(axis=0)) | (sample == sample.max(axis=0))).all(axis=0)
    width = np.ptp(sample, axis=0)
    # The sample may have missed a rare flag that a labelled row has.
    width = np.where(width > 0, width, np.abs(labelled - sample[0]).max(axis=0, initial=0))
    # A flag that is seldom set is no larger for that. A column that never varies is left out.
    spreads = np.where(flag, np.where(width > 0, width / 2, np.inf), column_spreads(sample))
    sizes = np.zeros(len(flag))
    if not flag.all():
        sizes[~flag] = np.log(spreads[~flag] / np.median(spreads[~flag])).clip(-3, 3)
    return np.stack([np.median(sample, axis=0), spreads]), np.c_[np.ones(len(flag)), flag, sizes]


def evened(rows: np.ndarray, units: np.ndarray) -> np.ndarray:
    centres, spreads = units
    return KNEE * np.arcsinh((rows - centres) / (KNEE * spreads))
