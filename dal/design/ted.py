"""Sequential transductive experimental design (Yu, Bi and Tresp, 2006)."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dal.design.kernel_design import NOISE, KernelDesign, typical
from dal.design.protocol import Picks, Round
from dal.design.regions import Found, Region
from dal.design.sequential import Selection
from dal.design.spacing import near_copies, one_region, spaced_batch, whole_pool
from dal.graph import Scaling
from dal.progress import stage
from dal.solvers.greedy import WORN, conditioned, greedy_ted

# Up to this many nodes, the whole kernel matrix is held.
EXACT_NODES = 4000
REASON = "removes the most variance"


@dataclass(frozen=True)
class SequentialTED(KernelDesign):
    """Picks, one at a time, the row that removes the most variance from the targets.

    With `noise` given, a small pool gets exactly the textbook's picks, near-copies included.
    """

    def select(self, round: Round, n: int) -> Picks:
        if round.space.layout.n_nodes > EXACT_NODES:
            return super().select(round, n)
        pool = whole_pool(round, n, round.targets)
        pool = pool if self.noise is None else replace(pool, radius=0.0)
        with stage("Selecting the batch"):
            return spaced_batch(pool, partial(self._exact, round.space.scaling), one_region).picks()

    def _fill(self, selection: Selection, unit: float) -> None:
        selection.fill(REASON)

    def _exact(self, scaling: Scaling, region: Region) -> Found:
        order = np.argsort(region.nodes.position)
        rows, nodes = region.rows.take(order), region.nodes.part(order)
        matrix = self._kernel(scaling, region)(rows.astype(np.float64), rows)
        unit = typical(matrix.diagonal())
        matrix /= unit
        noise = NOISE if self.noise is None else self.noise / unit
        # Rounding must not make the matrix indefinite, however small the noise.
        matrix[np.diag_indices(len(rows))] += np.maximum(1e-13 * matrix.diagonal() - noise, 0)
        if nodes.taken.any():
            cross = matrix[nodes.taken]
            matrix = conditioned(matrix, cross, cross[:, nodes.taken], noise)
        near = near_copies(rows, region.radius)
        picks, gains = greedy_ted(matrix, nodes.weight, nodes.eligible, region.n, noise, near, WORN)
        return Found.of(region, order[picks], gains * unit, REASON)
