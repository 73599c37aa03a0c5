"""Rows that no label reaches along the graph, and that lie far from every label."""

from dataclasses import dataclass

import numpy as np

from dal.graph import Space, nearest
from dal.learn import Labelled
from dal.progress import stage


@dataclass(frozen=True, eq=False)
class Novelty:
    """For each node. A higher score is less like any known class."""

    novel: np.ndarray
    score: np.ndarray


def distance_to(space: Space, nodes: np.ndarray) -> np.ndarray:
    """Each node's distance to the nearest of `nodes`."""
    features = space.features
    with stage("Measuring distances to the labels", passes=2):
        return features.map(_distance, features.take(np.unique(nodes))).gather()


def beyond_reach(space: Space, labelled: Labelled, distance: np.ndarray) -> Novelty:
    """`distance` is to the nearest label. It is scored against the labels' widest gap."""
    points = space.features.take(np.unique(labelled.nodes))
    gap = float(np.sqrt(nearest(points, points, 2)[1].max()))
    unreached = ~np.isin(space.components, space.components[labelled.nodes])
    return Novelty(unreached & (distance > gap), distance / np.float32(gap or 1))


def _distance(rows: np.ndarray, points: np.ndarray) -> np.ndarray:
    return np.sqrt(nearest(rows, points)[1][:, 0])
