"""Cuts a pool into segments, which agree with any labels."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from dal.blocks import Blocks, in_this_process, one_blas_thread
from dal.errors import DalError, DalWarning, look_up
from dal.graph import Space
from dal.kernels import check_kernel, check_positive
from dal.kernels.functions import KERNELS
from dal.progress import stage
from dal.spectral.basis import Basis, kernel_basis
from dal.spectral.eigenvectors import cut_by_eigenvectors, directions, disagreements
from dal.spectral.landmarks import EXACT_ROWS, KernelChoice
from dal.spectral.laplacian import graph_basis
from dal.spectral.naming import largest_first, pins_of
from dal.spectral.problem import Problem
from dal.spectral.relaxation import Relaxed, relax
from dal.spectral.rounding import round_to_segments

METHODS = {name: name for name in ("normalized-cut", "average-gap", "relaxation")}
KERNEL_OPTIONS = ("gamma", "degree", "coef0", "n_landmarks")
CUT_OPTIONS = ("n_clusters", "n_neighbors", "ridge", "label_weight", "tol", "random_state")
MOST_SEGMENTS = 500
NEIGHBOURS = 10
# Beyond the k - 1 that k segments need: of the graph, and of a named kernel.
SPARE_VECTORS, SPARE_COMPONENTS = 20, 64
# The labelled nodes together weigh this many times the others.
LABEL_SHARE = 2
RIDGES = 5  # how many are tried
TOL = 1e-3


@dataclass(frozen=True, eq=False)
class Cut:
    """For each row. Segment c is class c's, and those without a label follow, largest first."""

    segments: np.ndarray
    embedding: Blocks  # a row for each node
    eigenvalues: np.ndarray
    ridge: float
    relaxed: Relaxed | None = None
    cost: float | None = None


