"""Texts through dal's own features, beside scikit-learn's with the same rounds after them.

    python -m scripts.bench.texts [--texts N] [accuracy] [speed]

The peer is TfidfVectorizer and TruncatedSVD at as many components as dal keeps, in float32, with
rows scaled to unit length. It saves them as .npy for `dal init`.

Speed is from a CSV to a first batch. Each of its distinct texts is a WordNet noun's first lemma and
definition, followed by the definition of another noun of the same class, both drawn at random.

Accuracy is that of `dal predict` on the WordNet definitions themselves, over the unlabelled rows,
with the same random labels on both sides. Run nothing else meanwhile.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import dal
from scripts.bench import pools
from scripts.bench.processes import Cost, timed

BATCH = 100
LABELS = (200, 1000)
SEEDS = 2
# Enough for the approximate neighbour search, which is what compiles.
WARM_TEXTS = 50_000
SIDES = {"dal": "dal `--text`", "peer": "scikit-learn, then dal"}
PARTS = ("accuracy", "speed")


def table(*rows: tuple[object, ...]) -> None:
    # Imported late, so that the peer's process does not pay for loading dal.
    from scripts.bench import rounds

    rounds.table(*rows)


def paired_definitions(count: int) -> list[str]:
    texts, classes = pools.wordnet_definitions()
    definitions = [text.split(": ", 1)[1] for text in texts]
    random, order = np.random.default_rng(0), np.argsort(classes, kind="stable")
    sizes = np.bincount(classes)
    starts = np.cumsum(sizes) - sizes
    made: dict[str, None] = {}
    while len(made) < count:
        firsts = random.integers(len(texts), size=count - len(made))
        kinds = classes[firsts]
        seconds = order[starts[kinds] + random.integers(sizes[kinds])]
        pairs = zip(firsts, seconds, strict=True)
        made |= dict.fromkeys(f"{texts[a]}; {definitions[b]}" for a, b in pairs)
    return list(made)


def write_pool(path: Path, texts: list[str]) -> Path:
    pd.DataFrame({"body": texts}).to_csv(path, index=False)
    return path


def peer_features(pool: str, out: str, dimensions: str) -> None:
    from sklearn.decomposition import TruncatedSVD
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.preprocessing import normalize

    weights = TfidfVectorizer(dtype=np.float32).fit_transform(pd.read_csv(pool)["body"])
    reduced = TruncatedSVD(int(dimensions), random_state=0).fit_transform(weights)
    np.save(out, normalize(reduced, copy=False))


def make_study(side: str, pool: Path) -> tuple[Path, Cost]:
    from dal.features.projection import DIMENSIONS

    study, features = pool.with_suffix(f".{side}"), pool.with_suffix(".npy")
    if side == "dal":
        return study, timed("dal", "init", study, pool, "--text", "body")
    cost = timed("scripts.bench.texts", "peer", pool, features, DIMENSIONS)
    return study, cost + timed("dal", "init", study, features, "--scale", "none")


def accuracies(study: Path, truth: np.ndarray, seed: int) -> list[float]:
    """After each number of random labels. They are withdrawn afterwards, so the graph is reused."""
    order = np.random.default_rng(seed).permutation(len(truth))
    opened, found = dal.Study.open(study), []
    for count in LABELS:
        opened.label({int(row): int(truth[row]) for row in order[:count]}, restore=True)
        predicted = opened.predict()["predicted"].to_numpy()
        found.append(float((predicted == truth)[order[count:]].mean()))
    opened.withdraw(order[: LABELS[-1]].tolist())
    return found


def accuracy(folder: Path) -> None:
    texts, truth = pools.wordnet_definitions()
    pool = write_pool(folder / "definitions.csv", texts)
    rows = []
    for side, name in SIDES.items():
        study, _ = make_study(side, pool)
        means = np.mean([accuracies(study, truth, seed) for seed in range(SEEDS)], axis=0)
        rows.append((name, *(f"{mean:.1%}" for mean in means)))
    table((f"{len(texts):,} definitions", *(f"{count:,} labels" for count in LABELS)), *rows)


def speed(folder: Path, count: int) -> None:
    # Both sides compile before the clock starts.
    warm, _ = make_study("dal", write_pool(folder / "warm.csv", paired_definitions(WARM_TEXTS)))
    timed("dal", "select", warm, "-n", BATCH, "--dry-run", "--out", folder / "warm-batch.csv")
    pool, rows = write_pool(folder / "pairs.csv", paired_definitions(count)), []
    for side, name in SIDES.items():
        study, start = make_study(side, pool)
        batch = timed("dal", "select", study, "-n", BATCH, "--out", folder / f"{side}.csv")
        times = (f"{cost.seconds:.1f} s" for cost in (start, batch, start + batch))
        rows.append((name, *times, f"{(start + batch).peak_gib:.2f} GiB"))
    table((f"{count:,} texts", "CSV to study", "first batch", "in all", "peak memory"), *rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"by default all: {PARTS}")
    parser.add_argument("--texts", type=int, default=1_000_000, help="how many to time")
    arguments = parser.parse_args()
    pools.CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=pools.CACHE) as folder:
        if "speed" in (arguments.parts or PARTS):
            speed(Path(folder), arguments.texts)
        if "accuracy" in (arguments.parts or PARTS):
            accuracy(Path(folder))


if __name__ == "__main__":
    peer_features(*sys.argv[2:]) if sys.argv[1:2] == ["peer"] else main()
