import numpy as np
import pytest
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score as agreement
from sklearn.utils.estimator_checks import check_estimator

from dal.errors import DalError, DalWarning
from dal.spectral import AverageGap, NormalizedCut, SemidefiniteCut

every_kind = pytest.mark.parametrize("kind", [NormalizedCut, AverageGap, SemidefiniteCut])
MOONS, SIDES = make_moons(300, noise=0.07, random_state=10)
SHAPES = {
    "moons": (MOONS, SIDES),
    "circles": make_circles(300, noise=0.05, factor=0.5, random_state=10),
    "blobs": make_blobs(300, centers=[[0, 0], [6, 0], [0, 6], [6, 6], [30, 0]], random_state=10),
    "uneven": make_blobs([300, 40, 20], centers=[[0, 0], [9, 0], [0, 9]], random_state=10),
}


def apart(centres, size=30):
    return make_blobs([size] * len(centres), centers=centres, cluster_std=0.1, random_state=0)


@every_kind
@pytest.mark.parametrize("shape", SHAPES)
def test_defaults_find_plain_shapes_with_no_labels_or_one_each(kind, shape):
    X, truth = SHAPES[shape]
    assert agreement(truth, kind(truth.max() + 1).fit_predict(X)) > 0.95
    y, firsts = np.full(len(X), -1), np.unique(truth, return_index=True)[1]
    y[firsts] = truth[firsts]
    assert (kind().fit_predict(X, y) == truth).mean() > 0.97


@pytest.mark.parametrize("kind", [NormalizedCut, AverageGap])
@pytest.mark.parametrize("each", [0, 1, 8])
def test_a_small_cluster_is_parted_from_a_large_one_that_it_touches(kind, each):
    X, truth = make_blobs([500, 50], centers=[[0, 0], [5, 0]], random_state=1)
    y = np.full(len(X), -1)
    for name in (0, 1):
        y[np.flatnonzero(truth == name)[:each]] = name
    assert agreement(truth, kind().fit_predict(X, y)) > 0.9


def test_labels_of_a_small_cluster_do_not_split_the_large_one_under_a_named_kernel():
    X, truth = make_blobs([200, 20], centers=[[0, 0], [6, 0]], shuffle=False, random_state=20)
    y = [0, *[-1] * 218, 1]
    assert agreement(truth, NormalizedCut(kernel="rbf").fit_predict(X, y)) > 0.85


@every_kind
def test_a_named_kernel_with_landmarks_and_a_sample(kind, small_blocks, monkeypatch):
    monkeypatch.setattr("dal.spectral.problem.SAMPLE_NODES", 100)
    X, truth = SHAPES["blobs"]
    assert agreement(truth, kind(5, gamma=0.1, n_landmarks=60).fit_predict(X)) > 0.95


@every_kind
def test_labels_outweigh_the_widest_gap(kind):
    X = np.random.default_rng(0).uniform(size=(300, 2))
    X[::2, 0] += 3
    truth = (X[:, 1] > 0.5).astype(int)
    assert (kind().fit_predict(X, np.where(np.arange(300) < 50, truth, -1)) == truth).mean() > 0.88


@every_kind
def test_segments_carry_names_and_the_others_get_new_ones(kind):
    X, truth = SHAPES["uneven"]
    y = np.full(len(X), -1, object)
    y[np.argmax(truth == 1)] = "unnamed 1"
    assert (
        kind(3).fit_predict(X, y) == np.array(["unnamed 2", "unnamed 1", "unnamed 3"])[truth]
    ).all()
    y[np.argmax(truth == 1)], y[np.argmax(truth == 2)] = 7, 3
    assert (kind(3).fit_predict(X, y.astype(int)) == np.array([8, 7, 3])[truth]).all()
    assert set(kind(3).fit_predict(X, np.where(y == -1, -1, y - 9).astype(int))) == {0, -2, -6}


