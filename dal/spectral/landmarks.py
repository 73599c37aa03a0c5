"""A kernel's features for a whole pool: exact for a small one, and by Nyström for a large one."""

from dataclasses import dataclass

import numpy as np

from dal.blocks import Blocks, even_spans, evenly_spaced
from dal.errors import DalError
from dal.graph import Scaling
from dal.kernels import FeatureMap, choose_kernel, nystroem
from dal.spectral.kmeans import settle

EXACT_ROWS, LANDMARKS, MOST_LANDMARKS = 2048, 1000, 10_000
SAMPLE_PER_LANDMARK, LEAST_SAMPLE = 16, 8192
LLOYD_STEPS = 2
# Products of two of the kernel's values, and their sums, must not overflow.
LARGEST_VALUE = 1e140


@dataclass(frozen=True)
class KernelChoice:
    """As for `choose_kernel`. Without `n_landmarks`, their number follows from the pool."""

    kernel: str = "rbf"
    gamma: float | None = None
    degree: int = 3
    coef0: float = 1.0
    n_landmarks: int | None = None

    def fit(self, rows: Blocks, scaling: Scaling, random_state: int) -> tuple[FeatureMap, Blocks]:
        """The features, and the sample of rows that they were fitted to."""
        count = self.n_landmarks or (rows.n_rows if rows.n_rows <= EXACT_ROWS else LANDMARKS)
        if min(count, rows.n_rows) > MOST_LANDMARKS:
            raise DalError(f"{count:,} landmarks are past the limit of {MOST_LANDMARKS:,}")
        wanted = max(LEAST_SAMPLE, SAMPLE_PER_LANDMARK * count)
        sample = rows.take(evenly_spaced(rows.n_rows, wanted))
        blocks = Blocks.of([sample[span] for span in even_spans(len(sample), EXACT_ROWS)])
        kernel = choose_kernel(blocks, scaling, self.kernel, self.gamma, self.degree, self.coef0)
        with np.errstate(over="ignore"):
            if not kernel.diagonal(sample).max() < LARGEST_VALUE:
                raise DalError(f"the {self.kernel} kernel overflows; give smaller features")
        distinct = sample[list({row.tobytes(): at for at, row in enumerate(sample)}.values())]
        dtype = np.float32 if kernel.name == "rbf" and len(distinct) > count else np.float64
        return nystroem(kernel, _centres(distinct, count, random_state), dtype), blocks


def _centres(rows: np.ndarray, count: int, random_state: int) -> np.ndarray:
    """Centres of k-means span the leading components far better than as many rows do."""
    if len(rows) <= count:
        return rows
    drawn = np.random.default_rng(random_state).choice(rows, count, replace=False)
    weights, pins = np.ones(len(rows), np.float32), np.full(len(rows), -1)
    return settle(rows, weights, drawn, LLOYD_STEPS, pins)[0]
