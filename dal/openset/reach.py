"""Rows that no label reaches along the graph, and that lie far from every label."""

from collections.abc import Callable

import numpy as np

from dal.graph import Space
from dal.graph.cells import Cells
from dal.learn import Labelled
from dal.learn.harmonic import unreached
from dal.progress import stage


def distance_to(space: Space, nodes: np.ndarray) -> np.ndarray:
    """Each node's distance to the nearest of `nodes`."""
    features = space.features
    with stage("Measuring distances to the labels", passes=2):
        return features.map(Cells(features.take(np.unique(nodes))).distance).gather()


def gaps_between(space: Space, nodes: np.ndarray) -> np.ndarray:
    """For each of these distinct nodes, the distance to the nearest other one; 0 if it is alone."""
    points = space.features.take(nodes)
    return Cells(points).distance(points, rank=2)


def beyond_reach(
    space: Space, labelled: Labelled, distance: Callable[[], np.ndarray]
) -> np.ndarray:
    """The nodes that are cut off from all labels, and farther from them than their widest gap."""
    cut_off = unreached(space, labelled)
    if not cut_off.any():
        return cut_off
    return cut_off & (distance() > gaps_between(space, np.unique(labelled.nodes)).max())
