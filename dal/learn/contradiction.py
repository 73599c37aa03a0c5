"""What the other labels say of each labelled row."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import inv
from scipy.special import softmax

from dal.blocks import even_sizes, evenly_spaced, in_parallel, spans
from dal.graph import Space, squared_distances
from dal.kernels import rbf
from dal.learn.scores import Labelled
from dal.progress import stage

# More labels than this are judged in groups of neighbours, which are runs in node order.
GROUP = 3000
# Wrong labels are noise, so the ridge is firmer than prediction would choose.
RIDGE, WIDTH = 0.3, 2.0
SHARPNESS = 8


@dataclass(frozen=True, eq=False)
class Opinions:
    """For each label: the class that the others suggest, how surely, and the case against it."""

    best: np.ndarray
    confidence: np.ndarray
    suspicion: np.ndarray


def second_opinions(space: Space, labelled: Labelled) -> Opinions:
    order = np.argsort(labelled.nodes, kind="stable")
    rows = space.joined.take(labelled.nodes[order])
    groups = [(rows[s], labelled.classes[order][s]) for s in spans(even_sizes(len(rows), GROUP))]
    with stage("Checking each label against the others"):
        judged = in_parallel(partial(_judge, labelled.n_classes), groups)
    return Opinions(
        *(np.concatenate(part)[np.argsort(order)] for part in zip(*judged, strict=True))
    )


def _judge(n_classes: int, group: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, ...]:
    """Leave-one-out kernel ridge: with G = (K + λI)⁻¹, row i's scores are yᵢ - (G y)ᵢ / Gᵢᵢ."""
    rows, classes = group[0].astype(np.float64), group[1]
    sample = rows[evenly_spaced(len(rows), 500)]
    gamma = WIDTH / max(float(np.median(squared_distances(sample, sample))), 1e-9)
    inverse = inv(rbf(rows, rows, gamma) + RIDGE * np.eye(len(rows)))
    targets = classes[:, None] == np.arange(n_classes)
    scores = targets - inverse @ targets / inverse.diagonal()[:, None]
    probabilities = softmax(SHARPNESS * scores, axis=1)
    own, rival = probabilities[targets], np.where(targets, 0, probabilities).max(axis=1)
    return scores.argmax(axis=1), probabilities.max(axis=1), rival / (own + rival)
