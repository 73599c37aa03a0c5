"""What the designs on a kernel share: their parameters, and the model of a region."""

from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral

import numpy as np

from dal.design.posterior import Posterior, highest, weighted_gram
from dal.design.protocol import Picks, Round
from dal.design.regions import FILLER, Found, Region
from dal.design.sequential import Selection
from dal.design.spacing import spaced_batch, whole_pool
from dal.errors import DalError
from dal.graph import Scaling, squared_norms
from dal.graph.shelf import held
from dal.kernels import FeatureMap, Kernel, check_kernel, check_positive, choose_kernel, nystroem
from dal.progress import stage

SHARPNESS = 0.3  # the default RBF gamma, in units of one over a region's reach
NOISE = 0.1  # the default noise, in units of the typical k(x, x)
LINEAR_PICKS = 1000  # in one region, under a kernel that is not local
# Features are cut at this many typical lengths, or one wild row would take all the digits.
LONGEST = 100


@dataclass(frozen=True)
class KernelDesign:
    """`kernel`, `gamma`, `degree` and `coef0` are scikit-learn's, on the data as given.

    `noise` is the variance of a label, on the scale of the kernel. `rank` is the number of
    Nyström landmarks in a region.
    """

    kernel: str = "rbf"
    gamma: float | None = None
    degree: int = 3
    coef0: float = 1.0
    noise: float | None = None
    rank: int = 256

    def __post_init__(self) -> None:
        check_kernel(self.kernel, self.gamma, self.degree, self.coef0)
        check_positive(noise=self.noise)
        if not (isinstance(self.rank, Integral) and 1 <= self.rank <= 4096):
            raise DalError(f"rank must be a whole number from 1 to 4,096, not {self.rank!r}")

    def select(self, round: Round, n: int) -> Picks:
        return self._batch(round, whole_pool(round, n, round.targets)).picks()

    def _fill(self, selection: Selection, unit: float) -> None:
        """Add picks. `unit` is the kernel's scale, of which the model's features are free."""
        raise NotImplementedError

    def _design(self, scaling: Scaling, region: Region) -> Found:
        prior, unit = self._prior(scaling, region)
        selection = Selection(region, prior.given(np.flatnonzero(region.nodes.taken)))
        self._fill(selection, unit)
        found = Found.joined(selection.parts)
        return replace(found, gains=found.gains * unit, solves=selection.solves)

    def _batch(self, round: Round, pool: Region) -> Found:
        with stage("Selecting the batch", passes=20):
            return spaced_batch(pool, partial(self._design, round.space.scaling), self._regions)

    def _regions(self, n: int, n_taken: int) -> float:
        # Gains flatten once the measured rows outnumber the features.
        return (n + n_taken) / self.rank if self.kernel == "rbf" else n / LINEAR_PICKS

    def _kernel(self, scaling: Scaling, region: Region) -> Kernel:
        if self.kernel == "rbf" and self.gamma is None:
            return Kernel("rbf", SHARPNESS / region.reach())
        return choose_kernel(region.rows, scaling, self.kernel, self.gamma, self.degree, self.coef0)

    def _prior(self, scaling: Scaling, region: Region) -> tuple[Posterior, float]:
        """The model before any label, on features of unit typical length; and k(x, x) typically."""
        kernel, nodes = self._kernel(scaling, region), region.nodes
        columns = len(scaling.offset)
        count = max(self.rank, columns if kernel.is_linear and columns <= 4 * self.rank else 0)
        # Half of the landmarks go where the targets are.
        appeal = (nodes.weight / (nodes.weight.sum() + FILLER) + 1 / len(nodes.draw)) / nodes.draw
        landmarks = region.rows.take(highest(appeal, appeal > 0, count))
        unit = typical(kernel.diagonal(landmarks))
        exact = len(landmarks) == len(appeal)
        feature_map = nystroem(kernel, landmarks, np.float64 if exact else np.float32)
        to_features = partial(_tamed, feature_map.then(np.eye(feature_map.rank) / np.sqrt(unit)))
        features = held(region.rows.map(to_features), feature_map.rank)
        gram = weighted_gram(features, nodes.weight + FILLER / len(nodes.weight))
        noise = NOISE if self.noise is None else self.noise / unit
        prior = Posterior.prior(features, gram, noise, lambda at: to_features(region.rows.take(at)))
        return prior, unit


def typical(diagonal: np.ndarray) -> float:
    return float(np.median(diagonal[diagonal > 0])) if diagonal.any() else 1.0


def _tamed(feature_map: FeatureMap, rows: np.ndarray) -> np.ndarray:
    if feature_map.kernel.name == "rbf":
        return feature_map(rows)
    features = replace(feature_map, dtype=np.float64)(rows)
    features *= LONGEST / np.maximum(np.sqrt(squared_norms(features)), LONGEST)[:, None]
    return features.astype(feature_map.dtype, copy=False)
