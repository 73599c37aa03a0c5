"""Measures calibration, the search for rare classes, and suspects, and prints the docs' tables.

    python -m scripts.bench.loop [--seeds N] [--part NAME] [POOL ...]

Runs are kept in the benchmark cache under a hash of dal's source.
"""

import argparse
from functools import partial

import numpy as np
from scipy.stats import gmean

from dal.blocks import in_parallel
from dal.pipeline.functions import open_pipeline
from scripts.bench import pools
from scripts.bench.rounds import table
from scripts.bench.savings import REPORT_POOLS, ROWS, SOURCE, memory, sample

BATCH = 100
CALIBRATED_AT, BINS = (200, 500, 1000), 15
RARE_CLASSES, RARE_SHARE, MOST_LABELS = 3, 0.001, 3000
MIXES = {"farthest-first": None, "`--open-set auto`": "auto"}
CHECKED_LABELS, FLIPPED_SHARE = 1000, 0.05


def answers(rows, truth: np.ndarray) -> dict[int, int]:
    return {int(row): int(truth[row]) for row in rows}


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    bins = np.minimum(confidence * BINS, BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, right - confidence)).sum() / len(right))


def suspects_found(pipeline, labels: dict[int, int], truth: np.ndarray, seed: int) -> float:
    """The share of the flipped labels that are in the top tenth by suspicion."""
    rng, classes = np.random.default_rng(seed), np.unique(truth)
    flipped = rng.choice(list(labels), int(FLIPPED_SHARE * len(labels)), replace=False)
    wrong = {int(row): int(rng.choice(classes[classes != truth[row]])) for row in flipped}
    return np.isin(flipped, pipeline.suspects(labels | wrong, len(labels) // 10)["position"]).mean()


@memory.cache
def after_active_rounds(pool: str, source: str, seed: int) -> list[float]:
    """The calibration errors; then the suspects found among random and among active labels."""
    (X, truth), labels, errors = sample(pool), {}, []
    with open_pipeline(X) as (pipeline, _):
        while len(labels) < CHECKED_LABELS:
            labels |= answers(pipeline.select(labels, BATCH, random_state=seed)["position"], truth)
            if len(labels) in CALIBRATED_AT:
                guesses = pipeline.predict(labels, open_set=None).drop(index=list(labels))
                right = guesses["predicted"].to_numpy(int) == truth[guesses.index]
                errors.append(calibration_error(guesses["confidence"].to_numpy(), right))
        random = answers(np.random.default_rng(seed).choice(len(X), len(labels), False), truth)
        return errors + [suspects_found(pipeline, some, truth, seed) for some in (random, labels)]


def thinned(pool: str, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A sample in which three classes, drawn by the seed, are cut to 0.1% each."""
    (X, truth), rng = pools.load(pool), np.random.default_rng(seed)
    rare = rng.choice(np.flatnonzero(np.bincount(truth) >= 100), RARE_CLASSES, replace=False)
    common = rng.permutation(np.flatnonzero(~np.isin(truth, rare)))[:ROWS]
    each = round(RARE_SHARE * len(common))
    few = [rng.choice(np.flatnonzero(truth == name), each, replace=False) for name in rare]
    rows = np.sort(np.concatenate([common, *few]))
    return np.array(X[rows]), truth[rows], rare


def labels_to_find(classes_in_order: np.ndarray, rare: np.ndarray) -> int:
    return 1 + max(int(np.argmax(np.append(classes_in_order, name) == name)) for name in rare)


@memory.cache
def search(pool: str, source: str, seed: int) -> list[float]:
    """The labels until each rare class has one: at random, then by each mix in whole batches."""
    X, truth, rare = thinned(pool, seed)
    rng = np.random.default_rng(seed)
    needed = [np.mean([labels_to_find(rng.permutation(truth), rare) for _ in range(500)])]
    with open_pipeline(X) as (pipeline, _):
        for open_set in MIXES.values():
            labels: dict[int, int] = {}
            while not set(rare) <= set(labels.values()) and len(labels) < MOST_LABELS:
                batch = pipeline.select(labels, BATCH, random_state=seed, open_set=open_set)
                labels |= answers(batch["position"], truth)
            needed.append(len(labels))
    return needed


def by_pool(measure, names: list[str], seeds: int) -> np.ndarray:
    """A row for each figure and a column for each pool: the mean over the seeds."""
    runs = [in_parallel(partial(measure, name, SOURCE), range(seeds)) for name in names]
    return np.mean(runs, axis=1).T


def confidence(names: list[str], seeds: int) -> None:
    *errors, random, active = by_pool(after_active_rounds, names, seeds)
    rows = [
        (f"calibration error, {n:,} labels", e, ".3f")
        for n, e in zip(CALIBRATED_AT, errors, strict=True)
    ]
    rows += [
        ("flips found, random labels", random, ".0%"),
        ("flips found, active labels", active, ".0%"),
    ]
    table(
        ("", *names, "mean"),
        *((title, *(format(v, form) for v in [*row, row.mean()])) for title, row, form in rows),
    )


def rare(names: list[str], seeds: int) -> None:
    random, *ours = by_pool(search, names, seeds)
    lines = [("random", *(f"{count:,.0f}" for count in random), "")]
    for mix, counts in zip(MIXES, ours, strict=True):
        lines.append(
            (mix, *(f"{count:,.0f}" for count in counts), f"{gmean(random / counts):.1f}×")
        )
    table(("labels to find three rare classes", *names, "saving"), *lines)


def main() -> None:
    parts = {part.__name__: part for part in (confidence, rare)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pools", nargs="*", default=REPORT_POOLS)
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--part", choices=parts)
    arguments = parser.parse_args()
    for name in [arguments.part] if arguments.part else parts:
        parts[name](arguments.pools, arguments.seeds)


if __name__ == "__main__":
    main()
