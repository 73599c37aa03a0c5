"""What a user would assemble without dal, and the two graph builders. One step a process:

python -m scripts.bench.round_steps STEP POOL FOLDER [SCHEDULER_FILE]
"""

import sys
from pathlib import Path

import numpy as np

from scripts.bench import pools

NEIGHBOURS, LABELS, BATCH, HERDING_SAMPLE = 10, 1000, 1000, 10_000
# The one setting that pynndescent's builder has no default for; this is dal's block size.
PEER_CLUSTERS = 16


def random_labels(n_rows: int) -> np.ndarray:
    return np.random.default_rng(0).choice(n_rows, LABELS, replace=False)


def nn_descent(X: np.ndarray, truth: np.ndarray, folder: Path) -> None:
    from pynndescent import NNDescent

    index, distance = NNDescent(np.array(X), n_neighbors=NEIGHBOURS + 1).neighbor_graph
    np.savez(folder / "in-memory.npz", index=index, distance=distance)


def laplace(X: np.ndarray, truth: np.ndarray, folder: Path) -> None:
    """On dal's neighbours, so that the result also checks dal's harmonic model."""
    import graphlearning

    graph, rows = np.load(folder / "dal_graph.npz"), random_labels(len(X))
    lists = graph["index"], graph["distance"].astype(np.float64)
    weights = graphlearning.weightmatrix.knn(None, NEIGHBOURS, knn_data=lists)
    np.save(folder / "laplace.npy", graphlearning.ssl.laplace(weights).fit(rows, truth[rows]))


def herding(X: np.ndarray, truth: np.ndarray, folder: Path) -> None:
    from skactiveml.pool import MaxHerding

    rows = random_labels(len(X))
    sample = np.random.default_rng(1).choice(
        np.setdiff1d(range(len(X)), rows), HERDING_SAMPLE, False
    )
    y = np.append(truth[rows], np.full(HERDING_SAMPLE, np.nan))
    picks = MaxHerding(random_state=0).query(X[np.append(rows, sample)], y, batch_size=BATCH)
    np.save(folder / "herding.npy", sample[picks - LABELS])


def margin(X: np.ndarray, truth: np.ndarray, folder: Path) -> None:
    import pandas as pd
    from sklearn.linear_model import LogisticRegression

    rows = random_labels(len(X))
    probabilities = LogisticRegression(max_iter=1000).fit(X[rows], truth[rows]).predict_proba(X)
    leads = np.diff(np.sort(probabilities, axis=1)[:, -2:])[:, 0]
    leads[rows] = np.inf
    np.save(folder / "margin.npy", np.argsort(leads)[:BATCH])
    pd.DataFrame({"predicted": probabilities.argmax(axis=1)}).to_csv(folder / "margin.csv")


def lazy_rows(X: np.memmap):
    """A Dask array whose chunks the workers read from the file themselves."""
    import dask.array as da

    def read(rows: np.ndarray, path: str) -> np.ndarray:
        return np.load(path, mmap_mode="r")[rows]

    positions, chunks = da.arange(len(X), chunks=65_536), X.shape[1]
    shape = {
        "chunks": (positions.chunks[0], chunks),
        "new_axis": 1,
        "meta": np.empty((0, 0), X.dtype),
    }
    return positions.map_blocks(read, str(X.filename), **shape)


def peer_graph(X: np.memmap, truth: np.ndarray, folder: Path, scheduler_file: str) -> None:
    import dask
    from distributed import Client
    from pynndescent.out_of_core import build_knn_graph

    with Client(scheduler_file=scheduler_file):
        lists = build_knn_graph(lazy_rows(X), NEIGHBOURS + 1, n_clusters=PEER_CLUSTERS)
        index, distance = dask.compute(*lists)
    np.savez(folder / "peer_graph.npz", index=index, distance=distance)


def dal_graph(X: np.memmap, truth: np.ndarray, folder: Path, scheduler_file: str) -> None:
    from distributed import Client

    from dal.formats import open_pool
    from dal.graph import Space
    from dal.pipeline import prepare

    with Client(scheduler_file=scheduler_file), open_pool(lazy_rows(X)) as pool:
        space = Space(*prepare(pool))
        index, distance = (space.neighbours.field(name).gather() for name in ("index", "distance"))
    # As the peers give it: in pool order, with each row as its own first neighbour.
    nodes, rows = space.layout.node_of_row, space.layout.first_row
    index = np.c_[np.arange(len(X)), rows[index[nodes]]]
    np.savez(
        folder / "dal_graph.npz", index=index, distance=np.c_[np.zeros(len(X)), distance[nodes]]
    )


STEPS = {
    step.__name__: step for step in (nn_descent, laplace, herding, margin, peer_graph, dal_graph)
}

if __name__ == "__main__":
    step, pool, folder, *rest = sys.argv[1:]
    STEPS[step](*pools.load(pool), Path(folder), *rest)
