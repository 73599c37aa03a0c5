"""The scale on which labels are modelled: z = asinh((t - shift) / knee), for standardised labels t.

A large knee leaves them as they are. A small one, shifted below them, takes their logarithm.
"""

from dataclasses import dataclass

import numpy as np

NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(12)
WEIGHTS = WEIGHTS / WEIGHTS.sum()
# A label is wild if the others, from the median out to it, span less than this share of the way.
WILD_GAP, WILD_SHARE, FEWEST_TO_JUDGE = 0.1, 0.05, 8


@dataclass(frozen=True)
class Warp:
    shift: float
    knee: float
    lowest: float  # the range of the labels, on the warped scale
    highest: float

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return np.arcsinh((values - self.shift) / self.knee)

    def undone(self, mean: np.ndarray, std: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and standard deviation of t, where those of z are given."""
        warped = mean[:, None] + std[:, None] * NODES
        inside = warped.clip(self.lowest, self.highest)
        # Beyond the labels it goes on straight, so that a doubtful guess cannot explode. Its slope
        # there can be huge, so once it is as far out as their range is wide, it takes its mean one.
        beyond, width = warped - inside, np.sinh(self.highest) - np.sinh(self.lowest)
        most = width * np.maximum(1, np.abs(beyond) / (self.highest - self.lowest))
        excess = (np.cosh(inside) * beyond).clip(-most, most)
        values = self.shift + self.knee * (np.sinh(inside) + excess)
        centre = values @ WEIGHTS
        return centre, np.sqrt((values - centre[:, None]) ** 2 @ WEIGHTS)


def wild(values: np.ndarray) -> np.ndarray:
    """The few labels that lie far beyond all the others, such as 9999 for "unknown"."""
    sizes = np.abs(values / 2 - np.median(values / 2))
    ordered = np.sort(sizes)[-1 - int(np.ceil(WILD_SHARE * len(sizes))) :]
    # If all the others are equal, the few are the only signal.
    gaps = np.flatnonzero((ordered[:-1] > 0) & (ordered[:-1] < WILD_GAP * ordered[1:]))
    if len(sizes) < FEWEST_TO_JUDGE or not len(gaps):
        return np.zeros(len(sizes), bool)
    return sizes > ordered[gaps[0]]
