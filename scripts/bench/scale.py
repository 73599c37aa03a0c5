"""A study's life at several sizes, on a running cluster of single-thread workers of 3 GiB each.

    python -m scripts.bench.scale [--workers N ...] [--columns D] [--whole] [--cold] ROWS ...

The pool is the first ROWS rows of Fashion-10M (see large_pool.py). Each run prints a line of JSON.
Run nothing else meanwhile.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from distributed import Client

from dal import Study, select
from dal.blocks import in_this_process
from dal.graph import squared_distances
from scripts.bench import large_pool, pools
from scripts.bench.processes import dask_cluster, timed
from scripts.bench.round_steps import BATCH, random_labels
from scripts.bench.watching import Watch, size_gib

RECALL_ROWS, WARM_ROWS, MEMORY_LIMIT = 500, 45_000, "3GiB"
GRAPH_STAGES = ("Partitioning", "Ordering", "Finding neighbours", "Weighting")


def life(folder: Path, n_rows: int, whole: bool, *where: object) -> dict[str, float]:
    """Seconds for two rounds; with `whole`, also for an append, the round after and a report."""
    study, truth, costs = folder / "study", pools.load(large_pool.NAME)[1], []

    def dal(command: str, *arguments: object) -> float:
        costs.append(timed("dal", command, study, *arguments, *where))
        return costs[-1].seconds

    def a_round(rows: np.ndarray) -> float:
        pd.DataFrame({"id": rows, "label": truth[rows]}).to_csv(folder / "labels.csv", index=False)
        seconds = timed("dal", "label", study, folder / "labels.csv").seconds
        seconds += dal("select", "-n", BATCH, "--out", folder / "batch.csv")
        return seconds + dal("predict", "--out", folder / "predictions.parquet")

    def batch() -> np.ndarray:
        return pd.read_csv(folder / "batch.csv")["id"].to_numpy()

    found = {"first round": dal("init", folder / "pool.npy") + a_round(random_labels(n_rows))}
    stages = Study.open(study).workspace.snapshot().history.read("timings")
    found["graph"] = stages["seconds"][stages["stage"].str.startswith(GRAPH_STAGES)].sum()
    found |= {"next round": a_round(batch()), "study GiB": size_gib(study)}
    predicted = pd.read_parquet(folder / "predictions.parquet", columns=["predicted"])["predicted"]
    found["accuracy"] = float(np.mean(predicted.astype(int) == truth[:n_rows]))
    found["batch checksum"] = int(batch().sum())
    if whole:
        found["append"] = dal("append", folder / "new.npy")
        found["round after it"] = a_round(batch())
        found["report"] = dal("report", "--out", folder / "report.html")
    return found | {"driver GiB": max(cost.peak_gib for cost in costs)}


def recall(study: Path) -> float:
    """Against exact neighbours, for a sample of the nodes."""
    work = Study.open(study).workspace
    space = work.pipeline(work.latest()[1]).space
    nodes = np.random.default_rng(0).choice(space.layout.n_nodes, RECALL_ROWS, replace=False)
    found = space.neighbours.field("distance").take(nodes)
    probes, k = space.features.take(nodes), found.shape[1]

    def closest(rows: np.ndarray) -> np.ndarray:
        return np.partition(squared_distances(probes, rows), k, axis=1)[:, : k + 1].copy()

    radii = np.sqrt(np.sort(np.hstack(space.features.map(closest).compute()))[:, [k]])
    return float(np.mean(found <= radii * (1 + 1e-4)))


def warm_up(scheduler_file: Path) -> None:
    """A running cluster has served a study before, so its workers have loaded their code."""

    def one_round() -> None:
        X, truth = (part[:WARM_ROWS] for part in pools.load(large_pool.NAME))
        with in_this_process(threads=False):
            select(X, 10, dict(enumerate(truth[:100].tolist())))

    with Client(scheduler_file=str(scheduler_file)) as client:
        client.gather([client.submit(one_round, workers=w, pure=False) for w in client.nthreads()])


def run(n_rows: int, n_columns: int, workers: int, whole: bool, cold: bool) -> dict[str, float]:
    with tempfile.TemporaryDirectory(prefix="dal-bench-") as scratch:
        folder = Path(scratch)
        for name, rows in {
            "pool": slice(n_rows),
            "new": slice(n_rows, n_rows * 101 // 100),
        }.items():
            np.save(folder / f"{name}.npy", pools.load(large_pool.NAME)[0][rows, :n_columns])
        with (
            Watch(folder / "study") as watch,
            dask_cluster(folder, workers, MEMORY_LIMIT) as address,
        ):
            if not cold:
                warm_up(address)
            found = life(folder, n_rows, whole, "--scheduler-file", address)
        found |= {f"{role} GiB": watch.peak_gib(role) for role in ("scheduler", "worker")}
        found["workers killed"] = len(watch.peaks_gib["worker"]) - workers
        return found | {"peak disk GiB": watch.disk_gib, "recall": recall(folder / "study")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", type=int, nargs="+")
    parser.add_argument("--workers", type=int, nargs="+", default=[2])
    parser.add_argument("--columns", type=int, default=128)
    parser.add_argument("--whole", action="store_true", help="also append and report")
    parser.add_argument("--cold", action="store_true", help="the workers have loaded no code yet")
    options = parser.parse_args()
    for n_rows in options.rows:
        for workers in options.workers:
            found = run(n_rows, options.columns, workers, options.whole, options.cold)
            size = {"rows": n_rows, "columns": options.columns, "workers": workers}
            print(json.dumps(size | {name: round(v, 3) for name, v in found.items()}), flush=True)


if __name__ == "__main__":
    main()
