"""Time sequential and convex TED against plain NumPy, on the same rank-256 features.

    python -m scripts.bench.designs [--rows N] [--picks N]

Both sides get the features and their Gram matrix ready-made, in float32, and use every core.
"""

import argparse
import time

import numpy as np

from dal.blocks import (
    Blocks,
    block_rows,
    even_spans,
    evenly_spaced,
    one_blas_thread,
    uniform,
)
from dal.design.convex import WEIGHT_PER_PICK
from dal.design.kernel_design import NOISE
from dal.design.posterior import Posterior, weighted_gram
from dal.design.regions import Found, Nodes, Region
from dal.design.relaxation import Program
from dal.design.sequential import Selection
from dal.graph import fit_scaling
from dal.kernels import choose_kernel, nystroem
from scripts.bench.pools import load

RANK, GAP, CONVEX_BATCH = 256, 0.01, 100
CONVEX_BAR, TED_BAR, VARIANCE_BAR = 20, 5, 1.01


def in_blocks(rows: np.ndarray) -> Blocks:
    return Blocks.of([rows[span] for span in even_spans(len(rows), block_rows(RANK))])


def features_of(pool: np.ndarray) -> np.ndarray:
    scaling = fit_scaling(in_blocks(pool), pool.shape[1], "euclidean", "auto")
    rows = in_blocks(pool).map(scaling.apply)
    landmarks = rows.take(evenly_spaced(len(pool), RANK))
    return rows.map(nystroem(choose_kernel(rows, scaling), landmarks)).gather()


def slides_update(
    features: np.ndarray, gram: np.ndarray, sparsity: float, total: float, seconds: float
) -> tuple[float, int]:
    """β ← β √(s / γ), from equal weights that add up to the optimum's: the gap, and the passes."""
    root, start, passes = np.linalg.cholesky(gram), time.perf_counter(), 0
    beta, scores = np.full(len(features), total / len(features), np.float32), features[:, 0].copy()
    chunks = even_spans(len(features), 4096)
    while True:
        system = np.eye(len(gram))
        for chunk in chunks:
            scaled = features[chunk] * np.sqrt(beta[chunk])[:, None]
            system += scaled.T @ scaled
        z = np.linalg.solve(system, root)
        for chunk in chunks:
            image = features[chunk] @ z.astype(np.float32)
            scores[chunk] = np.einsum("ij,ij->i", image, image)
        a, variance = min(1, np.sqrt(sparsity / scores.max())), np.vdot(z, root)
        objective = variance + sparsity * beta.sum(dtype=np.float64)
        gap, passes = 1 - (2 * a * variance - a**2 * np.vdot(z, z)) / objective, passes + 1
        if gap <= GAP or time.perf_counter() - start > seconds:
            return gap, passes
        # The floor keeps denormal numbers from slowing the products down.
        beta = np.maximum(beta * np.sqrt(scores / sparsity), 1e-20)


def plain_greedy(features: np.ndarray, gram: np.ndarray, n: int) -> list[int]:
    """Exact greedy picks, with rank-one updates: two matrix-vector products a pick."""
    numerators = np.einsum("ij,ij->i", features @ gram.astype(np.float32), features).astype(float)
    variances, covariance = np.einsum("ij,ij->i", features, features), np.eye(len(gram))
    picks: list[int] = []
    for _ in range(n):
        scores = numerators / (variances + NOISE)
        scores[picks] = -np.inf
        picks.append(int(scores.argmax()))
        row = features[picks[-1]]
        c = covariance @ row / np.sqrt(row @ covariance @ row + NOISE)
        image = 2 * covariance @ (gram @ c) - (c @ gram @ c) * c
        column = features @ c.astype(np.float32)
        numerators -= column * (features @ image.astype(np.float32))
        variances -= column**2
        covariance -= np.outer(c, c)
    return picks


def remaining_variance(picked: np.ndarray, gram: np.ndarray) -> float:
    picked = picked.astype(np.float64)
    return np.linalg.solve(np.eye(len(gram)) + picked.T @ picked / NOISE, gram).trace()


def convex_row(features: np.ndarray, gram: np.ndarray, nodes: Nodes) -> bool:
    start = time.perf_counter()
    with one_blas_thread():
        prior = Posterior.prior(in_blocks(features), gram, NOISE)
        program = Program(prior, WEIGHT_PER_PICK * CONVEX_BATCH, None, GAP)
        solved = program.solve(nodes.eligible, nodes.draw)
    ours = time.perf_counter() - start
    limit = 1.25 * CONVEX_BAR * ours
    gap, passes = slides_update(features, gram, solved.sparsity, solved.weights.sum(), limit)
    theirs = time.perf_counter() - start - ours
    print(
        f"convex-ted: {ours:.1f} s to a gap of {solved.gap:.4f} ({len(solved.support)} rows); "
        f"slides' update: {theirs:.1f} s, {passes} passes, gap {gap:.4f}; "
        f"{'over ' if gap > GAP else ''}{theirs / ours:.1f}x (bar {CONVEX_BAR}x)",
        flush=True,
    )
    return theirs >= CONVEX_BAR * ours


def ted_row(features: np.ndarray, gram: np.ndarray, nodes: Nodes, n: int) -> bool:
    start = time.perf_counter()
    with one_blas_thread():
        blocks = in_blocks(features)
        # With no radius, near-copies are allowed, as they are for the plain loop.
        selection = Selection(Region(blocks, nodes, n, 0.0), Posterior.prior(blocks, gram, NOISE))
        selection.fill("")
    ours = time.perf_counter() - start
    plain = plain_greedy(features, gram, n)
    theirs = time.perf_counter() - start - ours
    left = remaining_variance(features[Found.joined(selection.parts).nodes], gram)
    ratio = left / remaining_variance(features[plain], gram)
    print(
        f"ted: {ours:.1f} s for {n:,} picks; plain greedy: {theirs:.1f} s; {theirs / ours:.1f}x "
        f"(bar {TED_BAR}x), with {ratio:.4f} of its remaining variance (bar {VARIANCE_BAR})"
    )
    return theirs >= TED_BAR * ours and ratio <= VARIANCE_BAR


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--picks", type=int, default=1000)
    arguments = parser.parse_args()
    features = features_of(load("fashion-1m")[0][: arguments.rows])
    numbers, everyone = np.arange(len(features)), np.ones(len(features), bool)
    draws = uniform(0, "design", numbers)
    nodes = Nodes(numbers, numbers, everyone / len(features), everyone, ~everyone, draws)
    gram = weighted_gram(in_blocks(features), nodes.weight)
    print(f"{len(features):,} rows of fashion-1m at rank {features.shape[1]}", flush=True)
    met = [convex_row(features, gram, nodes), ted_row(features, gram, nodes, arguments.picks)]
    raise SystemExit(0 if all(met) else "a bar was missed")


if __name__ == "__main__":
    main()
