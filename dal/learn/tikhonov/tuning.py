"""Chooses the ridge, and the width of the default kernel, by leave-one-out."""

from contextlib import nullcontext
from dataclasses import replace
from functools import partial

import numpy as np

from dal.blocks import Blocks, evenly_spaced, in_parallel, in_this_process
from dal.kernels import Kernel
from dal.learn.tikhonov.losses import HINGE, Loss, Targets
from dal.learn.tikhonov.margins import Dual, left_out_scores, solve_dual
from dal.learn.tikhonov.spectrum import Spectrum, centred

# Ridges are in units of the kernel's variance, and fall from this many a label.
HIGHEST_PER_LABEL, UNTUNED = 0.05, 0.01
LOWEST_SQUARE, LOWEST_MARGIN = 1e-8, 1e-5
WIDTHS = (0.3, 1.0, 3.0, 10.0, 30.0)
WIDTH_ROWS, MARGIN_ROWS = 600, 1000
# Margin losses are tried on so many classes, and so many rows × classes.
MOST_COLUMNS, MARGIN_SIGNS = 8, 4000
# A walk down the ridges ends after so many steps that gain less than this share.
PATIENCE, WORTHWHILE = 2, 0.003
# With few rows on the SVM's margin, one Newton step can throw a left-out score arbitrarily far.
WORST_HINGE = 4.0
# A fit that only compares ridges needs few digits.
TRIAL_TOL = 0.02


def best_width(kernel: Kernel, rows: np.ndarray, targets: Targets) -> Kernel:
    """The multiple of an RBF kernel's gamma under which the square loss misses least."""
    some = evenly_spaced(len(rows), WIDTH_ROWS)
    if targets[some].telling().sum() < 10:
        return kernel
    kernels = [replace(kernel, gamma=width * kernel.gamma) for width in WIDTHS]
    with in_this_process():
        errors = in_parallel(partial(_least_error, rows[some], targets[some]), kernels)
    return kernels[int(np.argmin(errors))]


def best_square_ridge(spectrum: Spectrum, targets: Targets) -> tuple[float, float]:
    """The ridge, and the mean square by which leave-one-out misses."""
    telling, dense = targets.telling(), targets.sketched()
    unit = spectrum.values.sum() / len(targets) or 1.0
    if not telling.any():
        return UNTUNED * unit, np.nan
    ridges = unit * _ladder(len(targets), LOWEST_SQUARE, 2.5)
    errors = (spectrum.left_out(dense, ridges)[telling] ** 2).mean(axis=(0, 2))
    return float(ridges[np.argmin(errors)]), float(min(errors))


def best_margin_ridge(loss: Loss, kernel: Kernel, rows: np.ndarray, targets: Targets) -> float:
    """By approximate leave-one-out, on a sample of the rows and its commonest classes."""
    some = evenly_spaced(len(rows), MARGIN_ROWS)
    matrix, targets = centred(kernel(rows[some].astype(np.float64), rows[some])), targets[some]
    unit, counts = matrix.diagonal().mean() or 1.0, (targets.dense() > 0).sum(axis=0)
    usable = np.flatnonzero((counts > 1) & (counts < len(targets) - 1))
    if not len(usable):
        return UNTUNED * unit
    most = min(MOST_COLUMNS, MARGIN_SIGNS // len(targets))
    commonest = usable[np.argsort(-counts[usable], kind="stable")[:most]]
    ridges = unit * _ladder(len(targets), LOWEST_MARGIN, 4)
    # The logistic loss has an eighth of the square's curvature at most, and needs less ridge.
    ridges = ridges if loss == HINGE else ridges[2:]
    # The error is level while the ridge hides the directions that matter. Those may be very thin
    # under a kernel that is not bounded, and the square loss finds them cheaply.
    hidden = unit / 10
    if kernel.name != "rbf":
        hidden = min(hidden, best_square_ridge(Spectrum.of_kernel(matrix, bias=True), targets)[0])
    # A trial of the hinge takes less time than a cluster needs to schedule it.
    with in_this_process() if loss == HINGE else nullcontext():
        return _walk(loss, matrix, targets.only(commonest), ridges, hidden)


def _walk(
    loss: Loss, matrix: np.ndarray, targets: Targets, ridges: np.ndarray, hidden: float
) -> float:
    """Down the ridges, until one is below `hidden` and the error has stopped falling."""
    signs, shared = Blocks.of(list(targets.dense().T)), Blocks.of([matrix], [1]).persist()
    duals, errors = [None] * len(signs), []
    for ridge in ridges:
        trials = signs.map(_trial, signs.each(duals), shared, loss, ridge).compute()
        duals = [dual for _, dual in trials]
        errors.append(sum(error for error, _ in trials))
        earlier = min(errors[:-PATIENCE], default=np.inf)
        if ridge < hidden and min(errors[-PATIENCE:]) > (1 - WORTHWHILE) * earlier:
            break
    # The hinge's errors are jagged, so each is averaged with its neighbours.
    return float(ridges[np.convolve(np.pad(errors, 1, "edge"), [1, 2, 1], "valid").argmin()])


def _ladder(n_labels: int, lowest: float, factor: float) -> np.ndarray:
    return np.exp(np.arange(np.log(HIGHEST_PER_LABEL * n_labels), np.log(lowest), -np.log(factor)))


def _least_error(rows: np.ndarray, targets: Targets, kernel: Kernel) -> float:
    spectrum = Spectrum.of_kernel(kernel(rows.astype(np.float64), rows), bias=True)
    return best_square_ridge(spectrum, targets)[1]


def _trial(
    signs: np.ndarray, start: Dual | None, kernel: np.ndarray, loss: Loss, ridge: float
) -> tuple[float, Dual]:
    """The loss of the left-out scores, and a start for a ridge a quarter as large."""
    prior = kernel / (2 * ridge)
    dual = solve_dual(loss, prior, signs, start, TRIAL_TOL)
    scores = left_out_scores(prior, dual)
    losses = (
        (1 - signs * scores).clip(0, WORST_HINGE) if loss == HINGE else loss.value(scores, signs)
    )
    return float(losses.sum()), dual._replace(alpha=dual.alpha / 4)
