"""The four kernels, as functions of stored rows (see `Scaling`)."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np

from dal.blocks import Blocks, evenly_spaced
from dal.errors import DalError, look_up
from dal.graph import Scaling, squared_distances, squared_norms
from dal.kernels.rbf import rbf, rbf_against

KERNELS = {name: name for name in ("linear", "rbf", "poly", "cosine")} | {"polynomial": "poly"}
WIDTH_SAMPLE = 1000


@dataclass(frozen=True, eq=False)
class Kernel:
    """With a `scaling`, rows are turned back into the data as given before the formula applies."""

    name: str
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 1.0
    scaling: Scaling | None = None

    def __call__(self, rows: np.ndarray, points: np.ndarray) -> np.ndarray:
        """All pairs. RBF keeps the type of `rows`; the others may be huge, so they use float64."""
        if self.name == "rbf":
            rows, points = self.inputs(rows), self.inputs(points)
            return rbf(rows, points.astype(rows.dtype, copy=False), self.gamma)
        return self._of_products(self.inputs(rows) @ self.inputs(points).T)

    def against(self, points: np.ndarray, dtype: type) -> Callable[[np.ndarray], np.ndarray]:
        """`kernel(rows, points)` as a function of the rows. RBF gives values of this type."""
        if self.name != "rbf":
            return lambda rows: self(rows, points)
        values = rbf_against(self.inputs(points), self.gamma, dtype)
        return lambda rows: values(self.inputs(rows))

    def diagonal(self, rows: np.ndarray) -> np.ndarray:
        if self.name == "rbf":
            return np.ones(len(rows))
        return self._of_products(squared_norms(self.inputs(rows)))

    @property
    def is_linear(self) -> bool:
        """Whether it is the plain inner product of `inputs`."""
        return self.name in ("linear", "cosine")

    def inputs(self, rows: np.ndarray) -> np.ndarray:
        """What the formula sees of these rows."""
        if self.name == "rbf":  # the origin does not matter, and would only cost digits
            return rows if self.scaling is None else rows * self.scaling.scale
        given = rows.astype(np.float64) if self.scaling is None else self.scaling.undo(rows)
        if self.name != "cosine":
            return given
        lengths = np.sqrt(squared_norms(given))[:, None]
        # A row of zeros comes back from storage as rounding error, which has no direction.
        rounding = 1e-6 * np.linalg.norm(self.scaling.offset) if self.scaling else 0
        return given / np.where(lengths > rounding, lengths, np.inf)

    def _of_products(self, products: np.ndarray) -> np.ndarray:
        if self.is_linear:
            return products
        return (self.gamma * products + self.coef0) ** self.degree


def check_kernel(kernel: str, gamma: float | None, degree: int, coef0: float) -> None:
    look_up("kernel", kernel, KERNELS)
    check_positive(gamma=gamma)
    if not isinstance(degree, Integral) or degree < 1:
        raise DalError(f"degree must be a whole number from 1, not {degree!r}")
    if not (isinstance(coef0, Real) and 0 <= float(coef0) < np.inf):
        raise DalError(f"coef0 must be a number from 0, or the kernel is indefinite; not {coef0!r}")


def check_positive(**parameters: float | None) -> None:
    """None passes: it stands for a default that comes from the data."""
    for name, value in parameters.items():
        if value is not None and not (isinstance(value, Real) and 0 < float(value) < np.inf):
            raise DalError(f"{name} must be a number above 0, not {value!r}")


def choose_kernel(
    rows: Blocks,
    scaling: Scaling,
    kernel: str = "rbf",
    gamma: float | None = None,
    degree: int = 3,
    coef0: float = 1.0,
) -> Kernel:
    """The kernel that scikit-learn would compute on the data as given.

    Without `gamma`, RBF and polynomial kernels work on the stored rows, which are centred, and
    gamma is one over the median squared distance between two of `rows`.
    """
    check_kernel(kernel, gamma, degree, coef0)
    name = KERNELS[kernel]
    if name in ("linear", "cosine"):
        return Kernel(name, scaling=scaling)
    if gamma is None:
        sample = rows.take(evenly_spaced(rows.n_rows, WIDTH_SAMPLE))
        return Kernel(name, 1 / typical_square(sample), degree, coef0)
    if name == "rbf" and not np.ptp(scaling.scale):
        return Kernel(name, float(gamma * scaling.scale[0] ** 2))
    return Kernel(name, float(gamma), degree, coef0, scaling)


def typical_square(rows: np.ndarray, quantile: float = 0.5) -> float:
    """Of the squared distances between these rows. Copies do not count."""
    rows = rows.astype(np.float64)
    squares = squared_distances(rows, rows)[np.triu_indices(len(rows), 1)]
    squares = squares[squares > 1e-12]
    return float(np.quantile(squares, quantile)) if len(squares) else 1.0
