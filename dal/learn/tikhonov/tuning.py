"""Chooses the ridge, and the width of the default kernel, by leave-one-out."""

from dataclasses import replace
from functools import partial

import numpy as np

from dal.blocks import Blocks, evenly_spaced, in_parallel
from dal.kernels import Kernel
from dal.learn.tikhonov.losses import HINGE, Loss, Targets
from dal.learn.tikhonov.margins import Dual, left_out_scores, solve_dual
from dal.learn.tikhonov.spectrum import Spectrum, centred

# Ridges are in units of the kernel's variance, and fall from this many a label.
HIGHEST_PER_LABEL, UNTUNED = 0.05, 0.01
LOWEST_SQUARE, LOWEST_MARGIN = 1e-8, 1e-5
WIDTHS = (0.3, 1.0, 3.0, 10.0, 30.0)
WIDTH_ROWS, MARGIN_ROWS, MOST_COLUMNS = 600, 1000, 8
# A walk down the ridges ends after so many steps that gain less than this share.
PATIENCE, WORTHWHILE = 2, 0.003


def best_width(kernel: Kernel, rows: np.ndarray, targets: Targets) -> Kernel:
    """The multiple of an RBF kernel's gamma under which the square loss misses least."""
    some = evenly_spaced(len(rows), WIDTH_ROWS)
    if targets[some].telling().sum() < 10:
        return kernel
    kernels = [replace(kernel, gamma=width * kernel.gamma) for width in WIDTHS]
    errors = in_parallel(partial(_least_error, rows[some], targets[some]), kernels)
    return kernels[int(np.argmin(errors))]


def best_square_ridge(spectrum: Spectrum, targets: Targets) -> tuple[float, np.ndarray]:
    """The ridge, and the mean square by which leave-one-out misses each column."""
    telling, dense = targets.telling(), targets.dense()
    unit = spectrum.values.sum() / len(targets) or 1.0
    if not telling.any():
        return UNTUNED * unit, np.full(dense.shape[1], np.nan)
    ridges = unit * _ladder(len(targets), LOWEST_SQUARE, 2.5)
    errors = np.array([(spectrum.left_out(dense, r)[telling] ** 2).mean(axis=0) for r in ridges])
    best = errors.sum(axis=1).argmin()
    return float(ridges[best]), errors[best]


def best_margin_ridge(loss: Loss, kernel: Kernel, rows: np.ndarray, targets: Targets) -> float:
    """By approximate leave-one-out, on a sample of the rows and its commonest classes."""
    some = evenly_spaced(len(rows), MARGIN_ROWS)
    matrix, targets = centred(kernel(rows[some].astype(np.float64), rows[some])), targets[some]
    unit, counts = matrix.diagonal().mean() or 1.0, (targets.dense() > 0).sum(axis=0)
    usable = np.flatnonzero((counts > 1) & (counts < len(targets) - 1))
    if not len(usable):
        return UNTUNED * unit
    commonest = usable[np.argsort(-counts[usable], kind="stable")[:MOST_COLUMNS]]
    signs = Blocks.of(list(targets.only(commonest).dense().T))
    shared, duals = Blocks.of([matrix], [1]).persist(), [None] * len(signs)
    ridges, errors = unit * _ladder(len(targets), LOWEST_MARGIN, 4), []
    for ridge in ridges:
        trials = signs.map(_trial, signs.each(duals), shared, loss, ridge).compute()
        duals = [dual for _, dual in trials]
        errors.append(sum(error for error, _ in trials))
        # Under a strong ridge the fit is flat, and so is its error.
        earlier = min(errors[:-PATIENCE], default=np.inf)
        if ridge < unit / 10 and min(errors[-PATIENCE:]) > (1 - WORTHWHILE) * earlier:
            break
    # The hinge's errors are jagged, so each is averaged with its neighbours.
    return float(ridges[np.convolve(np.pad(errors, 1, "edge"), [1, 2, 1], "valid").argmin()])


def _ladder(n_labels: int, lowest: float, factor: float) -> np.ndarray:
    return np.exp(np.arange(np.log(HIGHEST_PER_LABEL * n_labels), np.log(lowest), -np.log(factor)))


def _least_error(rows: np.ndarray, targets: Targets, kernel: Kernel) -> float:
    spectrum = Spectrum.of_kernel(kernel(rows.astype(np.float64), rows), bias=True)
    return float(best_square_ridge(spectrum, targets)[1].sum())


def _trial(
    signs: np.ndarray, start: Dual | None, kernel: np.ndarray, loss: Loss, ridge: float
) -> tuple[float, Dual]:
    """The loss of the left-out scores, and a start for a ridge a quarter as large."""
    prior = kernel / (2 * ridge)
    dual = solve_dual(loss, prior, signs, start)
    scores = left_out_scores(prior, dual)
    losses = np.maximum(1 - signs * scores, 0) if loss == HINGE else loss.value(scores, signs)
    return float(losses.sum()), dual._replace(alpha=dual.alpha / 4)
