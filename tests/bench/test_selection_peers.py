"""The benchmark's quick peers give what the libraries give."""

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

library = pytest.importorskip("skactiveml.pool")
classifiers = pytest.importorskip("skactiveml.classifier")
peers = pytest.importorskip("scripts.bench.selection_peers")

LABELLED = np.arange(40)


@pytest.fixture(scope="module")
def digits():
    X, truth = load_digits(return_X_y=True)
    known = np.where(np.arange(500) < len(LABELLED), truth[:500], np.nan)
    return peers.unit_spread(X[:500]), truth[:500], known


def test_max_herding_gives_the_picks_of_the_library(digits):
    X, truth, known = digits
    expected = library.MaxHerding(metric_dict={"gamma": 1}).query(X, known, batch_size=20)
    assert peers.max_herding(X, LABELLED, truth[LABELLED], 20, 0).tolist() == expected.tolist()


def test_badge_gives_the_picks_of_the_library(digits):
    X, truth, known = digits
    probe = classifiers.SklearnClassifier(LogisticRegression(C=peers.PROBE_C, max_iter=1000))
    expected = library.Badge(random_state=3).query(X, known, probe, batch_size=20)
    assert peers.badge(X, LABELLED, truth[LABELLED], 20, 3).tolist() == list(expected)


@pytest.mark.parametrize("n_classes", [2, 10])
def test_the_vote_by_products_is_the_svms(digits, n_classes):
    X, truth, _ = digits
    classes = truth[LABELLED] % n_classes
    expected = SVC(C=peers.SVM_C, gamma=1).fit(X[LABELLED], classes).predict(X)
    kernel = rbf_kernel(X, X[LABELLED], gamma=1)
    assert (peers.svm_predictions(kernel, LABELLED, classes) == expected).all()
