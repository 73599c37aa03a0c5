"""How well each open-set method notices classes that have no label.

    python -m scripts.bench.open_set [--seed S] [POOL ...]

The pools come from pools.py. Each pool's figures are kept beside it, and the tables cover all
pools measured so far with that seed, so they can be run one at a time.
"""

import argparse
from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from dal.blocks import one_blas_thread
from dal.formats import open_pool
from dal.graph import Space
from dal.learn import Labelled
from dal.openset import OPEN_SET, Novelty, distance_to
from dal.openset.labels import distinct
from dal.openset.signs import remoteness
from dal.pipeline import Pipeline, prepare
from scripts.bench.pools import CACHE, load

POOLS = ["mnist", "newsgroups", "fashion", "wordnet", "letter", "shuttle"]
ROWS, HIDDEN_CLASSES, RATE = 20_000, 0.4, 0.01
SHARES = {"40% of classes": None, "2% of rows": 0.02, "0.1% of rows": 0.001}
BATCHES = (50, 150, 300, 500)


def nearest_label(space: Space, labelled: Labelled, distance: np.ndarray) -> Novelty:
    labelled = distinct(labelled)
    return Novelty.of(space, labelled, distance, remoteness(space, labelled, distance))


METHODS = OPEN_SET | {"distance": nearest_label}


def draw_pool(
    name: str, share: float | None, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows, their classes, and whether each is of a hidden class."""
    X, truth = load(name)
    rng = np.random.default_rng(seed)
    # Shuttle is here for its graph's many pieces, so it keeps all its rows and its largest class.
    whole = name == "shuttle"
    rows = rng.permutation(len(truth))[: None if whole else ROWS]
    classes = np.argsort(-np.bincount(truth), kind="stable")[1:] if whole else np.unique(truth)
    hidden = np.isin(truth[rows], rng.permutation(classes)[: round(HIDDEN_CLASSES * len(classes))])
    most = round((~hidden).sum() * share / (1 - share)) if share else len(rows)
    kept = ~hidden | (hidden.cumsum() <= most)
    return X[rows[kept]], truth[rows[kept]], hidden[kept]


def chosen_actively(pipeline: Pipeline, truth: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """The default strategy's picks. It is kept from the hidden classes, or it would find them."""
    labels: dict[int, int] = {}
    for size in BATCHES:
        picks = pipeline.select(labels, size, candidates=~hidden)["position"].tolist()
        labels |= {row: int(truth[row]) for row in picks}
    return np.array(list(labels))


def judge(space: Space, rows: np.ndarray, truth: np.ndarray, hidden: np.ndarray) -> Iterator[dict]:
    """Every method's figures on the rows other than the labelled ones."""
    nodes = space.layout.node_of_row
    names, classes = np.unique(truth[rows], return_inverse=True)
    labelled = Labelled(nodes[rows], classes, len(names))
    distance = distance_to(space, labelled.nodes)
    nodes, hidden = np.delete(nodes, rows), np.delete(hidden, rows)
    for method, score in METHODS.items():
        novelty = score(space, labelled, distance)
        flagged = novelty.flagged(RATE)[nodes]
        yield {
            "method": method,
            "AUROC": roc_auc_score(hidden, novelty.score[nodes]),
            "false alarms": 100 * flagged[~hidden].mean(),
            "caught": 100 * flagged[hidden].mean(),
        }


def measure(name: str, seed: int) -> Iterator[dict]:
    for unknown, share in SHARES.items():
        X, truth, hidden = draw_pool(name, share, seed)
        with open_pool(X) as pool, one_blas_thread():
            pipeline = Pipeline(*prepare(pool))
            known = np.flatnonzero(~hidden)  # in random order
            labellings = {"2,000 random": known[:2000], "300 random": known[:300]}
            if share != 0.001:
                labellings[f"{sum(BATCHES):,} active"] = chosen_actively(pipeline, truth, hidden)
            for labels, rows in labellings.items():
                case = {"pool": name, "labels": labels, "unknown": unknown}
                yield from (case | row for row in judge(pipeline.space, rows, truth, hidden))


def print_table(title: str, table: pd.DataFrame, digits: int) -> None:
    cells = table.map(f"{{:.{digits}f}}".format).reset_index()
    print(f"\n{title}\n")
    for line in (cells.columns, ["---"] * cells.shape[1], *cells.to_numpy()):
        print(f"| {' | '.join(line)} |")


def report(results: pd.DataFrame) -> None:
    def by_method(rows: pd.DataFrame, figure: str, over_pools: str) -> pd.DataFrame:
        table = rows.pivot_table(figure, ["labels", "unknown"], "method", over_pools, sort=False)
        return table.loc[rows["labels"].unique()]

    five = results[results["pool"] != "shuttle"]
    print_table("AUROC, mean without shuttle", by_method(five, "AUROC", "mean"), 3)
    print_table("Caught, %, mean without shuttle", by_method(five, "caught", "mean"), 0)
    print_table("False alarms, %, worst pool", by_method(results, "false alarms", "max"), 1)
    auto = results[(results["method"] == "auto") & (results["labels"] == "2,000 random")]
    for figure, digits in (("AUROC", 3), ("false alarms", 1)):
        table = auto.pivot_table(figure, "unknown", "pool", sort=False)
        print_table(f"{figure} of auto with 2,000 random labels", table, digits)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pools", nargs="*", default=POOLS)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    paths = {name: CACHE / f"{name}.open-set-{arguments.seed}.csv" for name in POOLS}
    for name in arguments.pools:
        pd.DataFrame(measure(name, arguments.seed)).to_csv(paths[name], index=False)
    report(pd.concat(pd.read_csv(path) for path in paths.values() if path.exists()))


if __name__ == "__main__":
    main()
