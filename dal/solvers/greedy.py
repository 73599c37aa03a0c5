"""Exact sequential TED on a kernel matrix that fits in memory.

From R = K, pick j = argmax Σᵢ wᵢ Rᵢⱼ² / (Rⱼⱼ + μ), then R ← R - c c′ with c = Rⱼ / √(Rⱼⱼ + μ).
R is never formed: the columns c are kept, and the numerators are updated.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import cholesky, solve_triangular

# The columns of K W K for this many of the best candidates are made in one pass over K.
LOOK_AHEAD = 48
# Rows are stored in float32, so two scores may be equal on the data as given if they differ by
# this share of their lead over the median. Far from the origin, all scores are nearly the same.
TIE = 1e-6
# Numerators are updated by subtraction. Below this share of the first, float64 has too few digits.
WORN = 1e-8


def first_best(scores: np.ndarray) -> int:
    """The lowest index among the highest scores. A negative score marks a row that is out."""
    best = scores.max()
    close = np.flatnonzero(scores >= (1 - TIE) * best)
    if len(close) > 1:
        lead = best - np.median(scores[scores >= 0])
        close = close[scores[close] >= best - TIE * lead - 1e-14 * best]
    return int(close[0])


def conditioned(
    kernel: np.ndarray, cross: np.ndarray, known: np.ndarray, noise: float
) -> np.ndarray:
    """K - cross′ (known + μI)⁻¹ cross: the kernel once the known rows have been measured."""
    factor = cholesky(known.astype(np.float64) + noise * np.eye(len(known)), lower=True)
    whitened = solve_triangular(factor.astype(cross.dtype), cross, lower=True, check_finite=False)
    return kernel - whitened.T @ whitened


def greedy_ted(
    kernel: np.ndarray,
    weights: np.ndarray,
    eligible: np.ndarray,
    n: int,
    noise: float,
    rules_out: Callable[[int], np.ndarray] | None = None,
    worn: float = -np.inf,
) -> tuple[np.ndarray, np.ndarray]:
    """The picks, and the weighted variance that each removes. Ties go to the lowest index.

    `rules_out(pick)` masks the rows that may not follow a pick. If none is left, fewer come back.
    So they do once a pick's numerator is below the share `worn` of the largest at the start.
    """
    weights, free = weights.astype(kernel.dtype), eligible.copy()
    numerators = np.einsum("ij,ij,j->i", kernel, kernel, weights).astype(np.float64)
    variances = kernel.diagonal().astype(np.float64)
    least = worn * numerators.max(where=free, initial=1e-300)
    columns = np.empty((n, len(kernel)), kernel.dtype)  # each pick's c
    images = np.empty_like(columns)  # R W c - (c′Wc / 2) c, with R as it was before that pick
    ready: dict[int, np.ndarray] = {}
    picks, gains = np.empty(n, np.int64), np.empty(n)
    for step in range(n):
        scores = np.where(free, np.maximum(numerators, 0) / (np.maximum(variances, 0) + noise), -1)
        pick = first_best(scores) if free.any() else None
        if pick is None or (step and numerators[pick] < least):
            return picks[:step], gains[:step]
        picks[step], gains[step], free[pick] = pick, scores[pick], False
        if rules_out:
            free &= ~rules_out(pick)
        if pick not in ready:
            scores[list(ready)], scores[pick] = -2, np.inf
            likely = np.argsort(-scores, kind="stable")[:LOOK_AHEAD]
            ready.update(zip(likely.tolist(), (kernel[likely] * weights) @ kernel, strict=True))
        # A pick turns R W R into R W R - c z′ - z c′, where z is its image.
        past, past_images = columns[:step], images[:step]
        scale = (max(float(variances[pick]), 0) + noise) ** -0.5
        column = scale * (kernel[pick] - past[:, pick] @ past)
        image = scale * (
            ready.pop(pick) - past[:, pick] @ past_images - past_images[:, pick] @ past
        )
        image -= (weights @ column**2) / 2 * column
        columns[step], images[step] = column, image
        numerators -= 2 * column * image
        variances -= column**2
    return picks, gains
