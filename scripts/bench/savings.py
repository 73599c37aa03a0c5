"""Measures the labels that dal saves, prints the docs' tables and draws the learning curves.

    python -m scripts.bench.savings [--seeds N] [--plot FILE] [POOL ...]

Runs are kept in the benchmark cache, dal's under a hash of its source, so a rerun pays only for
what changed. Progress goes to stderr and the tables to stdout.
"""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import gmean

import dal
from dal.pipeline.functions import open_pipeline
from dal.simulate import draw_curves, labels_needed, replay
from scripts.bench import pools
from scripts.bench import selection_peers as peers
from scripts.bench.rounds import table

REPORT_POOLS = ["mnist", "newsgroups", "fashion", "wordnet", "letter"]
ROWS = 20_000
TOTALS = [50, 100, 150, 200, 300, 400, 500, 600, 800, 1000]
BUDGETS = [500, 1000]
OURS, OUR_MODEL, OUR_PICKS = "dal", "dal's model, random picks", "dal's picks, peers' model"
ON_PROBE = "dal, given the probe's probabilities"
SOURCE = joblib.hash([path.read_bytes() for path in sorted(Path(dal.__path__[0]).rglob("*.py"))])

Runs = dict[tuple[str, int], np.ndarray]  # by strategy and seed, the positions in order

memory = joblib.Memory(pools.CACHE / "replays", verbose=0)


def sample(pool: str) -> pools.Pool:
    X, truth = pools.load(pool)
    rows = np.sort(np.random.default_rng(0).permutation(len(X))[:ROWS])
    return np.array(X[rows]), truth[rows]


@memory.cache
def replay_dal(X: np.ndarray, truth: np.ndarray, strategy: str, seeds: int, source: str):
    batches = np.diff(TOTALS).tolist()
    return replay(X, truth, strategies=[strategy], seeds=seeds, start=TOTALS[0], n=batches)


@memory.cache
def replay_on_probe(X: np.ndarray, truth: np.ndarray, seed: int, source: str) -> list[tuple]:
    """`auto` with the probe in place of dal's model, as the peers have it."""
    scaled, points = peers.unit_spread(X), []
    rows = np.random.default_rng(seed).permutation(len(X))[: TOTALS[0]]
    probe = peers.probe(scaled[rows], truth[rows])
    with open_pipeline(X) as (pipeline, _):
        for total in TOTALS[1:]:
            labels = dict(zip(rows.tolist(), truth[rows].tolist(), strict=True))
            steering = {"random_state": seed, "probabilities": probe.predict_proba(scaled)}
            batch = pipeline.select(labels, total - len(rows), **steering)
            rows = np.append(rows, batch["position"])
            probe = peers.probe(scaled[rows], truth[rows])
            accuracy = peers.pool_accuracy(probe.predict(scaled), truth, rows)
            points.append((ON_PROBE, seed, total, accuracy))
    return points


def replay_peer(peer: str, X: np.ndarray, truth: np.ndarray, rows: np.ndarray, seed: int):
    for n in np.diff(TOTALS).tolist():
        labelled = np.sort(rows)
        rows = np.append(rows, peers.picks(peer, X, labelled, truth[labelled], n, seed))
    return rows


def scored(runs: Runs, score: Callable[[np.ndarray], float], totals: list[int]) -> pd.DataFrame:
    points = [
        (strategy, seed, total, score(np.sort(rows[:total])))
        for (strategy, seed), rows in runs.items()
        for total in totals
    ]
    return pd.DataFrame(points, columns=["strategy", "seed", "labels", "accuracy"])


