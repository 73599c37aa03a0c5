import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.decomposition import TruncatedSVD
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize

from dal.blocks import Blocks
from dal.errors import DalError
from dal.features import featuriser_from, fit_sparse


def blocks_of(matrix, size=1000):
    pieces = [sparse.csr_array(matrix[at : at + size]) for at in range(0, matrix.shape[0], size)]
    return Blocks.of(pieces, [piece.shape[0] for piece in pieces])


def features_of(matrix, size=1000, **options):
    rows = blocks_of(matrix, size)
    fitted = featuriser_from(fit_sparse(rows, matrix.shape[1], **options).as_arrays())
    features = fitted.transform(rows).gather()
    assert features.shape == (matrix.shape[0], fitted.n_columns) and features.dtype == np.float32
    return features


def counts(rows=400, columns=300, seed=0):
    """Counts in which each of 4 classes favours its own columns."""
    random = np.random.default_rng(seed)
    classes = random.integers(4, size=rows)
    rates = np.where(np.arange(columns) % 4 == classes[:, None], 0.4, 0.01)
    return random.poisson(rates).astype(float), classes


def accuracy(features, classes):
    model = KNeighborsClassifier().fit(normalize(features[:100]), classes[:100])
    return model.score(normalize(features[100:]), classes[100:])


def test_a_narrow_matrix_keeps_its_columns():
    matrix = counts(columns=20)[0].astype(np.int8)
    assert np.array_equal(features_of(matrix), matrix)


@pytest.mark.parametrize("rows", [2, 3, 100])
def test_distances_are_kept_when_the_rank_allows(rows):
    matrix = counts(rows)[0]
    np.testing.assert_allclose(pdist(features_of(matrix)), pdist(matrix), rtol=1e-4)


def test_as_much_is_kept_as_by_an_exact_truncated_svd():
    matrix = normalize(counts()[0])
    best = TruncatedSVD(128, algorithm="arpack", random_state=0).fit_transform(matrix)
    assert (features_of(matrix) ** 2).sum() == pytest.approx((best**2).sum(), rel=0.005)


def test_blocks_do_not_change_a_bit_and_the_input_is_left_alone(monkeypatch):
    monkeypatch.setattr("dal.features.sparse.SAMPLE_ENTRIES", 5000)
    matrix = sparse.csr_array(counts()[0])
    assert np.array_equal(features_of(matrix, 37), features_of(matrix))
    rows = Blocks.of([matrix], [400])
    fit_sparse(rows, 300).transform(rows).compute()
    assert np.array_equal(matrix.toarray(), counts()[0])


def test_a_trillion_columns_are_never_made_dense(monkeypatch):
    monkeypatch.setattr("dal.features.columns.OWN_COLUMNS", 50)
    matrix, classes = counts()
    narrow = sparse.csr_array(matrix)
    spread = narrow.indices.astype(np.int64) * 3_000_000_000
    wide = sparse.csr_array((narrow.data, spread, narrow.indptr), shape=(400, 10**12))
    assert accuracy(features_of(wide), classes) > 0.95


def test_rows_that_share_no_column_stay_distinct():
    features = features_of(sparse.eye_array(500, format="csr"))
    assert len(np.unique(features, axis=0)) == 500


@pytest.mark.parametrize("unit", [1e-200, 1e-12, 1e12, 1e200])
def test_the_unit_only_scales_the_distances(unit):
    matrix = counts(100)[0]
    ratios = pdist(features_of(matrix * unit)) / pdist(matrix)
    np.testing.assert_allclose(ratios, ratios[0], rtol=1e-4)
    assert ratios[0] > 0


def test_a_column_in_a_larger_unit_does_not_take_over_unless_asked():
    matrix, classes = counts()
    matrix[:, 0] = np.random.default_rng(1).uniform(1e4, 9e4, len(matrix))
    assert accuracy(features_of(matrix), classes) > 0.95
    as_given = features_of(matrix, rescale=False)
    np.testing.assert_allclose(np.linalg.norm(as_given, axis=1), matrix[:, 0], rtol=1e-3)


def test_a_wild_row_does_not_change_the_others():
    matrix = counts()[0]
    wild = matrix.copy()
    wild[0] *= 1e20
    np.testing.assert_allclose(features_of(wild)[1:], features_of(matrix)[1:], atol=1e-3)


def test_only_rows_with_nan_or_infinity_are_not_finite():
    matrix = counts()[0]
    matrix[3, 7], matrix[399, 0], matrix[5] = np.nan, np.inf, 0
    features = features_of(matrix)
    assert np.flatnonzero(~np.isfinite(features).all(axis=1)).tolist() == [3, 399]
    assert not features[5].any()


def test_a_matrix_of_zeros_is_refused():
    with pytest.raises(DalError, match="no finite value but 0"):
        features_of(np.zeros((5, 300)))


def test_later_rows_of_another_width_are_refused():
    fitted = fit_sparse(blocks_of(counts(50)[0]), 300)
    with pytest.raises(DalError, match=r"301 columns.*fitted on 300"):
        fitted.transform(blocks_of(counts(5, 301)[0])).compute()
