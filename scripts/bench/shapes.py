"""Pools and labels of the shapes that nobody tuned for."""

from collections.abc import Callable
from functools import partial

import numpy as np

from dal.graph import nearest
from scripts.bench import pools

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
