"""From the semidefinite program to segments: by random directions, and then by local descent.

One program gives a segment to each class, and at least two. Further segments come from cutting
the one that gains most in two, by a program of its own.
"""

import numpy as np

from dal.blocks import in_this_process
from dal.graph import squared_norms
from dal.spectral.kmeans import group_sums
from dal.spectral.problem import Problem
from dal.spectral.relaxation import relax

DRAWS, DESCENTS, DESCENT_STEPS = 64, 4, 100
# Only the first program's bound is reported, so the later ones need not be as exact.
SPLIT_TOL = 0.01


def round_to_segments(
    problem: Problem, factor: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    """Each node's segment, and the cost of that cut."""
    nodes, sample = problem.sample()
    with in_this_process(threads=False):  # the sample is here, and its steps are tiny
        segments = _split_further(sample, _best_draw(sample, factor, rng), rng)
        sums = _sums(sample, segments)
    everywhere = _nearest_codes(problem, sums)
    everywhere[nodes] = segments
    everywhere = _descend(problem, everywhere)
    return everywhere, problem.cost(problem.fit(_sums(problem, everywhere)))


def _best_draw(sample: Problem, factor: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A node joins the segment whose Gaussian direction is nearest its vector."""
    rows, n_parts = sample.whitened.gather(), max(2, len(sample.codes))
    vectors, codes = rows @ factor, np.zeros((len(sample.codes), factor.shape[1]))
    if len(codes):
        codes[:, : sample.n_segments] = sample.codes
    beside_codes = np.eye(factor.shape[1]) - np.linalg.pinv(codes, 1e-9) @ codes
    cuts = []
    for _ in range(DRAWS):
        # Along the codes each direction is its class's own, so that the labels are on their side.
        drawn = rng.normal(size=(n_parts, factor.shape[1])) @ beside_codes
        drawn[: len(codes)] += np.linalg.norm(rng.normal(size=n_parts)) * codes
        cuts.append(np.where(sample.pins < 0, (vectors @ drawn.T).argmax(axis=1), sample.pins))

    def merit(cut: np.ndarray) -> tuple[bool, float]:
        return cut.min() < cut.max(), sample.fit(group_sums(rows, sample.weights, cut, n_parts))

    best = sorted(cuts, key=merit, reverse=True)[:DESCENTS]
    cut = max((_descend(sample, cut) for cut in best), key=merit)
    return np.unique(cut, return_inverse=True)[1]


def _split_further(sample: Problem, segments: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    splits: dict[int, tuple[float, np.ndarray]] = {}
    for new in range(segments.max() + 1, sample.n_segments):
        for segment in sorted(set(range(new)) - set(splits)):
            splits[segment] = _split(sample, np.flatnonzero(segments == segment), rng)
        leaving = splits.pop(max(splits, key=lambda segment: splits[segment][0]))[1]
        if not len(leaving):
            break
        segments[leaving] = new
    return segments


def _split(
    sample: Problem, members: np.ndarray, rng: np.random.Generator
) -> tuple[float, np.ndarray]:
    """The scatter between a segment's two parts, and the nodes of the second."""
    if len(members) < 2 or (sample.pins[members] >= 0).all():
        return -np.inf, members[:0]
    part = sample.within(members)
    halves = _best_draw(part, relax(part, SPLIT_TOL, rng).factor, rng)
    if not halves.any():
        return -np.inf, members[:0]
    sizes = np.bincount(halves, part.masses)
    sums = group_sums(sample.whitened.take(members), part.masses, halves, 2)
    apart = squared_norms(np.diff(sums / sizes[:, None], axis=0))[0]
    return apart * sizes.prod() / sizes.sum(), members[halves == 1]


def _descend(problem: Problem, segments: np.ndarray) -> np.ndarray:
    """Fit f to the codes, and give each node the code nearest its f. The cost never rises."""
    for _ in range(DESCENT_STEPS):
        moved = _nearest_codes(problem, _sums(problem, segments))
        emptied = not np.bincount(moved, problem.masses, segments.max() + 1).all()
        if emptied or np.array_equal(moved, segments):
            break
        segments = moved
    return segments


def _sums(problem: Problem, segments: np.ndarray) -> np.ndarray:
    weights, groups = map(problem.features.split, (problem.weights, segments))
    return problem.whitened.map(group_sums, weights, groups, segments.max() + 1).total()


def _nearest_codes(problem: Problem, sums: np.ndarray) -> np.ndarray:
    return np.where(problem.pins < 0, problem.whitened.map(_best, sums).gather(), problem.pins)


def _best(rows: np.ndarray, sums: np.ndarray) -> np.ndarray:
    return (rows @ sums.T).argmax(axis=1)
