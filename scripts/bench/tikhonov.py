"""Kernel ridge on Fashion-1M, against scikit-learn's Nystroem followed by Ridge.

    python -m scripts.bench.tikhonov [--landmarks M] [--rows N] [NAME ...]

Each contender runs in a process of its own, in float32 and on all cores, with the same kernel,
ridge and number of landmarks. The last 10,000 rows are held out, and all others are labelled.
"""

import argparse
import resource
import subprocess
import sys
import time
from typing import Any

import numpy as np

from scripts.bench.pools import load

HELD_OUT, GAMMA, RIDGE = 10_000, 0.01, 0.01
NAMES = ("scikit-learn", "rls", "rls-tuned", "svm", "logistic")


def contender(name: str, landmarks: int) -> Any:
    if name == "scikit-learn":
        from sklearn.kernel_approximation import Nystroem
        from sklearn.linear_model import RidgeClassifier
        from sklearn.pipeline import make_pipeline

        features = Nystroem(gamma=GAMMA, n_components=landmarks, random_state=0)
        return make_pipeline(features, RidgeClassifier(RIDGE, copy_X=False))
    from dal.learn import RLS, SVM, Logistic

    if name == "rls-tuned":
        return RLS(n_landmarks=landmarks)
    kind = {"rls": RLS, "svm": SVM, "logistic": Logistic}[name]
    return kind(gamma=GAMMA, ridge=RIDGE, n_landmarks=landmarks)


def measure(name: str, landmarks: int, rows: int) -> None:
    X, truth = load("fashion-1m")
    model, test = contender(name, landmarks), slice(-HELD_OUT, None)
    wall, cpu = time.perf_counter(), time.process_time()
    model.fit(X[:-HELD_OUT][:rows], truth[:-HELD_OUT][:rows])
    scores = model.decision_function(X[test])
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    accuracy = np.mean(scores.argmax(axis=1) == truth[test])
    error = np.mean((scores - (2 * np.eye(10)[truth[test]] - 1)) ** 2)
    square = "" if name in ("svm", "logistic") else f"{error:.4f}"
    print(f"| {name} | {wall:.1f} | {cpu:.1f} | {peak:.2f} | {accuracy:.2%} | {square} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=NAMES[:2], help=", ".join(NAMES))
    parser.add_argument("--landmarks", type=int, default=1000)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--here", action="store_true", help="run one contender in this process")
    arguments = parser.parse_args()
    if arguments.here:
        measure(arguments.names[0], arguments.landmarks, arguments.rows)
        return
    print("| | seconds | CPU seconds | peak GiB | accuracy | mean square error |")
    print("|---|---|---|---|---|---|", flush=True)
    sizes = [f"--landmarks={arguments.landmarks}", f"--rows={arguments.rows}"]
    for name in arguments.names:
        subprocess.run([sys.executable, "-m", __spec__.name, name, "--here", *sizes], check=True)


if __name__ == "__main__":
    main()
