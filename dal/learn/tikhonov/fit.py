"""Picks the solver for a problem's size, and what the user left open."""

from dataclasses import dataclass, replace
from math import log

import numpy as np

from dal.blocks import Blocks, even_spans, evenly_spaced
from dal.errors import DalError
from dal.graph.shelf import held
from dal.kernels import FeatureMap, Kernel, nystroem
from dal.learn.tikhonov.losses import HINGE, LOGISTIC, SQUARE, WIDE_HINGE, Loss, Targets
from dal.learn.tikhonov.margins import solve_margins
from dal.learn.tikhonov.newton import minimise
from dal.learn.tikhonov.problem import Problem
from dal.learn.tikhonov.spectrum import Spectrum
from dal.learn.tikhonov.tuning import MARGIN_ROWS, best_margin_ridge, best_square_ridge, best_width

EXACT_LABELS = 2500
SQUARE_LANDMARKS, MARGIN_LANDMARKS = 2000, 1000
# A sample of this many rows a landmark is solved in memory. It gives the ridge and a start.
ROWS_PER_LANDMARK, FEWEST_SAMPLED = 10, 5000
# If that is not all the rows, passes follow anyway, and a smaller sample does.
FEWER_PER_LANDMARK, AMPLE = 3, 10_000
# A margin loss factors matrices of landmarks by landmarks for every class.
MOST_MARGIN_CLASSES, FEW_LANDMARKS = 200, 500
# Up to this many labels × landmarks, numbers are fitted in float64: they may have no noise.
PRECISE_VALUES = 1e8
FLOAT32_TOL = 1e-5
# Margin losses start from fits to samples, each this many times the last, at these tolerances.
LEVEL_RATIO, WIDE_TOL, LEVEL_TOL = 6, 0.1, 0.005
# The columns that are solved at once. Under a margin loss each has a preconditioner of its own.
SQUARE_COLUMNS, MARGIN_COLUMNS = 256, 16


@dataclass(frozen=True, eq=False)
class Solved:
    """The scores of stored rows are `outputs(rows) + bias`."""

    outputs: FeatureMap
    bias: np.ndarray
    ridge: float
    # If the square loss chose the ridge, the mean square by which leave-one-out misses.
    left_out_error: float | None

    def scores(self, rows: np.ndarray) -> np.ndarray:
        return self.outputs(rows) + self.bias


