"""Designs that solve a convex program for a weight on each row, and round that to a batch."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import sparse

from dal.design.kernel_design import KernelDesign
from dal.design.posterior import Posterior
from dal.design.protocol import Picks, Round
from dal.design.regions import Region
from dal.design.relaxation import Program, Relaxation
from dal.design.sequential import Selection
from dal.design.spacing import whole_pool
from dal.design.ted import REASON
from dal.graph import Graph, Scaling
from dal.kernels import check_positive, damping, roughness

# Σβ for each row wanted. It leaves a support a little larger than the batch.
WEIGHT_PER_PICK = 1.0
# A support is bounded by the rank. What this many leave of a batch is filled greedily.
MOST_SOLVES = 8


@dataclass(frozen=True)
class _Relaxed(KernelDesign):
    """`solves_` has the programs behind the latest batch, and `gap_` their largest duality gap."""

    tol: float = 0.01
    solves_: list[Relaxation] = field(default_factory=list, init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive(tol=self.tol)

    @property
    def gap_(self) -> float:
        return max((solve.gap for solve in self.solves_), default=np.nan)

    def _select(self, round: Round, pool: Region) -> Picks:
        self.solves_.clear()
        found = self._batch(round, pool)
        self.solves_.extend(found.solves)
        return found.picks()

    def _program(self, posterior: Posterior, n: int, unit: float) -> Program:
        raise NotImplementedError

    def _fill(self, selection: Selection, unit: float) -> None:
        region, solves = selection.region, selection.solves
        while selection.wanted and len(solves) < MOST_SOLVES:
            program = self._program(selection.posterior, selection.wanted, unit)
            solved = program.solve(selection.free, region.nodes.draw)
            solves.append(_as_given(solved, region, unit))
            reason = f"in the convex design (gap {solved.gap:.1e})"
            if not len(solved.support):
                break
            selection.add_from(solved.support, selection.wanted, reason)
        selection.fill(REASON)


@dataclass(frozen=True)
class ConvexTED(_Relaxed):
    """Convex TED (Yu, Zhu, Xu and Gong, 2008): the mean variance of the targets + sparsity · Σβ.

    Without `sparsity`, it is found from the batch size.
    """

    sparsity: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive(sparsity=self.sparsity)

    def select(self, round: Round, n: int) -> Picks:
        return self._select(round, whole_pool(round, n, round.targets))

    def _program(self, posterior: Posterior, n: int, unit: float) -> Program:
        sparsity = self.sparsity and self.sparsity / unit**2
        return Program(posterior, WEIGHT_PER_PICK * n, sparsity, self.tol)


@dataclass(frozen=True)
class MRED(ConvexTED):
    """Convex TED on the kernel deformed by the 0/1 neighbour graph's Laplacian.

    `intrinsic` is the γ of the deformation. Without it, the deformation halves the prior
    variance of a direction of average roughness.
    """

    intrinsic: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive(intrinsic=self.intrinsic)

    def select(self, round: Round, n: int) -> Picks:
        graph = round.space.graph
        edges = Graph(graph.matrix.map(_unweighted, graph.outside))
        return self._select(round, whole_pool(round, n, round.targets, edges))

    def _prior(self, scaling: Scaling, region: Region) -> tuple[Posterior, float]:
        prior, unit = super()._prior(scaling, region)
        assert region.graph is not None
        matrix = roughness(prior.features, len(prior.basis), region.graph)
        usual = len(matrix) / max(float(matrix.trace()), 1e-12)
        strength = usual if self.intrinsic is None else self.intrinsic * unit
        return prior.changed(prior.basis.T @ damping(matrix, strength)), unit


@dataclass(frozen=True)
class AOptimal(_Relaxed):
    """Minimises the variance of the model's coefficients, tr (I + Σβφφ′)⁻¹ with Σβ = n / noise.

    By default the model is linear with an intercept. With named targets, the variance is that of
    the predictions for them.
    """

    kernel: str = "poly"
    degree: int = 1

    def select(self, round: Round, n: int) -> Picks:
        named = not np.array_equal(round.targets, round.space.layout.counts)
        weights = round.targets if named else np.ones(len(round.targets))
        return self._select(round, whole_pool(round, n, weights))

    def _prior(self, scaling: Scaling, region: Region) -> tuple[Posterior, float]:
        prior, unit = super()._prior(scaling, region)
        if np.ptp(region.nodes.weight):
            return prior, unit
        return replace(prior, spectrum=np.full(len(prior.basis), 1 / unit)), unit

    def _program(self, posterior: Posterior, n: int, unit: float) -> Program:
        # Past this budget the ridge no longer counts, and only digits would be lost.
        return Program(posterior, min(n / posterior.noise, 1e9), None, self.tol)


def _unweighted(edges: sparse.csr_array, outside: np.ndarray) -> dict[str, np.ndarray]:
    ones = np.ones_like(edges.data)
    return {"data": ones, "indices": edges.indices, "indptr": edges.indptr, "outside": outside}


def _as_given(solved: Relaxation, region: Region, unit: float) -> Relaxation:
    """With positions in the pool for its support, and on the kernel's own scale."""
    return Relaxation(
        region.nodes.position[solved.support],
        solved.weights / unit,
        solved.sparsity * unit**2,
        solved.objective * unit,
        solved.bound * unit,
    )
