from unittest.mock import Mock

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from dal.blocks import Blocks
from dal.graph import borders
from dal.graph.borders import MOST_VISITS, border_widths, visits
from dal.graph.clusters import even_centres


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


@pytest.mark.parametrize("columns", [2, 12])
def test_probing_only_the_nearest_blocks_finds_about_the_same_widths(monkeypatch, columns):
    random = np.random.default_rng(0)
    X = random.random((4000, columns)).astype("f")
    centres = even_centres(X, 60, steps=5)
    homes = cdist(X, centres).argmin(axis=1)
    features = Blocks.of([X[homes == home] for home in range(len(centres))])
    monkeypatch.setattr(borders, "nearest", search := Mock(wraps=borders.nearest))
    widths = border_widths(features, centres, 5)
    assert sum(len(call.args[0]) for call in search.call_args_list) == 24 * borders.PROBES
    monkeypatch.setattr(borders, "PROBED_BLOCKS", len(centres))
    assert 0 < widths.both_ways < widths.one_way
    assert np.allclose(widths, border_widths(features, centres, 5), rtol=0.1)
