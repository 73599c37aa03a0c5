"""Looks for slow corners: every method on odd shapes, and the same work through every interface.

    python -m scripts.bench.corners methods [SHAPE ...] [--only NAME ...]
    python -m scripts.bench.corners interfaces [SHAPE ...]

All runs are in one warm process, so start-up is left out. Run nothing else meanwhile.
"""

import argparse
import io
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from distributed import Client
from sklearn.linear_model import LogisticRegression

import dal
from dal.cli import main as command
from dal.design import STRATEGIES
from dal.graph import nearest
from dal.learn import MODELS
from dal.openset import OPEN_SET
from dal.pipeline.functions import open_pipeline
from scripts.bench import pools
from scripts.bench.processes import dask_cluster
from scripts.bench.rounds import table

Shape = tuple[np.ndarray, dict[int, int]]


def shape(
    rows: int = 100_000, columns: int = 128, classes: int = 10, labels: int = 1000, copies: int = 1
) -> Shape:
    """Fashion-1M, cut or widened by random features. Classes are merged, or made by nearness."""
    X, truth = pools.load("fashion-1m")
    random = np.random.default_rng(0)
    chosen = random.permutation(np.arange(rows) // copies)
    X, truth = X[chosen, :columns], truth[chosen] % classes
    if columns > X.shape[1]:
        X = np.tanh(X @ random.normal(0, 0.1, (X.shape[1], columns)).astype(np.float32))
    truth = nearest(X[:labels], X[:classes])[0][:, 0] if classes > 10 else truth[:labels]
    return X, dict(enumerate(truth.tolist()))


SHAPES: dict[str, Callable[[], Shape]] = {
    "1k": partial(shape, 1000, labels=100),
    "100k": shape,
    "1M": partial(shape, 1_000_000),
    "4-columns": partial(shape, columns=4),
    "1536-columns": partial(shape, columns=1536),
    "2-classes": partial(shape, classes=2),
    "1000-classes": partial(shape, classes=1000, labels=5000),
    "50k-labels": partial(shape, labels=50_000),
    "copies": partial(shape, copies=4),
}


def seconds(name: str, work: Callable[[], object]) -> float:
    started = time.perf_counter()
    try:
        work()
    except dal.DalError as refusal:  # past a stated limit
        print(f"{name}: {refusal}", file=sys.stderr)
        return np.nan
    print(f"{(taken := time.perf_counter() - started):7.2f} s  {name}", file=sys.stderr, flush=True)
    return taken


def floor(X: np.ndarray, labels: dict[int, int]) -> None:
    """The least that any method does: fit a linear model, and score every row."""
    model = LogisticRegression().fit(X[list(labels)], list(labels.values()))
    for rows in np.array_split(X, -(-len(X) // 20_000)):
        model.predict_proba(rows)


def methods(X: np.ndarray, labels: dict[int, int], only: list[str] | None) -> dict[str, float]:
    """A strategy or an open-set method is timed with the default model already fitted."""
    n = min(1000, len(X) // 10)
    with open_pipeline(X) as (pipeline, _):
        predict, select = partial(pipeline.predict, labels), partial(pipeline.select, labels, n)
        works = {"floor": partial(floor, X, labels), "graph": pipeline.warm}
        works |= {f"model {m}": partial(predict, m, None) for m in reversed(MODELS)}
        works |= {f"open-set {name}": partial(predict, open_set=name) for name in OPEN_SET}
        works |= {f"strategy {name}": partial(select, strategy=name) for name in STRATEGIES}
        works["suspects"] = partial(pipeline.suspects, labels, 20)
        needed = ("floor", "graph", "model auto")
        chosen = [w for w in works if not only or w in needed or w.split()[-1] in only]
        return {name: seconds(name, works[name]) for name in chosen}


def interfaces(X: np.ndarray, labels: dict[int, int], folder: Path) -> dict[str, float]:
    """From the pool and its labels to a batch, and to predictions. Estimators score no novelty."""
    pool, answers, n = folder / "pool.npy", folder / "labels.csv", min(1000, len(X) // 10)
    np.save(pool, X)
    pd.DataFrame({"id": labels.keys(), "label": labels.values()}).to_csv(answers, index=False)
    y = np.append(list(labels.values()), np.full(len(X) - len(labels), -1))

    def labelled_study() -> dal.Study:
        (study := dal.Study.create(tempfile.mkdtemp(dir=folder), pool)).label(labels)
        return study

    def commands(name: str, *options: object) -> None:
        study = tempfile.mkdtemp(dir=folder)
        last = name, study, *options, "--out", f"{study}.csv"
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            for words in (("init", study, pool), ("label", study, answers), last):
                assert command(list(map(str, words))) == 0

    def without_novelty() -> None:
        with open_pipeline(pool) as (pipeline, _):
            pipeline.predict(labels, open_set=None)

    works = {
        "select, function": lambda: dal.select(pool, n, labels),
        "select, Study": lambda: labelled_study().select(n),
        "select, command": lambda: commands("select", "-n", n),
        "predict, function": lambda: dal.predict(pool, labels),
        "predict, Study": lambda: labelled_study().predict(),
        "predict, command": lambda: commands("predict"),
        "model, function": without_novelty,
        "model, estimator": lambda: dal.learn.Auto().fit(X, y),
    }
    return {name: seconds(name, work) for name, work in works.items()}


def on_threads_and_cluster(names: list[str], folder: Path) -> dict[str, dict[str, float]]:
    def timed_warm(where: str) -> dict[str, dict[str, float]]:
        dal.predict(*shape(60_000))
        return {f"{name}, {where}": interfaces(*SHAPES[name](), folder) for name in names}

    found = timed_warm("threads")
    with dask_cluster(folder) as address, Client(scheduler_file=str(address)):
        return found | timed_warm("cluster")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=("methods", "interfaces"))
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", help=", ".join(SHAPES))
    parser.add_argument("--only", nargs="+", metavar="NAME", help="time only these methods")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.part == "methods":
        methods(*SHAPES["1k"](), options.only)
        dal.predict(*shape(60_000))
        found = {name: methods(*SHAPES[name](), options.only) for name in options.shapes or SHAPES}
    else:
        with tempfile.TemporaryDirectory(prefix="dal-bench-") as folder:
            found = on_threads_and_cluster(options.shapes or ["100k", "1M"], Path(folder))
    times = pd.DataFrame(found).map("{:.2f}".format)
    table(("seconds", *times), *times.itertuples())


if __name__ == "__main__":
    main()