@dataclass(frozen=True)
class Cutter:
    method: str
    choice: KernelChoice
    n_clusters: int | None
    n_neighbors: int | None
    ridge: float | None
    label_weight: float | None
    tol: float | None
    random_state: int

    @classmethod
    def of(cls, method: str, given: Mapping[str, Any]) -> Self:
        """From an estimator's parameters or a command's options."""
        kernel = given["kernel"] or ("graph" if given["gamma"] is None else "rbf")
        choice = KernelChoice(kernel, **{name: given[name] for name in KERNEL_OPTIONS})
        return cls(method, choice, **{name: given[name] for name in CUT_OPTIONS})

    def __post_init__(self) -> None:
        look_up("method", self.method, METHODS)
        kernel = look_up("kernel", self.choice.kernel, {"graph": "rbf"} | KERNELS)
        check_kernel(kernel, self.choice.gamma, self.choice.degree, self.choice.coef0)
        check_positive(ridge=self.ridge, label_weight=self.label_weight, tol=self.tol)
        if self.choice.kernel == "graph" and (self.choice.gamma or self.choice.n_landmarks):
            raise DalError("the graph has no gamma and no landmarks; name a kernel, such as rbf")
        if self.choice.kernel != "graph" and self.n_neighbors:
            raise DalError(f"only the graph has neighbours, and not the kernel {kernel!r}")

    @one_blas_thread()
    def cut(self, space: Space, rows: np.ndarray, classes: np.ndarray) -> Cut:
        """The labelled `rows` have `classes`, which are numbered from 0 with no gap."""
        node_of_row, n_classes = space.layout.node_of_row, int(classes.max(initial=-1)) + 1
        pins, pinned_classes = pins_of(space.layout.n_nodes, node_of_row[rows], classes)
        k = self._count(pins, n_classes)
        # A class that its copies outvote everywhere has only its own rows.
        numbers = np.append(pinned_classes, np.arange(n_classes, k))
        found = self._cut_nodes(space, pins, len(numbers))
        segments = numbers[found.segments][node_of_row]
        segments[rows] = classes
        segments = largest_first(segments, n_classes)
        if (made := segments.max() + 1) < k:
            message = f"the kernel tells only {made} segments apart, and not {k}"
            warnings.warn(message, DalWarning, stacklevel=2)
        return replace(found, segments=segments)

    def _count(self, pins: np.ndarray, n_classes: int) -> int:
        k = max(self.n_clusters or 2, n_classes)
        if k > MOST_SEGMENTS:
            raise DalError(f"{k:,} segments are past the limit of {MOST_SEGMENTS}")
        if k > (most := n_classes + np.count_nonzero(pins < 0)):
            allowing = "the labels and the distinct rows" if n_classes else "the distinct rows"
            raise DalError(f"cannot make {k} segments: {allowing} allow only {most}")
        if self.n_clusters and k > self.n_clusters:
            message = f"the labels have {k} classes, so there are {k} segments"
            warnings.warn(message, DalWarning, stacklevel=2)
        return k

    def _basis(self, space: Space, k: int, labelled: np.ndarray) -> Basis:
        n_nodes, by_degree = space.layout.n_nodes, self.method == "normalized-cut"
        # With neither labels nor a program, the leading vectors are the answer themselves.
        needs_spare = len(labelled) > 0 or self.method == "relaxation"
        if self.choice.kernel == "graph":
            # With ten neighbours each, the rows of a tiny pool would all be joined.
            space.n_neighbors = self.n_neighbors or min(NEIGHBOURS, max(2, n_nodes // (2 * k)))
            spare = needs_spare * (k + SPARE_VECTORS)
            return graph_basis(space, k, labelled, spare, by_degree, self.random_state)
        spare = needs_spare * (n_nodes if n_nodes <= EXACT_ROWS else k + SPARE_COMPONENTS)
        with stage("Finding the kernel's components", passes=3 + 2 * by_degree):
            return kernel_basis(space, self.choice, k - 1 + spare, by_degree, self.random_state)

    def _problem(self, basis: Basis, pins: np.ndarray, k: int) -> Problem:
        """A large ridge favours the pool's own gaps. It is lowered if the labels cross them."""
        masses, pinned, largest = basis.masses, pins >= 0, basis.spectrum[: k - 1][-1]
        even = LABEL_SHARE * masses[~pinned].sum() / masses[pinned].sum() if pinned.any() else 1
        weight, ridge = self.label_weight or max(1, even), self.ridge or largest
        problem = Problem(basis.features, masses, pins, k, float(ridge), weight)
        if self.ridge or pins.max() < 1:
            return problem
        sample, ridges = problem.sample()[1], np.geomspace(largest, basis.spectrum[-1], RIDGES)
        with in_this_process(threads=False):
            best = min(ridges, key=lambda ridge: disagreements(replace(sample, ridge=ridge)))
        return replace(problem, ridge=float(best))

    def _cut_nodes(self, space: Space, pins: np.ndarray, k: int) -> Cut:
        if k == 1:
            return Cut(np.zeros_like(pins), Blocks.of([np.zeros((len(pins), 0))]), np.empty(0), 0.0)
        basis = self._basis(space, k, np.flatnonzero(pins >= 0))
        problem = self._problem(basis, pins, k)
        spectrum, ridge = basis.spectrum, problem.ridge
        rng = np.random.default_rng(self.random_state)
        if self.method != "relaxation":
            with stage("Rounding to segments", passes=5):
                return Cut(*cut_by_eigenvectors(problem, basis, rng), spectrum, ridge)
        with stage("Solving the relaxation", passes=200):
            relaxed = relax(problem, self.tol or TOL, rng)
        with stage("Rounding to segments", passes=100 * k):
            segments, cost = round_to_segments(problem, relaxed.factor, rng)
        axes = np.linalg.svd(relaxed.factor, full_matrices=False)[2][: max(2, k - 1)].T
        vectors = problem.whitened.map(_vectors, relaxed.factor, axes)
        return Cut(segments, vectors, spectrum, ridge, relaxed, cost)


def _vectors(rows: np.ndarray, factor: np.ndarray, axes: np.ndarray) -> np.ndarray:
    return directions(rows @ factor) @ axes
