"""Looks for slow corners: every method, command and interface, on odd shapes.

    python -m scripts.bench.corners PART [SHAPE ...] [--only NAME ...] [--cluster] [--runs N]

All runs are in one warm process, so start-up is left out. Run nothing else meanwhile.
"""

import argparse
import io
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import chdir, redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from distributed import Client
from sklearn.linear_model import LogisticRegression

import dal
from dal.cli import main as dal_main
from dal.design import STRATEGIES
from dal.learn import MODELS
from dal.openset import OPEN_SET
from dal.pipeline.functions import open_pipeline
from scripts.bench.processes import dask_cluster
from scripts.bench.rounds import table
from scripts.bench.shapes import SHAPES, shape

Labels = dict[int, int]
# Named pieces of work, to be timed in order. They run in an empty folder.
Works = Iterator[tuple[str, Callable[[], object]]]

ESTIMATORS = {name.lower(): name for name in dir(dal.learn)}
# Later work is timed with these done, so `--only` keeps them.
NEEDED = ("floor", "graph", "model auto", "init", "label", "select")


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


def command(*words: object) -> None:
    with redirect_stdout(io.StringIO()), redirect_stderr(said := io.StringIO()):
        if dal_main(list(map(str, words))):
            raise dal.DalError(said.getvalue())


def batch_size(X: np.ndarray) -> int:
    return min(1000, len(X) // 10)


def save(X: np.ndarray, labels: Labels) -> None:
    np.save("pool.npy", X)
    pd.DataFrame({"id": labels.keys(), "label": labels.values()}).to_csv("labels.csv", index=False)


def methods(X: np.ndarray, labels: Labels) -> Works:
    """A strategy or an open-set method is timed with the default model already fitted."""
    yield "floor", partial(floor, X, labels)
    with open_pipeline(X) as (pipeline, _):
        predict, select = partial(pipeline.predict, labels), partial(pipeline.select, labels)
        yield "graph", pipeline.warm
        yield from ((f"model {name}", partial(predict, name, None)) for name in reversed(MODELS))
        yield from ((f"open-set {name}", partial(predict, open_set=name)) for name in OPEN_SET)
        for name in STRATEGIES:
            yield f"strategy {name}", partial(select, batch_size(X), strategy=name)
        yield "suspects", partial(pipeline.suspects, labels, 20)


def commands(X: np.ndarray, labels: Labels) -> Works:
    """A study's life, and then the commands that need none."""
    save(X, labels)
    np.save("more.npy", X[:: len(X) // batch_size(X)] * 1.01)
    pd.read_csv("labels.csv").head(20).rename(columns={"label": "x"}).to_csv("x.csv", index=False)
    Path("inbox").mkdir(), Path("outbox").mkdir()
    Path("night.toml").write_text('study = "s"\ninbox = "inbox"\noutbox = "outbox"\n')
    lines = f"""init s pool.npy
        label s labels.csv
        select s -n {batch_size(X)} --out batch.csv
        predict s --out predictions.csv
        status s
        batch s --out again.csv
        suspects s --out suspects.csv
        report s --out report.html
        export s --out export.csv
        release s
        skip s --ids batch.csv
        withdraw s --ids batch.csv
        exclude s --ids batch.csv
        rename s 0 first
        verify s
        append s more.npy
        nightly night.toml
        project pool.npy --out project.csv
        segment pool.npy -n 10 --out segment.csv
        track pool.npy --annotations x.csv --out track.csv"""
    for words in map(str.split, lines.splitlines()):
        yield words[0], partial(command, *words)


def interfaces(X: np.ndarray, labels: Labels) -> Works:
    """From the pool and its labels to a batch, to predictions, and to a model's guesses alone."""
    save(X, labels)
    n, y = batch_size(X), np.append(list(labels.values()), np.full(len(X) - len(labels), -1))

    def labelled_study() -> dal.Study:
        (study := dal.Study.create(tempfile.mkdtemp(dir="."), "pool.npy")).label(labels)
        return study

    def by_commands(name: str, *options: object) -> None:
        command("init", study := tempfile.mkdtemp(dir="."), "pool.npy")
        command("label", study, "labels.csv")
        command(name, study, *options, "--out", f"{study}.csv")

    def by_function(model: str) -> None:
        with open_pipeline("pool.npy") as (pipeline, _):
            pipeline.predict(labels, model, open_set=None)

    yield "function, select", lambda: dal.select("pool.npy", n, labels)
    yield "Study, select", lambda: labelled_study().select(n)
    yield "command, select", lambda: by_commands("select", "-n", n)
    yield "function, predict", lambda: dal.predict("pool.npy", labels)
    yield "estimator, predict", lambda: dal.openset.Auto().fit(X, y)
    yield "Study, predict", lambda: labelled_study().predict()
    yield "command, predict", lambda: by_commands("predict")
    for model in MODELS:
        estimator = getattr(dal.learn, ESTIMATORS[model.replace("-", "")])()
        yield f"function, {model}", partial(by_function, model)
        yield f"estimator, {model}", partial(estimator.fit, X, y)


def timed(part: Callable[..., Works], name: str, only: list[str] | None) -> dict[str, float]:
    X, labels = SHAPES[name]()
    with tempfile.TemporaryDirectory(prefix="dal-bench-") as folder, chdir(folder):
        return {
            title: seconds(f"{name}: {title}", work)
            for title, work in part(X, labels)
            if not only or title in NEEDED or title.split()[-1] in only
        }


def main() -> None:
    parts = {part.__name__: part for part in (methods, commands, interfaces)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=parts)
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", help=", ".join(SHAPES))
    parser.add_argument("--only", nargs="+", metavar="NAME", help="time only these")
    parser.add_argument("--cluster", action="store_true", help="also on two running workers")
    parser.add_argument("--runs", type=int, default=1, metavar="N", help="give the median of N")
    options = parser.parse_args()
    warnings.simplefilter("ignore")

    def once(suffix: str) -> dict[str, dict[str, float]]:
        run = partial(timed, parts[options.part], only=options.only)
        run("1k"), dal.predict(*shape(60_000))  # to load the code
        return {name + suffix: run(name) for name in options.shapes or SHAPES}

    runs = []
    for _ in range(options.runs):  # in turns, as the machine's speed drifts
        runs.append(once(""))
        if options.cluster:
            with (
                tempfile.TemporaryDirectory() as folder,
                dask_cluster(Path(folder)) as address,
                Client(scheduler_file=str(address)),
            ):
                runs[-1] |= once(", cluster")
    found = pd.concat(map(pd.DataFrame, runs)).groupby(level=0, sort=False).median()
    times = found.map("{:.2f}".format).replace("nan", "refused")
    table(("seconds", *times), *times.itertuples())


if __name__ == "__main__":
    main()
