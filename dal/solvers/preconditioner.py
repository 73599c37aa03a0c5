"""A two-level preconditioner, M⁻¹ = diag(weights) + Z E⁻¹ Z′, and its fused steps on a block.

Column g of Z marks the rows of group g, and E = Z′AZ. The groups carry the slow, smooth part of
the error across the whole system in one step.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numba
import numpy as np
from scipy.linalg import cholesky, lapack

from dal.blocks import Blocks


class Level(NamedTuple):
    """For each row of a block. A row of weight zero is not an unknown, and stays zero."""

    weights: np.ndarray
    groups: np.ndarray


@dataclass(frozen=True, eq=False)
class Preconditioner:
    levels: Blocks
    coarse_inverse: Blocks  # E⁻¹, as one block

    @classmethod
    def diagonal(cls, weights: Blocks) -> Self:
        return cls(weights.map(_ungrouped), Blocks.of([np.zeros((1, 1))]))


def inverse_factor(matrix: np.ndarray) -> np.ndarray:
    """L⁻¹, for the lower triangular L with LL′ = matrix."""
    if not len(matrix):
        return matrix
    return lapack.dtrtri(cholesky(matrix, lower=True), lower=True, overwrite_c=True)[0]


def _ungrouped(weights: np.ndarray) -> Level:
    return Level(weights, np.zeros(len(weights), np.int32))


@numba.njit(nogil=True, cache=True)
def restrict(
    residual: np.ndarray, weights: np.ndarray, groups: np.ndarray, n_groups: int
) -> np.ndarray:
    """Z′r, and then a last row with r′ diag(weights) r."""
    sums, squares = np.zeros((n_groups + 1, residual.shape[1])), np.zeros(residual.shape[1])
    for row in range(len(residual)):
        own, group, weight = residual[row], sums[groups[row]], np.float64(weights[row])
        for column in range(len(own)):
            group[column] += own[column]
            squares[column] += weight * own[column] * own[column]
    sums[n_groups] = squares
    return sums


@numba.njit(nogil=True, cache=True)
def add_preconditioned(
    out: np.ndarray,
    residual: np.ndarray,
    weights: np.ndarray,
    groups: np.ndarray,
    coarse: np.ndarray,
) -> None:
    """out += M⁻¹r, where `coarse` is E⁻¹Z′r."""
    for row in range(len(residual)):
        own, target, shift, weight = residual[row], out[row], coarse[groups[row]], weights[row]
        if weight != 0:
            for column in range(len(own)):
                target[column] += weight * own[column] + shift[column]