def measure(pool: str, seeds: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The curves with each strategy's own model, and those with one linear probe for all."""
    print(f"replaying {pool}", file=sys.stderr)
    X, truth = sample(pool)
    ours, model_only = (replay_dal(X, truth, name, seeds, SOURCE) for name in ("auto", "random"))
    runs = {(OUR_PICKS, seed): rows for (_, seed), rows in ours.labelled.items()}
    for peer, seed in product(peers.PEERS, range(seeds)):
        runs[peer, seed] = replay_peer(peer, X, truth, runs[OUR_PICKS, seed][: TOTALS[0]], seed)
    best = partial(peers.best_accuracy, X, truth)
    at_budgets = scored(runs, best, BUDGETS)
    # Scoring is slow, so only the curves that are drawn or read off are filled in.
    whole = (OUR_PICKS, "random", best_peer(mean_curves(at_budgets), BUDGETS[-1]))
    curves = [
        ours.curves.assign(strategy=OURS),
        model_only.curves.assign(strategy=OUR_MODEL),
        at_budgets[~at_budgets["strategy"].isin(whole)],
        scored({run: rows for run, rows in runs.items() if run[0] in whole}, best, TOTALS),
    ]
    probed = scored(runs, partial(peers.probe_accuracy, X, truth), TOTALS[1:])
    steered = [point for seed in range(seeds) for point in replay_on_probe(X, truth, seed, SOURCE)]
    return pd.concat(curves), pd.concat([probed, pd.DataFrame(steered, columns=probed.columns)])


def mean_curves(points: pd.DataFrame) -> pd.DataFrame:
    return points.pivot_table("accuracy", "labels", "strategy", sort=False)


def best_peer(means: pd.DataFrame, budget: int) -> str:
    return means.loc[budget, list(peers.PEERS)].idxmax()


def saving(means: pd.DataFrame, ours: str, theirs: str, budget: int) -> float:
    """NaN if our curve never reaches their accuracy."""
    return budget / labels_needed(means[ours], means.loc[budget, theirs])


def savings_row(title: str, values: list[float]) -> tuple[str, ...]:
    cells = [*values, gmean(values)]
    return title, *("not reached" if np.isnan(value) else f"{value:.2f}×" for value in cells)


def print_savings(means: dict[str, pd.DataFrame]) -> None:
    rows = [
        savings_row(f"random's {b:,}", [saving(m, OURS, "random", b) for m in means.values()])
        for b in BUDGETS
    ]
    for b in BUDGETS:
        values = [saving(m, OURS, best_peer(m, b), b) for m in means.values()]
        rows.append(savings_row(f"the best peer's {b:,}", values))
    table(("saving against", *means, "geometric mean"), *rows)
    parts = [
        savings_row(f"{part}, {b:,}", [saving(m, part, "random", b) for m in means.values()])
        for part in (OUR_MODEL, OUR_PICKS)
        for b in BUDGETS
    ]
    table(("saving against random", *means, "geometric mean"), *parts)


def print_accuracies(means: dict[str, pd.DataFrame]) -> None:
    def cell(curve: pd.Series) -> str:
        return " / ".join(f"{100 * curve[budget]:.1f}" for budget in BUDGETS)

    rows = [(name, *(cell(m[name]) for m in means.values())) for name in (OURS, *peers.PEERS)]
    table(("accuracy at 500 / 1,000 labels", *means), *rows)


def print_selection(points: dict[str, pd.DataFrame]) -> None:
    """Mean accuracy over the rounds after the common start."""
    columns = {pool: mean_curves(p).mean() for pool, p in points.items()}
    probe = (
        100 * pd.DataFrame(columns).rename({OUR_PICKS: OURS}).loc[[ON_PROBE, OURS, *peers.PEERS]]
    )
    probe["mean"] = probe.mean(axis=1)
    table(("one linear probe", *probe), *probe.map("{:.1f}".format).itertuples())


def draw(points: dict[str, pd.DataFrame], path: Path) -> None:
    figure = Figure(figsize=(2.3 * len(points), 3), layout="constrained")
    panels = figure.subplots(ncols=len(points), squeeze=False)[0]
    for axes, (pool, own) in zip(panels, points.items(), strict=True):
        means = mean_curves(own)
        peer = best_peer(means, BUDGETS[-1])
        shown = [own[own["strategy"] == name] for name in (OURS, peer, "random")]
        draw_curves(pd.concat(shown), axes)
        axes.set(title=pool, ylabel=None, ylim=(100 * means.loc[100, "random"], None))
        axes.legend(loc="lower right", fontsize="small", handlelength=1)
    panels[0].set_ylabel("accuracy on the pool (%)")
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pools", nargs="*", default=REPORT_POOLS)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--plot", type=Path, default="docs/learning-curves.png")
    arguments = parser.parse_args()
    points, probed = {}, {}
    for pool in arguments.pools:
        points[pool], probed[pool] = measure(pool, arguments.seeds)
    means = {pool: mean_curves(own) for pool, own in points.items()}
    print_savings(means)
    print_accuracies(means)
    print_selection(probed)
    draw(points, arguments.plot)


if __name__ == "__main__":
    main()
