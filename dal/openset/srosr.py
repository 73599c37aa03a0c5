"""SROSR: each row is coded sparsely over its nearest labels, and judged by what is left over.

r_c is the residual from class c's part of the code. The best class's r_c should be small and the
sum of the others' large; a generalised Pareto tail for each says how unusual the row's are.
"""

import numba
import numpy as np

from dal.blocks import strips
from dal.graph import Space, nearest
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
    coded = np.empty(len(rows), Coded)
    for strip in strips(len(rows), 2 * ATOMS**2):
        cosines = _cosines(np.ascontiguousarray(rows[strip]), points, index[strip])
        grams, products = cosines[:, 1:, 1:], cosines[:, 0, 1:]
        codes = lasso(grams, products, SPARSITY)
        parts = _residuals(grams, products, codes, classes[index[strip]])
        coded[strip] = np.rec.fromarrays(parts, dtype=Coded)
    return coded


@numba.njit(nogil=True, cache=True)
def _cosines(rows: np.ndarray, points: np.ndarray, index: np.ndarray) -> np.ndarray:
    """Among each row and then its points, in float64.

    All get a column of ones, or near and far rows in one line would coincide.
    """
    count = index.shape[1] + 1
    cosines, group = np.empty((len(rows), count, count)), np.empty((count, rows.shape[1]))
    for row in range(len(rows)):
        for i in range(count):
            source, target = points[index[row, i - 1]] if i else rows[row], group[i]
            for column in range(len(target)):
                target[column] = source[column]
        products = group @ group.T
        scales = 1 / np.sqrt(np.diag(products) + 1)
        for i in range(count):
            for j in range(count):
                cosines[row, i, j] = (products[i, j] + 1) * scales[i] * scales[j]
    return cosines


@numba.njit(nogil=True, cache=True)
def _residuals(
    grams: np.ndarray, products: np.ndarray, codes: np.ndarray, classes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """r_c² = 1 + Σ aᵢ (Σ Gᵢⱼ aⱼ - 2 bᵢ), summed over class c's atoms, if it has any."""
    best, least, rivalry = classes[:, 0].copy(), np.full(len(codes), np.inf), np.zeros(len(codes))
    squares = np.empty(codes.shape[1])  # at the first atom of each class
    for row in range(len(codes)):
        own, code, squares[:] = classes[row], codes[row], 1
        for i in range(len(code)):
            first, fitted = i, 0.0
            for j in range(len(code)):
                if own[j] == own[i]:
                    first, fitted = min(first, j), fitted + grams[row, i, j] * code[j]
            squares[first] += code[i] * (fitted - 2 * products[row, i])
        for i in range(len(code)):
            residual = np.sqrt(max(squares[i], 0))
            rivalry[row] += 1 - residual
            if residual < least[row]:
                best[row], least[row] = own[i], residual
    return best, least, rivalry - (1 - least)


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
