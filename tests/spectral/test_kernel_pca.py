import pickle

import dask.array as da
import numpy as np
import pytest
from sklearn import decomposition
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.utils.estimator_checks import check_estimator

from dal.errors import DalError
from dal.spectral import KernelPCA
from tests.spectral.dense_cuts import constrained

RNG = np.random.default_rng(0)
X, NEW = (RNG.normal(size=(n, 5)) * [3, 2, 1.5, 1, 0.5] + 2 for n in (150, 20))
every_kernel = pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "cosine"])


def close(a, b, tol=1e-5):
    return np.abs(a - b).max() <= tol * np.abs(b).max()


@every_kernel
def test_it_equals_scikit_learn_on_the_pool_and_on_new_rows(kernel):
    rows = np.vstack([X, X[:40]])  # copies count
    own, peer = (kind(3, kernel=kernel, gamma=0.1) for kind in (KernelPCA, decomposition.KernelPCA))
    assert close(own.fit_transform(rows), peer.fit_transform(rows))
    assert close(own.eigenvalues_, peer.eigenvalues_)
    assert close(pickle.loads(pickle.dumps(own)).transform(NEW), peer.transform(NEW))


@every_kernel
def test_the_constraint_gives_the_eigenvectors_of_its_kernel(kernel):
    matrix = pairwise_kernels(np.vstack([X, NEW]), X, kernel, filter_params=True, gamma=0.1)
    values, vectors = (part[..., :-4:-1] for part in np.linalg.eigh(constrained(matrix[:150])))
    degrees = matrix.sum(axis=1)
    centred = matrix - np.outer(degrees, degrees[:150]) / degrees[:150].sum()
    expected = centred @ vectors / np.sqrt(values)
    model = KernelPCA(3, kernel=kernel, gamma=0.1, centring="constraint")
    found = np.vstack([model.fit_transform(X), model.transform(NEW)])
    assert close(found * np.sign((found * expected).sum(axis=0)), expected)
    assert close(model.eigenvalues_, values)


@pytest.mark.parametrize("centring", ["mean", "constraint"])
def test_landmarks_and_a_sample_come_close_on_many_blocks(centring, monkeypatch):
    rows = np.random.default_rng(1).normal(size=(700, 3)) * [3, 2, 1]
    exact = KernelPCA(3, gamma=0.02, centring=centring).fit_transform(rows)
    monkeypatch.setattr("dal.spectral.landmarks.LEAST_SAMPLE", 300)
    monkeypatch.setattr("dal.spectral.landmarks.SAMPLE_PER_LANDMARK", 3)
    monkeypatch.setattr("dal.blocks.sizes.BLOCK_ROWS", 256)
    model = KernelPCA(3, gamma=0.02, centring=centring, n_landmarks=80)
    found = model.fit_transform(da.from_array(rows, chunks=(99, 2)))
    assert close(found, exact, 1e-2)
    assert close(model.transform(rows), found, 1e-3)


def test_defaults_ignore_units_origin_and_a_wild_row():
    plain = KernelPCA().fit_transform(X)
    assert close(KernelPCA().fit_transform(1e-8 * (X + 1e4)), plain, 1e-4)
    wild = KernelPCA().fit_transform(np.vstack([X, np.full(5, 1e30)]))
    assert close(wild[:-1], plain, 0.03)


def test_a_linear_kernel_far_from_the_origin_is_plain_pca():
    found = KernelPCA(5, kernel="linear").fit_transform(X + 1e7)
    assert close(np.abs(found), np.abs(decomposition.PCA(5).fit_transform(X)))


@pytest.mark.parametrize(("rows", "rank"), [(X[:1], 0), (X[[0, 0, 0]], 0), (X[[0, 1, 1]], 1)])
def test_components_past_the_rank_are_zero(rows, rank):
    found = KernelPCA(4).fit_transform(rows)
    assert found.shape == (len(rows), 4)
    assert found.any(axis=0).tolist() == [True] * rank + [False] * (4 - rank)


@pytest.mark.parametrize(
    "bad", [{"n_components": 0}, {"n_components": None}, {"centring": "no"}, {"gamma": -1}]
)
def test_a_bad_parameter_is_named(bad):
    with pytest.raises(DalError, match="{} .*{!r}".format(*next(iter(bad.items())))):
        KernelPCA(**bad).fit(X)


@pytest.mark.parametrize("kernel", ["linear", "poly"])
def test_a_kernel_that_overflows_is_named(kernel):
    with pytest.raises(DalError, match="overflows"):
        KernelPCA(kernel=kernel, gamma=1).fit(1e200 * X)


def test_scikit_learns_checks_pass():
    check_estimator(KernelPCA(), on_skip=None)
