"""The textbook forms, on whole matrices."""

import numpy as np
from scipy.linalg import subspace_angles
from scipy.spatial.distance import cdist


def constrained(kernel):
    degrees = kernel.sum(axis=1)
    return kernel - np.outer(degrees, degrees) / degrees.sum()


def cost_matrix(kernel, ridge):
    return np.linalg.inv(constrained(kernel) + ridge * np.eye(len(kernel)))


def graph(X, k=10):
    distances = cdist(X, X)
    index = np.argsort(distances, axis=1)[:, 1 : k + 1]
    near, weights = np.take_along_axis(distances, index, 1), np.zeros_like(distances)
    np.put_along_axis(weights, index, np.exp(-2 * (near / near[:, -1:]) ** 2), 1)
    return (weights + weights.T) / 2


def merging(y, n_segments):
    """From the free rows' values and the labels' merged variables to all rows' values."""
    codes = (np.eye(n_segments) - 1 / n_segments) * np.sqrt(n_segments / (n_segments - 1))
    corners = codes @ np.linalg.svd(codes)[0][:, :-1]
    return np.hstack([np.eye(len(y))[:, y < 0], corners[y] * (y >= 0)[:, None]])


def angle(a, b):
    return subspace_angles(a, b).max()
