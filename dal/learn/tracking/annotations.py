"""The annotated frames, as the smoother and the tuning see them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np


class Pattern(NamedTuple):
    """Columns of targets that are annotated at the same sites, and so share a smoother."""

    columns: np.ndarray
    sites: np.ndarray
    targets: np.ndarray


class Annotations(NamedTuple):
    """Sorted frames, and a row of outputs for each. NaN marks an output that was left out."""

    frames: np.ndarray
    values: np.ndarray

    def patterns(self, coupled: int) -> Iterator[Pattern]:
        """Coupled outputs are the sites of one column, and separate ones a column each."""
        sites = sites_of(self.frames, coupled)
        targets = self.values.reshape(len(sites), self.values.shape[1] // coupled)
        alike: dict[bytes, list[int]] = {}
        for column, values in enumerate(targets.T):
            alike.setdefault(np.isnan(values).tobytes(), []).append(column)
        for columns in alike.values():
            if (known := ~np.isnan(targets[:, columns[0]])).any():
                yield Pattern(np.array(columns), sites[known], targets[np.ix_(known, columns)])


def sites_of(frames: np.ndarray, coupled: int) -> np.ndarray:
    return (frames[:, None] * coupled + np.arange(coupled)).ravel()
