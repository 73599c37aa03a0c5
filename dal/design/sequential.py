"""Sequential TED on features: a pass over the pool gives a shortlist, and that gives many picks."""

import numpy as np
from scipy.linalg.blas import dger

from dal.design.posterior import Posterior, highest
from dal.design.regions import Found, Region
from dal.design.relaxation import Relaxation
from dal.design.spacing import gaps_to, near_copies
from dal.graph import squared_norms
from dal.solvers.greedy import WORN, first_best

# A shortlist is the best rows of a pass and, since those are often alike, a draw by gain.
BEST_ROWS, DRAWN_ROWS = 2048, 2048
FEWEST_PER_PASS = 80


class Selection:
    """A batch as it grows, with the model conditioned on it until it is complete."""

    def __init__(self, region: Region, posterior: Posterior) -> None:
        self.region, self.posterior = region, posterior
        self.free = region.nodes.eligible.copy()
        self.parts: list[Found] = []
        self.solves: list[Relaxation] = []
        self._picked = region.rows.take(np.zeros(0, np.int64))

    @property
    def wanted(self) -> int:
        return min(self.region.n - len(self._picked), int(self.free.sum()))

    def drawn(self, gains: np.ndarray, size: int) -> np.ndarray:
        """Free rows, drawn with a chance that rises with their gain."""
        return highest(gains / self.region.nodes.draw, self.free, size)

    def fill(self, reason: str) -> None:
        """Complete the batch greedily, over the whole region."""
        while self.wanted:
            shortlist, most = np.flatnonzero(self.free), self.wanted
            if len(shortlist) > BEST_ROWS + DRAWN_ROWS:
                gains = self.posterior.gains()
                best = highest(gains, self.free, BEST_ROWS)
                shortlist = np.union1d(best, self.drawn(gains, DRAWN_ROWS))
                # The more is known, the less one pick changes the others' gains.
                known = len(self._picked) + int(self.region.nodes.taken.sum())
                most = max(FEWEST_PER_PASS, known // 12)
            self.add_from(shortlist, most, reason)

    def add_from(self, shortlist: np.ndarray, most: int, reason: str) -> None:
        """Pick greedily among these free rows, for as long as their gains are accurate."""
        shortlist = shortlist[np.argsort(self.region.nodes.position[shortlist])]
        rows, radius = self.region.rows.take(shortlist), self.region.radius
        coordinates, near = self.posterior.coordinates(shortlist), near_copies(rows, radius)
        free, most = gaps_to(rows, self._picked) >= radius, min(most, self.wanted)
        greedy, gains = _Greedy(coordinates, self.posterior), []
        picks: list[int] = []
        least = WORN * greedy.numerators.max()
        while len(picks) < most and free.any():
            scores = np.where(free, greedy.gains(), -1)
            if greedy.numerators[pick := first_best(scores)] < least and picks:
                break
            picks.append(pick)
            gains.append(scores[pick])
            greedy.measure(pick)
            free &= ~near(pick)
            free[pick] = False
        self.free[shortlist], self._picked = free, np.vstack([self._picked, rows[picks]])
        if self.wanted:
            self.posterior = self.posterior.given(shortlist[picks])
        self.parts.append(Found.of(self.region, shortlist[picks], np.array(gains), reason))


class _Greedy:
    """A measurement turns C into C - cc′, which updates every gain with two products."""

    def __init__(self, rows: np.ndarray, posterior: Posterior) -> None:
        self.rows, self.spectrum, self.noise = rows, posterior.spectrum, posterior.noise
        self.numerators, self.variances = rows**2 @ self.spectrum, squared_norms(rows)
        self.covariance = np.eye(rows.shape[1], order="F")

    def gains(self) -> np.ndarray:
        return np.maximum(self.numerators, 0) / (np.maximum(self.variances, 0) + self.noise)

    def measure(self, row: int) -> None:
        c = self.covariance @ self.rows[row] / np.sqrt(max(self.variances[row], 0) + self.noise)
        pulled = self.spectrum * c
        column = self.rows @ c
        self.numerators -= column * (
            self.rows @ (2 * (self.covariance @ pulled) - (c @ pulled) * c)
        )
        self.variances -= column**2
        self.covariance = dger(-1.0, c, c, a=self.covariance, overwrite_a=True)
