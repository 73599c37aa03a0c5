"""SROSR: each row is coded sparsely over its nearest labels, and judged by what is left over.

r_c is the residual from class c's part of the code. The best class's r_c should be small and the
sum of the others' large; a generalised Pareto tail for each says how unusual the row's are.
"""

import numpy as np

from dal.blocks import strips
from dal.graph import Space, nearest, squared_norms
from dal.learn import Labelled
from dal.learn.scores import folds
from dal.openset.labels import distinct
from dal.openset.lasso import lasso
from dal.openset.novelty import Novelty
from dal.openset.tails import Pareto
from dal.progress import stage

ATOMS, SPARSITY = 16, 0.03
TAIL, OTHERS_WEIGHT = 0.25, 0.3
# A class with fewer labels than this uses the tails of all classes together.
FEWEST_FOR_OWN_TAIL = 40
FOLDS = 5
# The tails are flat at both ends, where this much of the residual keeps the rows in order.
TIE_BREAK = 0.01
# `rivalry` is the sum of 1 - r_c over the other classes: it rises as their sum of r_c falls.
Coded = np.dtype([("best", np.int32), ("residual", np.float32), ("rivalry", np.float32)])


def srosr_novelty(space: Space, labelled: Labelled, distance: np.ndarray) -> Novelty:
    labelled = distinct(labelled)
    with stage("Looking for unknown classes", passes=4):
        points = space.features.take(labelled.nodes)
        coded = space.features.map(code_rows, points, labelled.classes).gather()
        held_out = coded[labelled.nodes]
        matched = held_out["best"] == labelled.classes
        score = _score(coded, held_out[matched], labelled.n_classes)
        fold = folds(labelled.classes, FOLDS)
        for hidden in (fold == f for f in range(FOLDS)):
            seen = held_out[matched & ~hidden]
            score[labelled.nodes[hidden]] = _score(held_out[hidden], seen, labelled.n_classes)
        return Novelty.of(space, labelled, distance, score)


def code_rows(rows: np.ndarray, points: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The `Coded` of each row. A row that is one of the points is coded over the others."""
    index, squares = nearest(rows, points, ATOMS + 1)
    if len(points) > 1:
        index = np.where(squares[:, :1] == 0, index[:, 1:], index[:, :-1])
    atoms, coded = on_sphere(points), np.empty(len(rows), Coded)
    for strip in strips(len(rows), 2 * ATOMS * rows.shape[1]):
        near = atoms[index[strip]]
        grams, products = near @ near.mT, (near @ on_sphere(rows[strip])[:, :, None])[:, :, 0]
        codes = lasso(grams, products, SPARSITY)
        coded[strip] = _residuals(grams, products, codes, classes[index[strip]])
    return coded


def on_sphere(rows: np.ndarray) -> np.ndarray:
    """Unit rows. A column of ones comes first, or near and far rows in one line would coincide."""
    lifted = np.hstack([np.ones((len(rows), 1)), rows])
    return lifted / np.sqrt(squared_norms(lifted))[:, None]


def _residuals(
    grams: np.ndarray, products: np.ndarray, codes: np.ndarray, classes: np.ndarray
) -> np.ndarray:
    """r_c² = 1 + Σ aᵢ (Σ Gᵢⱼ aⱼ - 2 bᵢ), summed over class c's atoms, if it has any."""
    same = classes[:, :, None] == classes[:, None, :]
    terms = codes * (np.einsum("rij,rj->ri", grams * same, codes) - 2 * products)
    residuals = np.sqrt(np.maximum(1 + np.einsum("rij,rj->ri", same, terms), 0))
    rows, best = np.arange(len(codes)), residuals.argmin(axis=1)
    rivalry = ((1 - residuals) / same.sum(axis=2)).sum(axis=1, where=~same[rows, best])
    return np.rec.fromarrays([classes[rows, best], residuals[rows, best], rivalry], dtype=Coded)


def _score(coded: np.ndarray, examples: np.ndarray, n_classes: int) -> np.ndarray:
    """G_match + w G_other, with the tails of these correctly classed examples."""
    score = TIE_BREAK * coded["residual"]
    if not len(examples):
        return score
    well_labelled = np.flatnonzero(np.bincount(examples["best"]) >= FEWEST_FOR_OWN_TAIL)
    for field, weight in (("residual", 1.0), ("rivalry", OTHERS_WEIGHT)):
        tails = np.array([Pareto.of_highest(examples[field], TAIL)]).repeat(n_classes, axis=0)
        for name in well_labelled:
            tails[name] = Pareto.of_highest(examples[field][examples["best"] == name], TAIL)
        score += weight * Pareto(*tails[coded["best"]].T).cdf(coded[field])
    return score
