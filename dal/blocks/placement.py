"""Gives each block a home: the workers share every array's rows out in the same even runs.

Blocks that are used together then meet without crossing the network. A home is only a preference.
Dask moves work away from a worker that is busy or lost.
"""

from collections import defaultdict
from itertools import groupby
from typing import Any
from uuid import uuid4

import numpy as np

from dal.blocks.fusion import Graph
from dal.blocks.sizes import even_sizes, spans

# A task needs all its inputs in memory at once, so it takes rows from no more blocks than this.
MERGED_BLOCKS = 5
# Equal runs of rows can differ by this share in the time that they take to search.
SPARE_SHARE = 0.3


def new_keys(name: str, sizes: list[int]) -> list[Any]:
    """Each is a name, the block's number, and its place."""
    # Unique names keep a cluster from serving an earlier result for a stored array that changed.
    unique = f"{name.strip('_')}-{uuid4().hex}"
    return [(unique, index, place) for index, place in enumerate(places(sizes))]


def spare_keys(sizes: list[int]) -> dict[int, Any]:
    """For the smallest blocks, keys whose places are negative: the lower, the later they run."""
    order, (name, _, _) = np.argsort(sizes, kind="stable"), new_keys("spare", [1])[0]
    spare = order[np.cumsum(np.sort(sizes)) <= SPARE_SHARE * sum(sizes)][::-1].tolist()
    return {index: (name, index, -2.0 - turn) for turn, index in enumerate(spare)}


def places(sizes: list[int]) -> list[float]:
    """How far along the rows each block's middle lies. A lone one has -1, and so no home."""
    weights = np.maximum(sizes, 1)
    return (
        ((weights.cumsum() - weights / 2) / weights.sum()).tolist() if len(sizes) != 1 else [-1.0]
    )


def seats(client: Any) -> list[str]:
    """Each worker's address, once for each of its threads."""
    return [worker for worker, count in sorted(client.nthreads().items()) for _ in range(count)]


def home(place: float, seats: list[str]) -> str | None:
    return seats[int(place * len(seats))] if seats and place >= 0 else None


def housemates(keys: list[Any], seats: list[str]) -> list[slice]:
    """Runs of a few keys that have one home, and at least a run for each seat."""
    most = min(MERGED_BLOCKS, -(-len(keys) // max(1, len(seats))))
    counts = (len(list(group)) for _, group in groupby(home(key[-1], seats) for key in keys))
    return spans([size for count in counts for size in even_sizes(count, most)])


def annotations(graph: Graph, seats: list[str]) -> dict[str, Any]:
    """For `dask.annotate`."""
    ours = [key for key in graph if isinstance(key, tuple) and isinstance(key[-1], float)]
    homes = {key: [worker] for key in ours if (worker := home(key[-1], seats))}
    turns = {key: key[-1] for key in ours if key[-1] < -1}
    return {
        "workers": defaultdict(list, homes).__getitem__,
        "allow_other_workers": True,
        "priority": defaultdict(float, turns).__getitem__,
    }
