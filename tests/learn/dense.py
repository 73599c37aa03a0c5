"""Textbook versions of the graph models, and small pools to try them on."""

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from dal.blocks import one_blas_thread


def blobs(n=300, n_classes=3, spread=1.0, seed=0, n_columns=4):
    rng = np.random.default_rng(seed)
    truth = np.arange(n) % n_classes
    centres = 1.5 * rng.normal(size=(n_classes, n_columns))
    return centres[truth] + spread * rng.normal(size=(n, n_columns)), truth


def hide(truth, n_labels):
    return np.where(np.arange(len(truth)) < n_labels, truth, -1)


def neighbour_distances(X, k):
    """All distances, infinite but for each row's k nearest."""
    distances = cdist(X, X) + np.diag(np.full(len(X), np.inf))
    return np.where(distances <= np.sort(distances)[:, [k - 1]], distances, np.inf)


def weights(X, k=10):
    distances = neighbour_distances(X, k)
    directed = np.exp(-4 * (distances / np.sort(distances)[:, [k - 1]]) ** 2)
    return (directed + directed.T) / 2


def laplacian(W):
    return np.diag(W.sum(axis=1)) - W


@one_blas_thread()
def harmonic(W, y, n_classes=None):
    F, free = np.zeros((len(y), n_classes or y.max() + 1)), y < 0
    F[~free, y[~free]] = 1
    F[free] = np.linalg.solve(laplacian(W)[free][:, free], W[free] @ F)
    return F


@one_blas_thread()
def poisson(W, y):
    U, component = np.zeros((len(y), y.max() + 1)), connected_components(W)[1]
    for number in np.unique(component[y >= 0]):
        rows = np.flatnonzero(component == number)
        own, known = W[rows][:, rows], y[rows] >= 0
        sources = np.zeros((len(rows), U.shape[1]))
        sources[known, y[rows][known]] = 1
        sources[known] -= sources[known].mean(axis=0)
        u = np.linalg.lstsq(laplacian(own), sources, rcond=1e-12)[0]
        U[rows] = u - np.average(u, axis=0, weights=own.sum(axis=1))
    return U
