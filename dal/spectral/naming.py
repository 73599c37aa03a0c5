"""From labels to the numbers of segments, and from those back to names."""

from itertools import count, islice
from typing import Any

import numpy as np
import pandas as pd


def segment_names(classes: list[Any], n_segments: int) -> np.ndarray:
    """The classes, and then new numbers or, beside other names, "unnamed 1" and so on."""
    if all(type(name) in (int, float) for name in classes):
        first = int(max([-1, *classes])) + 1
        return np.array([*classes, *range(first, first + n_segments - len(classes))])
    unused = (name for number in count(1) if (name := f"unnamed {number}") not in classes)
    return np.array([*classes, *islice(unused, n_segments - len(classes))], object)


def pins_of(n_nodes: int, nodes: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each node's pin, and the class of each pin. A node with no label has -1.

    Copies that disagree pin their node to the commonest class, so a class may have no pin.
    """
    votes = pd.DataFrame({"node": nodes, "class": classes}).value_counts().reset_index()
    winners = votes.drop_duplicates("node")
    pins = np.full(n_nodes, -1)
    present, pins[winners["node"]] = np.unique(winners["class"], return_inverse=True)
    return pins, present


def largest_first(segments: np.ndarray, n_classes: int) -> np.ndarray:
    """Renumber the segments that have no class by falling size, and then by their first row."""
    found, firsts, places, sizes = np.unique(
        segments, return_index=True, return_inverse=True, return_counts=True
    )
    order = np.lexsort((firsts[n_classes:], -sizes[n_classes:]))
    return np.append(found[:n_classes], n_classes + np.argsort(order))[places]
