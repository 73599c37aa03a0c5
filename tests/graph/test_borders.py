import numpy as np
from scipy.spatial.distance import cdist

from dal.blocks import Blocks
from dal.graph.borders import MOST_VISITS, border_widths, visits


def test_a_row_visits_the_nearest_borders_within_the_width_even_far_from_the_origin():
    random = np.random.default_rng(0)
    centres = (1000 + random.normal(size=(9, 4))).astype("f")
    rows = (centres[2] + 0.4 * random.normal(size=(300, 4))).astype("f")
    squares = cdist(rows, centres, "sqeuclidean")
    between = np.where(np.arange(9) == 2, np.nan, cdist(centres, centres)[2])
    gaps = (squares - squares[:, [2]]) / (2 * between * np.sqrt(squares[:, [2]]))
    first = np.argsort(gaps)[:, :MOST_VISITS]
    expected = np.where(np.take_along_axis(gaps, first, 1) <= 1, first, 9)
    assert 0.2 < np.mean(expected == 9) < 0.8
    assert np.array_equal(visits(rows, 2, centres, 1), expected)


def test_probing_only_the_nearest_blocks_finds_the_same_widths(monkeypatch):
    random = np.random.default_rng(0)
    X, centres = (random.random((count, 2)).astype("f") for count in (4000, 60))
    homes = cdist(X, centres).argmin(axis=1)
    features = Blocks.of([X[homes == home] for home in range(60)])
    widths = border_widths(features, centres, 5)
    monkeypatch.setattr("dal.graph.borders.PROBED_BLOCKS", 60)
    assert 0 < widths.both_ways < widths.one_way
    assert np.allclose(widths, border_widths(features, centres, 5))