@dataclass(frozen=True)
class Tikhonov:
    """None stands for a default that comes from the data. Only the square loss can do without bias.

    Targets are of about unit size. With `any_width`, an RBF kernel's gamma is only a first guess.
    """

    loss: Loss
    ridge: float | None = None
    n_landmarks: int | None = None
    bias: bool = True
    tol: float = 1e-4
    any_width: bool = False

    def fit(self, rows: Blocks, kernel: Kernel | FeatureMap, targets: Targets) -> Solved:
        """`rows` are the labelled ones. A kernel may be given by its features, if the ridge is."""
        if isinstance(kernel, FeatureMap):
            return self._on_features(rows, kernel, targets)
        n = rows.n_rows
        usual = SQUARE_LANDMARKS if self.loss == SQUARE else MARGIN_LANDMARKS
        count = min(n, self.n_landmarks or (n if n <= EXACT_LABELS else usual))
        self._check_size(n, count, len(targets.columns))
        some = evenly_spaced(n, _sample_size(n, count))
        sample, wanted = rows.take(some), targets[some]
        if self.any_width:
            kernel = best_width(kernel, sample, wanted)
        ridge = self.ridge
        if ridge is None and self.loss != SQUARE:
            ridge = best_margin_ridge(self.loss, kernel, sample, wanted)
        if n <= (self.n_landmarks or EXACT_LABELS):
            return self._exactly(sample, kernel, wanted, ridge)
        features = self._features(sample, kernel, count, targets)
        return replace(self, ridge=ridge)._through(features, rows, targets, sample, wanted)

    def _on_features(self, rows: Blocks, features: FeatureMap, targets: Targets) -> Solved:
        if (n := rows.n_rows) <= EXACT_LABELS:
            known = Blocks.of([features(rows.gather()).astype(np.float64)])
            linear = self.fit(known, Kernel("linear"), targets)
            return replace(linear, outputs=features.then(linear.outputs(np.eye(features.rank))))
        self._check_size(n, features.rank, len(targets.columns))
        some = evenly_spaced(n, _sample_size(n, features.rank))
        if features.kernel.name != "rbf":
            features = replace(features, dtype=np.float64)
        return self._through(features, rows, targets, rows.take(some), targets[some])

    def _through(
        self,
        features: FeatureMap,
        rows: Blocks,
        targets: Targets,
        sample: np.ndarray,
        wanted: Targets,
    ) -> Solved:
        """`sample` has some of the rows, and `wanted` their targets."""
        spectrum = Spectrum.of_features(_in_tasks(sample).map(features).gather(), self.bias)
        ridge, error = (self.ridge, None) if self.ridge else best_square_ridge(spectrum, wanted)
        problem = Problem(self.loss, features, ridge, self.bias)
        # A fit to the signs is a fair start for the other losses, if it is not too sharp.
        start = _solved(spectrum, wanted, ridge if self.loss == SQUARE else max(ridge, 1e-2))
        del spectrum
        if self.loss != SQUARE:
            start = self._warmed(problem, rows, targets, start, len(sample))
        if self.loss != SQUARE or rows.n_rows > len(sample):
            start = self._descend(problem, rows, targets, start, self.tol)
        return Solved(features.then(start[:-1]), start[-1], ridge, error)

    def _check_size(self, n_labels: int, n_landmarks: int, n_classes: int) -> None:
        factors = self.loss == LOGISTIC or (self.loss == HINGE and n_landmarks < n_labels)
        if factors and n_classes > MOST_MARGIN_CLASSES and n_landmarks > FEW_LANDMARKS:
            raise DalError(
                f"with {n_labels:,} labels this model takes at most {MOST_MARGIN_CLASSES} classes, "
                f"and there are {n_classes:,}; rls, laprls and auto have no such limit"
            )

    def _features(
        self, sample: np.ndarray, kernel: Kernel, count: int, targets: Targets
    ) -> FeatureMap:
        if kernel.is_linear and self.n_landmarks is None:
            count = max(count, min(sample.shape[1], EXACT_LABELS))
        few_numbers = not targets.are_classes and len(targets) * count <= PRECISE_VALUES
        precise = few_numbers or self.tol < FLOAT32_TOL or kernel.name != "rbf"
        landmarks = sample[evenly_spaced(len(sample), count)]
        return nystroem(kernel, landmarks, np.float64 if precise else np.float32)

    def _exactly(
        self, rows: np.ndarray, kernel: Kernel, targets: Targets, ridge: float | None
    ) -> Solved:
        matrix, error = kernel(rows.astype(np.float64), rows), None
        if ridge and self.loss != SQUARE:
            weights = solve_margins(self.loss, matrix, targets, ridge)
        else:
            spectrum = Spectrum.of_kernel(matrix, self.bias)
            ridge, error = (ridge, None) if ridge else best_square_ridge(spectrum, targets)
            weights = _solved(spectrum, targets, ridge)
        return Solved(FeatureMap(kernel, rows, weights[:-1], np.float64), weights[-1], ridge, error)

    def _warmed(
        self, problem: Problem, rows: Blocks, targets: Targets, start: np.ndarray, fewest: int
    ) -> np.ndarray:
        """Rough fits to ever larger samples, each of which starts the next."""
        n, n_columns = rows.n_rows, rows.take(np.zeros(1, int)).shape[1]
        coarsest = int(log(n / fewest, LEVEL_RATIO))
        levels = [(level, problem, LEVEL_TOL) for level in range(coarsest, 0, -1)]
        if self.loss == HINGE:
            levels.insert(0, (coarsest, replace(problem, loss=WIDE_HINGE), WIDE_TOL))
        for level, easier, tol in levels:
            some = evenly_spaced(n, n // LEVEL_RATIO**level)
            sample = rows_at(rows, some, n_columns)
            start = self._descend(easier, sample, targets[some], start, tol)
        return start

    def _descend(
        self, problem: Problem, rows: Blocks, targets: Targets, start: np.ndarray, tol: float
    ) -> np.ndarray:
        most = SQUARE_COLUMNS if self.loss == SQUARE else MARGIN_COLUMNS
        return np.hstack(
            [minimise(problem, rows, some, start[:, at], tol) for at, some in targets.groups(most)]
        )


def _sample_size(n_labels: int, n_landmarks: int) -> int:
    size = max(FEWEST_SAMPLED, ROWS_PER_LANDMARK * n_landmarks)
    return size if n_labels <= size else min(size, max(AMPLE, FEWER_PER_LANDMARK * n_landmarks))


def _solved(spectrum: Spectrum, targets: Targets, ridge: float) -> np.ndarray:
    groups = targets.groups(SQUARE_COLUMNS)
    return np.hstack([spectrum.solve(group.dense(), ridge) for _, group in groups])


def rows_at(rows: Blocks, places: np.ndarray, n_columns: int) -> Blocks:
    """The rows at these sorted places, in blocks that stay where they are."""
    if np.array_equal(places, np.arange(rows.n_rows)):
        return held(rows, n_columns)
    return held(rows.only(places), n_columns)


def _in_tasks(rows: np.ndarray) -> Blocks:
    return Blocks.of([rows[span] for span in even_spans(len(rows), 5 * MARGIN_ROWS)])
