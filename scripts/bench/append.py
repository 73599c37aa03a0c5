"""Times appending 1% of a pool against building anew, and whole nights, and prints the tables.

    python -m scripts.bench.append [--pool NAME] [append] [nights]

Run nothing else meanwhile.
"""

import argparse
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors

from dal import Study
from dal.graph import Space
from scripts.bench import pools
from scripts.bench.processes import timed
from scripts.bench.round_steps import BATCH, random_labels
from scripts.bench.rounds import RECALL_ROWS, table

CONFIG = """study = "study"
inbox = "inbox"
outbox = "outbox"
intake = {{settle_minutes = 0}}
batch = {{size = {size}, strategy = "{strategy}"}}
cluster = {{workers = 2}}
"""


def with_neighbours(change: Callable[[], Study]) -> tuple[float, Space]:
    """From the file to neighbours on disk, on threads."""
    started = time.perf_counter()
    work = change().workspace
    space = work.pipeline(work.latest()[1]).space
    _ = space.neighbours
    return time.perf_counter() - started, space


def recall(space: Space, positions: np.ndarray) -> float:
    rows, nodes = space.features.gather(), space.layout.node_of_row[positions]
    found = space.neighbours.field("index").take(nodes)
    search = NearestNeighbors(n_neighbors=found.shape[1] + 1, algorithm="brute").fit(rows)
    exact = search.kneighbors(rows[nodes], return_distance=False)[:, 1:]
    return float(np.mean([np.isin(true, ours) for true, ours in zip(exact, found, strict=True)]))


def appending(pool: str, folder: Path, n_old: int) -> None:
    # Also loads and compiles the libraries, so that neither timing pays for that.
    with_neighbours(lambda: Study.create(folder / "grown", folder / "old.npy"))

    def grow() -> Study:
        (study := Study.open(folder / "grown")).append(folder / "new.npy")
        return study

    ways = {
        "building anew": with_neighbours(
            lambda: Study.create(folder / "anew", pools.features_path(pool))
        ),
        "appending 1%": with_neighbours(grow),
    }
    anew, space = ways["building anew"]
    random = np.random.default_rng(0)
    samples = [random.integers(first, space.rows.n_rows, RECALL_ROWS) for first in (0, n_old)]
    table(
        ("", "time", "share", "recall", "recall of the new rows"),
        *(
            (way, f"{s:.1f} s", f"{s / anew:.0%}", *(f"{recall(made, p):.3f}" for p in samples))
            for way, (s, made) in ways.items()
        ),
    )


def nights(pool: str, folder: Path, n_old: int) -> None:
    """The first night builds the graph. The second takes in 1% more rows, and a batch's labels."""
    truth, rows = pools.load(pool)[1], []
    for strategy in ("auto", "convex-ted"):
        site = folder / strategy
        for name in ("inbox/rows", "inbox/labels", "outbox"):
            (site / name).mkdir(parents=True)
        (site / "nightly.toml").write_text(CONFIG.format(size=BATCH, strategy=strategy))
        Study.create(site / "study", folder / "old.npy")
        ids, costs = random_labels(n_old), []
        for night in (1, 2):
            answers = pd.DataFrame({"id": ids, "label": truth[ids]})
            answers.to_csv(site / f"inbox/labels/{night}.csv", index=False)
            costs.append(timed("dal", "nightly", site / "nightly.toml", "--slot", night))
            ids = pd.read_csv(site / f"outbox/batch-{night}.csv")["id"].to_numpy()
            shutil.copy(folder / "new.npy", site / "inbox/rows")
        rows.append((f"`{strategy}`", *(f"{cost.seconds:.1f} s" for cost in costs)))
        shutil.rmtree(site)
    table(("2 workers, TLS", "first night", "next night, with 1% more rows"), *rows)


def main() -> None:
    parts = {"append": appending, "nights": nights}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--pool", default="fashion-1m")
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    options = parser.parse_args()
    X = pools.load(options.pool)[0]
    n_old = len(X) - len(X) // 100
    with tempfile.TemporaryDirectory(prefix="dal-bench-") as scratch:
        np.save(Path(scratch, "old.npy"), X[:n_old])
        np.save(Path(scratch, "new.npy"), X[n_old:])
        for part in options.parts or parts:
            parts[part](options.pool, Path(scratch), n_old)


if __name__ == "__main__":
    main()
