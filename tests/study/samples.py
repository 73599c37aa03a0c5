"""A small pool with awkward ids, and a way to see that a study has not changed."""

from pathlib import Path

import numpy as np
import pandas as pd

ROWS = 120
CLASSES = ["cat", "dog", "owl"]
IDS = [f"{number:03d}" for number in np.random.default_rng(0).permutation(ROWS)]
TRUTH = {key: CLASSES[position % 3] for position, key in enumerate(IDS)}


def small_pool():
    points = np.random.default_rng(1).normal(size=(ROWS, 4)) + 8 * np.eye(4)[np.arange(ROWS) % 3]
    return pd.DataFrame(points, columns=list("abcd")).assign(key=IDS)


def answers(ids):
    return {key: TRUTH[key] for key in ids}


def labels_of(study):
    table = study.labels()
    return dict(zip(table["id"], table["label"], strict=True))


def durable_files(study_path):
    files = (p for p in Path(study_path).rglob("*") if p.is_file())
    return {p: p.read_bytes() for p in files if p.relative_to(study_path).parts[0] != "cache"}
