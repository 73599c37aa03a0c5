"""Maps rows as given to float32 rows that are centred and of about unit length."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dal.blocks import Blocks, block_rows, even_sizes, evenly_spaced, strips
from dal.errors import look_up
from dal.graph.units import column_spreads, in_different_units

METRICS = {"euclidean": False, "cosine": True}
SCALES = {"auto": None, "none": False, "standard": True}
SAMPLE_ROWS = 8192
# Wild values are cut here, so that sums of their squares stay finite in float32.
LARGEST = 1e9


@dataclass(frozen=True, eq=False)
class Scaling:
    """stored = (given - offset) / scale, after each row is normalised under the cosine metric."""

    metric: str
    offset: np.ndarray
    scale: np.ndarray
    standardised: bool

    def apply(self, rows: np.ndarray) -> np.ndarray:
        stored = np.empty(rows.shape, np.float32)
        for strip in strips(len(rows), 2 * rows.shape[1]):
            values = _in_metric(rows[strip], self.metric)
            with np.errstate(over="ignore"):
                values -= self.offset
                values /= self.scale
            stored[strip] = values.clip(-LARGEST, LARGEST, out=values)
        stored += 0  # turns -0.0 into 0.0, so that equal rows have equal bits
        return stored

    def of_blocks(self, given: Blocks) -> Blocks:
        """Stored rows, in blocks that do not depend on how the source was chunked."""
        sizes = even_sizes(given.n_rows, block_rows(len(self.offset)))
        return given.map(self.apply).resized(sizes)

    def undo(self, stored: np.ndarray) -> np.ndarray:
        """The rows in their own units, in float64."""
        return stored * self.scale + self.offset

    def as_arrays(self) -> dict[str, np.ndarray]:
        flags = np.array([METRICS[self.metric], self.standardised])
        return {"offset": self.offset, "scale": self.scale, "cosine_and_standardised": flags}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Self:
        cosine, standardised = arrays["cosine_and_standardised"].tolist()
        metric = "cosine" if cosine else "euclidean"
        return cls(metric, arrays["offset"], arrays["scale"], standardised)


def fit_scaling(rows: Blocks, n_columns: int, metric: str, scale: str) -> Scaling:
    """Fit on the distinct rows of a sample, by medians, which wild rows cannot drag."""
    cosine, standardise = look_up("metric", metric, METRICS), look_up("scale", scale, SCALES)
    positions = evenly_spaced(rows.n_rows, min(SAMPLE_ROWS, block_rows(n_columns)))
    sample = _in_metric(rows.take(positions), metric) + 0
    sample = sample[list({row.tobytes(): place for place, row in enumerate(sample)}.values())]
    offset = np.median(sample, axis=0)
    sample -= offset
    unit = _typical(np.abs(sample).max(axis=1))
    with np.errstate(over="ignore"):
        sample = (sample / unit).clip(-1e100, 1e100)
    if standardise is None:
        standardise = not cosine and in_different_units(sample)
    spreads = column_spreads(sample) if standardise else np.ones(n_columns)
    length = _typical(np.linalg.norm(sample / spreads, axis=1))
    return Scaling(metric, offset, spreads * length * unit, standardise)


def _typical(sizes: np.ndarray) -> float:
    return float(np.median(sizes[sizes > 0])) if sizes.any() else 1.0


def _in_metric(rows: np.ndarray, metric: str) -> np.ndarray:
    values = np.array(rows, np.float64, order="C")
    if metric == "cosine":
        largest = np.abs(values).max(axis=1, keepdims=True)
        values /= np.where(largest > 0, largest, 1)  # so that no square overflows or vanishes
        values /= np.maximum(1, np.linalg.norm(values, axis=1, keepdims=True))
    return values
