"""The semi-supervised models against published error rates and against scikit-learn.

    python -m scripts.bench.models [--data DIR] [--only icml|spreading]

`icml` needs the icml_*.npz files in DIR. `spreading` needs the fashion-1m pool (see pools.py).
"""

import argparse
import time
from pathlib import Path

import numpy as np
from sklearn.semi_supervised import LabelSpreading

from dal.learn import Auto, LapRLS, LapSVM
from scripts.bench.pools import load

# σ, neighbours and the Laplacian's power; then a dense implementation's error rates, in percent.
ICML = {
    "g50c": (17.5, 50, 5, {LapRLS: 4.98, LapSVM: 5.44}),
    "uspst": (9.4, 10, 2, {LapRLS: 12.38, LapSVM: 12.10}),
    "macwin": (2.7, 50, 5, {LapRLS: 9.75, LapSVM: 10.35}),
}
AMBIENT, STRENGTH = 1e-6, 1e4
ROWS, LABELS = 100_000, 1000


def hidden(truth: np.ndarray, labelled: np.ndarray) -> np.ndarray:
    y = np.full(len(truth), -1)
    y[labelled] = truth[labelled]
    return y


def error_rate(model: object, X: np.ndarray, y: np.ndarray, truth: np.ndarray) -> float:
    """In percent, on the unlabelled rows."""
    return 100 * np.mean((model.fit(X, y).transduction_ != truth)[y == -1])


def icml(data: Path, names: list[str]) -> None:
    print("| pool | model | error, mean of 10 splits | dense reference |\n|---|---|---|---|")
    for name in names:
        sigma, n_neighbors, power, references = ICML[name]
        with np.load(data / f"icml_{name}.npz") as archive:
            X, splits = archive["X"], archive["labelled"]
            truth = np.unique(archive["y"], return_inverse=True)[1]
        for kind, reference in references.items():
            model = kind(
                gamma=1 / (2 * sigma**2),
                n_neighbors=n_neighbors,
                power=power,
                ambient=AMBIENT,
                intrinsic=STRENGTH * AMBIENT * len(X) ** 2,
                width="global",
                normalised=True,
                scale="none",
            )
            error = np.mean([error_rate(model, X, hidden(truth, rows), truth) for rows in splits])
            print(f"| {name} | {kind.__name__} | {error:.2f}% | {reference:.2f}% |", flush=True)


def spreading() -> None:
    X, truth = (np.array(part[:ROWS]) for part in load("fashion-1m"))
    y = hidden(truth, np.random.default_rng(0).choice(ROWS, LABELS, replace=False))
    Auto().fit(X[:60_000], y[:60_000])  # loads the compiled code
    print(f"| {ROWS:,} rows, {LABELS:,} labels | seconds | CPU seconds | accuracy |")
    print("|---|---|---|---|")
    peer = LabelSpreading(kernel="knn", n_neighbors=10, n_jobs=-1)
    for name, model in {"dal Auto": Auto(), "LabelSpreading": peer}.items():
        wall, cpu = time.perf_counter(), time.process_time()
        accuracy = 100 - error_rate(model, X, y, truth)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        print(f"| {name} | {wall:.1f} | {cpu:.1f} | {accuracy:.1f}% |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="folder of the icml_*.npz files")
    parser.add_argument("--only", choices=["icml", "spreading"])
    parser.add_argument("--pools", nargs="+", choices=ICML, default=list(ICML), help="for icml")
    arguments = parser.parse_args()
    if arguments.only == "icml" and not arguments.data:
        parser.error("icml needs --data")
    if arguments.data and arguments.only != "spreading":
        icml(arguments.data, arguments.pools)
    if arguments.only != "icml":
        spreading()


if __name__ == "__main__":
    main()
