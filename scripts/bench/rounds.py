"""Times dal's rounds through the command line, beside its peers, and prints the docs' tables.

    python -m scripts.bench.rounds [--pool NAME] [PART ...]

Run nothing else meanwhile. Progress goes to stderr and the tables to stdout.
"""

import argparse
import tempfile
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors

from dal.design import STRATEGIES
from dal.learn import MODELS
from dal.openset import OPEN_SET
from scripts.bench import pools
from scripts.bench.processes import Cost, dask_cluster, timed
from scripts.bench.round_steps import BATCH, NEIGHBOURS, random_labels

RECALL_ROWS = 1000


def table(*rows: tuple[object, ...]) -> None:
    for row in (rows[0], ["---"] * len(rows[0]), *rows[1:]):
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)


def seconds(cost: Cost) -> str:
    return f"{cost.seconds:.1f} s"


def faster(ours: Cost, peer: Cost) -> str:
    return f"{peer.seconds / ours.seconds:.1f}×"


def figures(ours: Cost, peer: Cost) -> tuple[str, str, str]:
    return seconds(ours), faster(ours, peer), f"{ours.peak_gib:.1f} GiB"


class Trial:
    """One study, driven by commands, with the pool's truth as its labeller."""

    def __init__(self, pool: str, folder: Path, *where: object) -> None:
        self.pool, self.truth, self.where = pools.features_path(pool), pools.load(pool)[1], where
        self.folder = Path(tempfile.mkdtemp(dir=folder))
        self.study, self.batches = self.folder / "study", []

    def init(self, pool: Path | None = None) -> Cost:
        return timed("dal", "init", self.study, pool or self.pool, *self.where)

    def label(self, rows: np.ndarray) -> Cost:
        answers = self.folder / "labels.csv"
        pd.DataFrame({"id": rows, "label": self.truth[rows]}).to_csv(answers, index=False)
        return timed("dal", "label", self.study, answers)

    def select(self, *options: object, n: int = BATCH) -> Cost:
        out = self.folder / "batch.csv"
        cost = timed("dal", "select", self.study, "-n", n, "--out", out, *options, *self.where)
        self.batches.append(pd.read_csv(out)["id"].to_numpy())
        return cost

    def predict(self, *options: object) -> Cost:
        out = self.folder / "predictions.csv"
        cost = timed("dal", "predict", self.study, "--out", out, *options, *self.where)
        self.predicted = pd.read_csv(out, usecols=["predicted"], skip_blank_lines=False)[
            "predicted"
        ].to_numpy()
        self.accuracy = float((self.predicted == self.truth).mean())
        return cost

    def two_rounds(self) -> tuple[Cost, Cost]:
        """From the raw file with random labels; then with the first batch labelled too."""
        first = self.init() + self.label(random_labels(len(self.truth))) + self.select()
        first += self.predict()
        self.first_accuracy = self.accuracy
        return first, self.label(self.batches[0]) + self.select() + self.predict()


