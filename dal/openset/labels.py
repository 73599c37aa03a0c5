"""The labelled nodes as the open-set methods use them: once each, in folds, and capped."""

import numpy as np

from dal.blocks import evenly_spaced
from dal.learn import Labelled


def distinct(labelled: Labelled) -> Labelled:
    """Each node once, with its first label. A copy left behind would betray a held-out node."""
    nodes, first = np.unique(labelled.nodes, return_index=True)
    present, classes = np.unique(labelled.classes[first], return_inverse=True)
    return Labelled(nodes, classes, len(present))


def share_of_each_class(classes: np.ndarray, about: int) -> np.ndarray:
    """The places of about this many labels, in proportion, and of at least one of each class."""
    sample = np.argsort(classes, kind="stable")[evenly_spaced(len(classes), about)]
    present, first = np.unique(classes, return_index=True)
    return np.union1d(sample, first[~np.isin(present, classes[sample])])
