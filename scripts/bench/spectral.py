"""Kernel PCA, the normalized cut and the relaxation, beside scikit-learn and cvxpy.

    python -m scripts.bench.spectral [project|solvers|cut|relax|relax-large ...]

They need the fashion-1m and mnist pools (see pools.py). Each fit runs in a process of its own, on
all cores, with its rows in memory and its libraries imported.
"""

import argparse
import resource
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from typing import Any

import numpy as np
from sklearn.cluster import SpectralClustering
from sklearn.decomposition import PCA
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics import normalized_mutual_info_score
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel
from sklearn.pipeline import make_pipeline

from dal.spectral import KernelPCA, NormalizedCut, SemidefiniteCut
from scripts.bench.pools import load

COMPONENTS, GAP, SCS_SECONDS = 10, 1e-4, 40


def rows_of(pool: str, count: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    X, truth = load(pool)
    return np.load(X.filename) if count is None else np.array(X[:count]), truth[:count]


def median_gamma(X: np.ndarray) -> float:
    return float(1 / np.median(euclidean_distances(X[:1000], squared=True)))


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def project(own: bool, landmarks: int) -> str:
    """Components of either side are unit vectors of one space, so more variance is better."""
    X = rows_of("fashion-1m")[0]
    gamma = median_gamma(X)
    model = KernelPCA(COMPONENTS, gamma=gamma, n_landmarks=landmarks)
    if not own:
        features = Nystroem(gamma=gamma, n_components=landmarks, random_state=0)
        model = make_pipeline(features, PCA(COMPONENTS, svd_solver="covariance_eigh", copy=False))
    seconds, scores = timed(lambda: model.fit_transform(X))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    variance = scores.var(axis=0, dtype=np.float64).sum()
    name = "dal" if own else "Nystroem, PCA"
    return f"{name} | {landmarks} | {seconds:.1f} s | {peak:.2f} GiB | {variance:.5f}"


def cut(solver: str, count: int | None = None) -> str:
    X, truth = rows_of("mnist", count)
    model = NormalizedCut(10)
    if solver != "dal":
        options = {"affinity": "nearest_neighbors", "n_jobs": -1, "random_state": 0}
        model = SpectralClustering(10, eigen_solver=solver, **options)
    with warnings.catch_warnings(action="ignore"):
        seconds, found = timed(lambda: model.fit_predict(X))
    score = normalized_mutual_info_score(truth, found)
    return f"{solver} | {len(X):,} | {seconds:.1f} s | {score:.3f}"


def relax(count: int, kernel: str) -> str:
    X = rows_of("mnist" if count < 70_000 else "fashion-1m", count)[0]
    model = SemidefiniteCut(gamma=median_gamma(X) if kernel == "rbf" else None, tol=GAP)
    seconds = timed(lambda: model.fit(X))[0]
    return f"dal, {kernel} | {count:,} | {seconds:.2f} s | {model.bound_:.6g} | {model.gap_:.1e}"


def relax_by_scs(count: int, eps: float) -> str:
    """On dal's problem. Both ends of the gap are made feasible, as dal's are."""
    import cvxpy as cp

    X = rows_of("mnist", count)[0]
    gamma = median_gamma(X)
    ridge, kernel = (
        SemidefiniteCut(gamma=gamma).fit(X).ridge_,
        rbf_kernel(X.astype(float), None, gamma),
    )
    centred = kernel - np.outer(kernel.sum(axis=0), kernel.sum(axis=0)) / kernel.sum()
    costs, gram = (
        np.linalg.inv(centred + ridge * np.eye(count)),
        cp.Variable((count, count), PSD=True),
    )
    unit = cp.diag(gram) == 1
    program = cp.Problem(cp.Minimize(cp.sum(cp.multiply(costs, gram))), [unit])
    seconds = timed(lambda: program.solve(cp.SCS, eps=eps, time_limit_secs=SCS_SECONDS))[0]
    values, vectors = np.linalg.eigh(gram.value)
    factor = vectors * np.sqrt(values.clip(0))
    factor /= np.linalg.norm(factor, axis=1, keepdims=True)
    cost, duals = np.sum(factor * (costs @ factor)), -unit.dual_value
    bound = duals.sum() + count * np.linalg.eigvalsh(costs - np.diag(duals))[0]
    return f"SCS, eps {eps:g} | {count} | {seconds:.2f} s | {bound:.6g} | {1 - bound / cost:.1e}"


CUTS, RELAXATIONS = "solver | rows | time | NMI", "solver | rows | time | bound | gap"
TABLES: dict[str, tuple[str, list[tuple[Any, ...]]]] = {
    "project": (
        "method | landmarks | time | peak memory | variance",
        [(project, own, landmarks) for own in (True, False) for landmarks in (300, 1000)],
    ),
    "solvers": (
        CUTS,
        [(cut, "arpack", 10_000), *product([cut], ("amg", "lobpcg"), (10_000, None))],
    ),
    "cut": (CUTS, [(cut, solver) for solver in ("dal", "lobpcg")]),
    "relax": (RELAXATIONS, [(relax, 500, "rbf"), *product([relax_by_scs], [500], (1e-3, 1e-5))]),
    "relax-large": (RELAXATIONS, [(relax, 100_000, kernel) for kernel in ("graph", "rbf")]),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"of {', '.join(TABLES)}; by default all")
    for name in parser.parse_args().tables or TABLES:
        header, runs = TABLES[name]
        print(f"\n| {header} |\n{'|---' * (header.count('|') + 1)}|")
        for run in runs:
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                print(f"| {process.submit(*run).result()} |", flush=True)


if __name__ == "__main__":
    main()
