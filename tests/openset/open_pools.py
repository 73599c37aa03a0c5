import numpy as np
from sklearn.datasets import make_blobs

from dal.blocks import one_blas_thread
from dal.formats import open_pool
from dal.graph import Space
from dal.learn import Labelled
from dal.openset import OPEN_SET, distance_to
from dal.pipeline import prepare


def blobs(sizes, columns=8, spread=1.5, seed=0):
    return make_blobs(sizes, columns, cluster_std=spread, center_box=(-5, 5), random_state=seed)


def space_of(X):
    with open_pool(X) as pool:
        rows, scaling = prepare(pool)
        return Space(rows.persist(), scaling)


def labelled_rows(space, truth, rows):
    names, classes = np.unique(truth[rows], return_inverse=True)
    return Labelled(space.layout.node_of_row[rows], classes, len(names))


@one_blas_thread()
def judge(method, space, truth, rows, rate=0.01):
    """For each row, its score and its flag; and the caveat."""
    labelled, nodes = labelled_rows(space, truth, rows), space.layout.node_of_row
    novelty = OPEN_SET[method](space, labelled, distance_to(space, labelled.nodes))
    assert np.isfinite(novelty.score).all()
    return novelty.score[nodes], novelty.flagged(rate)[nodes], novelty.caveat(rate)
