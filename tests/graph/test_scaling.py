import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.decomposition import PCA

from dal.blocks import Blocks
from dal.graph import Scaling, fit_scaling

NOISE = np.random.default_rng(0).normal(size=(1000, 10))
DIGITS = load_digits().data


def fitted(X, metric="euclidean", scale="auto"):
    return fit_scaling(Blocks.of([X]), X.shape[1], metric, scale)


def with_wild_rows(X):
    return np.vstack([X, 1e12 * np.eye(X.shape[1])[:3]])


STANDARDISED = {
    "wine": load_wine().data,
    "breast cancer": load_breast_cancer().data,
    "one column in thousands": NOISE * [1000, *[1] * 9],
    "one column with 95% of the variance": NOISE[:, :3] * [6.2, 1, 1],
    "most columns in thousands": NOISE * [1, 1, 1, *[1000] * 7],
}
LEFT_ALONE = {
    "pixels": DIGITS,
    "principal components": PCA(50, random_state=0).fit_transform(DIGITS),
    "few principal components": PCA(3, random_state=0).fit_transform(DIGITS),
    "two distant blobs": NOISE + np.outer(np.arange(1000) % 2, [500, *[0] * 9]),
    "wild rows": with_wild_rows(NOISE),
    "a constant column": NOISE * [0, *[1] * 9] + 5,
}


@pytest.mark.parametrize("name", [*STANDARDISED, *LEFT_ALONE])
def test_auto_standardises_only_columns_in_different_units(name):
    assert fitted((STANDARDISED | LEFT_ALONE)[name]).standardised == (name in STANDARDISED)


@pytest.mark.parametrize(("unit", "origin"), [(1e-200, 0), (1e200, 0), (1, 1e7), (3, -1000)])
@pytest.mark.parametrize("scale", ["auto", "standard"])
def test_stored_rows_do_not_depend_on_unit_or_origin(unit, origin, scale):
    X = NOISE * unit + origin
    scaling = fitted(X, scale=scale)
    assert np.allclose(scaling.apply(X), fitted(NOISE, scale=scale).apply(NOISE), atol=1e-6)
    assert np.allclose((scaling.undo(scaling.apply(X)) - origin) / unit, NOISE, atol=1e-5)


def test_wild_rows_barely_move_the_others():
    X = with_wild_rows(NOISE)
    assert np.allclose(fitted(X).apply(X)[:1000], fitted(NOISE).apply(NOISE), atol=0.01)


def test_cosine_ignores_each_rows_length_and_survives_storage():
    lengths = 10.0 ** np.random.default_rng(1).uniform(-100, 100, (1000, 1))
    scaling = Scaling.from_arrays(fitted(NOISE * lengths, "cosine").as_arrays())
    assert np.allclose(scaling.apply(NOISE), fitted(NOISE, "cosine").apply(NOISE), atol=1e-6)