class Benchmark:
    def __init__(self, pool: str, folder: Path) -> None:
        self.pool, self.folder = pool, folder
        self.X, self.truth = pools.load(pool)

    def step(self, name: str, *more: object) -> Cost:
        return timed("scripts.bench.round_steps", name, self.pool, self.folder, *more)

    def graph_on_cluster(self, step: str) -> Cost:
        with dask_cluster(self.folder) as address:
            return self.step(step, address)

    @cached_property
    def our_graph(self) -> Cost:
        return self.graph_on_cluster("dal_graph")

    @cached_property
    def laplace(self) -> Cost:
        _ = self.our_graph
        return self.step("laplace")

    @cached_property
    def peer_next(self) -> Cost:
        return self.laplace + self.step("herding")

    def laplace_guesses(self, mass: bool) -> np.ndarray:
        """By the highest score, or after the class mass normalisation that `harmonic` applies."""
        scores = np.load(self.folder / "laplace.npy")
        counts = np.bincount(self.truth[random_labels(len(scores))])
        return (scores * (counts + 1) / scores.sum(axis=0) if mass else scores).argmax(axis=1)

    def rounds(self) -> None:
        """dal on threads and on two workers, the peer's pipeline, and margin sampling."""
        threads = Trial(self.pool, self.folder)
        ours = {"dal, threads": threads.two_rounds()}
        local = Trial(self.pool, self.folder, "--workers", 2)
        ours["dal, `--workers 2`"] = local.two_rounds()
        with dask_cluster(self.folder) as address:
            remote = Trial(self.pool, self.folder, "--scheduler-file", address)
            ours["dal, running cluster of 2 workers"] = remote.two_rounds()
        peer, margin = (
            (self.step("nn_descent") + self.peer_next, self.peer_next),
            self.step("margin"),
        )
        guesses = (
            self.laplace_guesses(mass=False),
            pd.read_csv(self.folder / "margin.csv")["predicted"],
        )
        accuracies = [trial.first_accuracy for trial in (threads, local, remote)]
        accuracies += [(guess == self.truth).mean() for guess in guesses]
        costs = ours | {"peer": peer, "scikit-learn margin sampling": (margin, margin)}
        table(
            (
                "",
                "first round",
                "speed-up",
                "next round",
                "speed-up",
                "accuracy",
                "largest process",
            ),
            *(
                (
                    name,
                    seconds(first),
                    faster(first, peer[0]),
                    seconds(later),
                    faster(later, peer[1]),
                    f"{accuracy:.1%}",
                    f"{(first + later).peak_gib:.1f} GiB",
                )
                for (name, (first, later)), accuracy in zip(costs.items(), accuracies, strict=True)
            ),
        )
        same = all(np.array_equal(threads.batches, other.batches) for other in (local, remote))
        print(f"Threads and both clusters gave {'the same' if same else 'DIFFERENT'} batches.\n")

    def graph(self) -> None:
        """The neighbours on two workers, against pynndescent's own Dask builder."""
        costs = {"dal_graph": self.our_graph, "peer_graph": self.graph_on_cluster("peer_graph")}
        rows = np.random.default_rng(2).choice(len(self.X), RECALL_ROWS, replace=False)
        radii = (
            NearestNeighbors(n_neighbors=NEIGHBOURS + 1, algorithm="brute")
            .fit(self.X)
            .kneighbors(self.X[rows])[0][:, -1:]
        )
        lines = []
        for name, step in (("dal", "dal_graph"), ("pynndescent's builder", "peer_graph")):
            found = np.load(self.folder / f"{step}.npz")["index"][rows, 1:]
            lengths = np.linalg.norm(self.X[found] - self.X[rows, None], axis=2)
            recall = (lengths <= 1.00001 * radii).mean()
            lines.append(
                (
                    name,
                    seconds(costs[step]),
                    faster(costs[step], costs["peer_graph"]),
                    f"{recall:.3f}",
                )
            )
        table(("graph", "time", "speed-up", "recall"), *lines)

    def methods(self) -> None:
        """Every model, open-set method and strategy, once the graph is built."""
        trial, rows = Trial(self.pool, self.folder), random_labels(len(self.truth))
        trial.init()
        trial.select("--dry-run")
        trial.label(rows)
        lines = [("`dal predict`", "time", "against Laplace learning", "peak memory", "accuracy")]
        # The first of each kind is the default, and the others reuse its fit of the other kind.
        choices = [("--model", name) for name in MODELS]
        for option, name in choices + [("--open-set", name) for name in list(OPEN_SET)[1:]]:
            cost = trial.predict(option, name)
            lines.append(
                (f"`{option} {name}`", *figures(cost, self.laplace), f"{trial.accuracy:.1%}")
            )
            if name == "harmonic":
                agreement = (trial.predicted == self.laplace_guesses(mass=True)).mean()
        table(*lines)
        print(f"`harmonic` agrees with Laplace learning on {agreement:.2%} of the rows.\n")
        lines = [("strategy", "next round", "against the peer", "peak memory")]
        for name, row in zip(STRATEGIES, np.setdiff1d(np.arange(2000), rows), strict=False):
            cost = trial.label(np.array([row]))  # a new label makes the round fit again
            cost += trial.select("--dry-run", "--strategy", name) + trial.predict()
            lines.append((f"`{name}`", *figures(cost, self.peer_next)))
        table(*lines)

    def small(self) -> None:
        """Start-up, and a round on 2,000 rows: the best of three runs."""
        np.save(self.folder / "small.npy", self.X[:2000])
        costs = []
        for _ in range(3):
            trial = Trial(self.pool, self.folder)
            trial.init(self.folder / "small.npy")
            trial.label(np.arange(200))
            costs.append((timed("dal", "--help").seconds, trial.select(n=100).seconds))
        heads = "`dal --help`", "first `dal select` on 2,000 rows"
        table(heads, tuple(f"{best:.2f} s" for best in np.min(costs, axis=0)))

    def wordnet(self) -> None:
        """Three rounds from no labels, on a cluster that was started beforehand."""
        lines = [("WordNet round", "labels", "time", "accuracy")]
        with dask_cluster(self.folder) as address:
            trial = Trial("wordnet", self.folder, "--scheduler-file", address)
            for number in (1, 2, 3):
                cost = (trial.init() if number == 1 else Cost()) + trial.select(n=300)
                cost += trial.label(trial.batches[-1]) + trial.predict()
                lines.append((number, 300 * number, seconds(cost), f"{trial.accuracy:.1%}"))
        table(*lines)


PARTS = ("small", "wordnet", "graph", "rounds", "methods")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"by default all: {PARTS}")
    parser.add_argument("--pool", default="fashion-1m")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=pools.CACHE) as folder:
        # Both sides compile before the clock starts.
        Trial("fashion", Path(folder)).two_rounds()
        Benchmark("fashion", Path(folder)).step("nn_descent")
        benchmark = Benchmark(arguments.pool, Path(folder))
        for part in arguments.parts or PARTS:
            getattr(benchmark, part)()


if __name__ == "__main__":
    main()
