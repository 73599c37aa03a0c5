"""Cuts numbers into a few bands, which the page then colours and counts as it does classes."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from dal.formats.numeric_labels import figure, rounded

BANDS = 14
# If a band of even width would hold more than this share, the map would be of one colour.
CROWDED = 0.6


@dataclass(frozen=True, eq=False)
class Bands:
    """The first and the last are open, so that a few wild values do not stretch the rest."""

    edges: np.ndarray

    @classmethod
    def around(cls, sample: np.ndarray) -> Self:
        if not len(sample) or not np.ptp(sample):
            return cls(np.zeros(0))
        low, high = np.quantile(sample, [0.01, 0.99])
        # From a round origin, as the locator would take a narrow or tiny range for none at all.
        origin, unit = rounded(low, 1e3 * (high - low)), 10 ** np.floor(np.log10(high - low or 1))
        ticks = MaxNLocator(BANDS, steps=[1, 2, 5, 10]).tick_values(
            (low - origin) / unit, (high - origin) / unit
        )
        edges = origin + unit * np.asarray(ticks)[1:-1]
        if np.bincount(edges.searchsorted(sample, "right")).max() > CROWDED * len(sample):
            edges = np.unique(np.quantile(sample, np.arange(1, 10) / 10))
        gaps = np.diff(edges, prepend=-np.inf, append=np.inf)
        nearest = np.minimum(np.minimum(gaps[:-1], gaps[1:]), np.ptp(sample))
        return cls(np.unique(list(map(rounded, edges, 10 * nearest))))

    def of(self, values: pd.Series) -> pd.Series:
        return pd.Series(self.edges.searchsorted(values.to_numpy(float), "right"), values.index)

    def names(self) -> list[str]:
        edges = [figure(edge, 0) for edge in self.edges]
        if not edges:
            return ["Any"]
        inner = (f"{low} to {high}" for low, high in pairwise(edges))
        return [f"Under {edges[0]}", *inner, f"From {edges[-1]}"]