@every_kind
def test_pieces_stay_whole_and_join_their_neighbours(kind):
    X, truth = apart([[20 * (n // 4) + 3 * (n % 2), 3 * (n // 2 % 2)] for n in range(12)])
    assert agreement(truth // 4, kind(3, scale="none").fit_predict(X)) == 1
    y = np.full(len(X), -1)
    y[[np.argmax(truth == piece) for piece in (0, 4, 8)]] = 0, 1, 2
    assert (kind(scale="none").fit_predict(X, y) == truth // 4).all()


@every_kind
def test_a_crumb_follows_the_nearest_rows_unless_it_has_a_label(kind, monkeypatch):
    monkeypatch.setattr("dal.spectral.pieces.CRUMB_SHARE", 0.1)
    X = np.vstack([MOONS, apart([[-30, 0]], 12)[0]])
    assert agreement([*SIDES, *[0] * 12], kind().fit_predict(X)) > 0.95
    y = np.full(len(X), -1)
    y[[np.argmin(SIDES), np.argmax(SIDES), -1]] = 0, 1, 2
    assert (kind().fit_predict(X, y) == [*SIDES, *[2] * 12]).mean() > 0.97


@every_kind
def test_copies_wild_rows_and_units_change_nothing(kind):
    wild = [[1e6, 0], [0, -1e30], [40, 40]]
    X = 1e-6 * (np.vstack([MOONS, MOONS[np.arange(900) % 5], wild]) + 1000)
    found = kind().fit_predict(X)
    assert agreement(SIDES, found[:300]) > 0.95
    assert (found[300:1200] == found[np.arange(900) % 5]).all()


@every_kind
@pytest.mark.parametrize("kernel", ["graph", "rbf"])
@pytest.mark.parametrize(("k", "size"), [(2, 1), (2, 2), (2, 3), (3, 1), (3, 2), (3, 5)])
def test_tiny_pools(kind, kernel, k, size):
    X, truth = apart([[0, 0], [5, 0], [2, 4]][:k], size)
    assert agreement(truth, kind(k, kernel=kernel).fit_predict(X)) == 1


@every_kind
def test_every_label_stands_even_on_copies_that_disagree(kind):
    assert (kind().fit_predict(MOONS, SIDES) == SIDES).all()
    y = np.full(303, -1)
    y[[0, 300, 301, np.argmax(SIDES[0] != SIDES)]] = 6, 5, 5, 7
    found = kind().fit_predict(np.vstack([MOONS, MOONS[[0, 0, 0]]]), y)
    assert found[[0, 300, 301, 302]].tolist() == [6, 5, 5, 5]
    assert (found[1:300] == np.where(SIDES[0] == SIDES, 5, 7)[1:]).mean() > 0.97


def test_there_is_a_segment_for_every_class():
    with pytest.warns(DalWarning, match="3 classes"):
        assert len(set(NormalizedCut(2).fit_predict(*SHAPES["uneven"]))) == 3


@pytest.mark.parametrize(
    ("model", "X", "cause"),
    [
        (NormalizedCut(), np.ones((20, 2)), "distinct rows allow only 1"),
        (NormalizedCut(1000), MOONS, "limit"),
        (NormalizedCut(kernel="linear"), MOONS, "positive degrees"),
        (NormalizedCut(kernel="grahp"), MOONS, "did you mean 'graph'"),
        (NormalizedCut(kernel="graph", gamma=1), MOONS, "no gamma"),
        (AverageGap(gamma=1, n_neighbors=5), MOONS, "neighbours"),
        (AverageGap(2.5), MOONS, "n_clusters"),
        (SemidefiniteCut(ridge=0), MOONS, "ridge"),
    ],
)
def test_what_cannot_be_done_is_named(model, X, cause):
    with pytest.raises(DalError, match=cause):
        model.fit(X)


@pytest.mark.filterwarnings("ignore::dal.errors.DalWarning")
def test_scikit_learns_checks_pass():
    check_estimator(NormalizedCut(), on_skip=None)  # the three cuts share all that is checked
