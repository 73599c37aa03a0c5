from unittest.mock import Mock

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.neighbors import NearestNeighbors

from dal.blocks import Blocks, spans
from dal.graph import Space, fit_scaling, nearest
from dal.graph.cells import Cells
from dal.graph.smoothing import smooth
from dal.pipeline.cache import Cache
from dal.progress import listening
from dal.store import Folder, parcels


def space_of(X, metric="euclidean"):
    scaling = fit_scaling(Blocks.of([X]), X.shape[1], metric, "none")
    return Space(Blocks.of(np.array_split(scaling.apply(X), min(3, len(X)))), scaling)


def textbook_weights(X, k=10):
    distances = cdist(X, X)
    np.fill_diagonal(distances, np.inf)
    radii = np.sort(distances, axis=1)[:, [k - 1]]
    weights = np.exp(-4 * distances**2 / radii**2) * (distances <= radii)
    return (weights + weights.T) / 2


def dense_weights(space):
    return space.graph.product(space.features.split(np.eye(space.layout.n_nodes))).gather()


@pytest.mark.parametrize("offset", [0, 1000])
@pytest.mark.parametrize("k", [1, 7])
def test_nearest_is_exact_even_far_from_the_origin(offset, k):
    rows, points = np.split(
        (np.random.default_rng(k).normal(size=(500, 8)) + offset).astype("f"), 2
    )
    index, squares = nearest(rows, points, k)
    truth = cdist(rows, points, "sqeuclidean")
    assert np.array_equal(index, np.argsort(truth, axis=1)[:, :k])
    assert np.allclose(squares, np.sort(truth, axis=1)[:, :k], rtol=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_blockwise_graph_smoothing_and_components_match_dense_ones(small_blocks, seed):
    space = space_of(make_blobs(600, 6, centers=4, random_state=seed)[0])
    X = space.features.gather()
    assert len(space.features) > 3
    assert np.array_equal(X, space.rows.gather()[space.layout.first_row])

    W = textbook_weights(X)
    assert np.allclose(dense_weights(space), W, atol=1e-5)
    P = W / W.sum(axis=1, keepdims=True)
    earlier, S = X, P @ X
    for _ in range(5):
        earlier, S = S, 1.5 * P @ S - 0.5 * earlier
    assert np.allclose(smooth(space.graph, space.features).gather(), S, atol=1e-4)

    count, components = connected_components(sparse.csr_array(W))
    assert count > 1
    assert len(set(zip(components, space.components, strict=True))) == count
    assert len(set(space.components)) == count


def test_copies_are_one_node_with_a_count():
    rng = np.random.default_rng(0)
    signs = rng.choice([-1.0, 1.0], size=(5000, 12))
    signs[:, 0] *= 0  # both 0.0 and -0.0
    layout = space_of(signs).layout
    _, first, counts = np.unique(signs + 0, axis=0, return_index=True, return_counts=True)
    assert sorted(zip(layout.first_row, layout.counts, strict=True)) == sorted(
        zip(first, counts, strict=True)
    )
    assert np.array_equal(signs[layout.first_row[layout.node_of_row]], signs)


def test_blocks_stay_bounded_on_heavy_tails(small_blocks):
    X = np.random.default_rng(0).standard_cauchy(size=(800, 3)) ** 3
    assert space_of(X).layout.sizes.max() <= 200


@pytest.mark.parametrize("n", [1, 2, 5, 300])
def test_cosine_neighbours_are_real_and_distinct_on_awkward_rows(n):
    X = np.vstack([np.eye(150), -np.eye(150)])[:n]
    X[0] = 0
    space = space_of(X, "cosine")
    index = space.neighbours.field("index").gather()
    assert index.shape == (n, min(10, n - 1))
    assert all(len({node, *row}) == len(row) + 1 for node, row in enumerate(index))
    W = dense_weights(space)
    assert np.isfinite(W).all() and W.min() >= 0 and np.allclose(W, W.T)


def test_partitioned_search_finds_nearly_all_true_neighbours(monkeypatch):
    monkeypatch.setattr("dal.graph.neighbours.EXACT_WORK", 0)
    monkeypatch.setattr("dal.graph.layout.SMALLEST_BLOCK", 3000)
    X = np.random.default_rng(0).normal(size=(12_000, 8))
    space = space_of(X)
    found, nodes = space.neighbours.field("index").gather(), space.features.gather()
    truth = NearestNeighbors(n_neighbors=10).fit(nodes).kneighbors(return_distance=False)
    assert len(space.features) >= 4
    assert (found[:, :, None] == truth[:, None, :]).any(axis=1).mean() > 0.97
    lengths = np.linalg.norm(nodes[found] - nodes[:, None], axis=2)
    assert np.allclose(space.neighbours.field("distance").gather(), lengths, atol=1e-4)
    assert np.array_equal(space_of(X).neighbours.field("index").gather(), found)


@pytest.mark.parametrize("crowded", [False, True], ids=["spread out", "in one place"])
@pytest.mark.parametrize("guests", [1, 400], ids=["by cells", "exactly"])
def test_an_extended_graph_finds_the_neighbours_of_old_and_new_rows(monkeypatch, crowded, guests):
    monkeypatch.setattr("dal.graph.growth.MANY_GUESTS", guests)
    monkeypatch.setattr("dal.graph.growth.CELLS", 32)
    monkeypatch.setattr("dal.graph.cells.EXACT_POINTS", 100)
    monkeypatch.setattr("dal.graph.layout.SMALLEST_BLOCK", 100)
    monkeypatch.setattr("dal.graph.layout.FEWEST_BLOCKS", 20)
    rng = np.random.default_rng(0)
    space = space_of(rng.normal(size=(3000, 6)))
    blocks_before, _ = len(space.features), space.neighbours
    monkeypatch.setattr("dal.graph.neighbours.EXACT_WORK", 0)
    monkeypatch.setattr("dal.graph.space.find_neighbours", None)
    for _ in range(3):
        new = space.scaling.apply(rng.normal(size=(300, 6)) * (0.1 if crowded else 1))
        copies = np.vstack([new[:5], space.rows.gather()[:5]])
        rows = Blocks.chain([space.rows, Blocks.of([new, copies])])
        space = Space(rows, space.scaling, earlier=space)
    nodes, layout = space.features.gather(), space.layout
    assert layout.n_nodes == 3900 and np.array_equal(nodes[layout.node_of_row], rows.gather())
    assert layout.sizes.max() <= 2 * 195
    assert crowded or len(layout.sizes) == blocks_before
    truth = NearestNeighbors(n_neighbors=10).fit(nodes).kneighbors(return_distance=False)
    found = (space.neighbours.field("index").gather()[:, :, None] == truth[:, None, :]).any(axis=1)
    old = layout.first_row < 3000
    assert found[old].mean() > 0.97 and found[~old].mean() > 0.9


def test_mail_through_the_store_gives_the_same_bits(small_blocks, monkeypatch, tmp_path):
    monkeypatch.setattr("dal.graph.neighbours.EXACT_WORK", 0)
    X = np.random.default_rng(0).normal(size=(1100, 20))
    X[500:520] = X[:20]
    old = space_of(X[:1000])
    rows = Blocks.chain([old.rows, Blocks.of([old.scaling.apply(X[1000:])])])

    def derived(folder):
        first = Space(old.rows, old.scaling, folder and Cache(folder, "first"))
        grown = Space(rows, old.scaling, folder and Cache(folder, "grown"), earlier=first)
        return first.joined.gather(), grown.joined.gather()

    in_memory = derived(None)
    monkeypatch.setattr("dal.graph.shelf.HELD_FLOATS", 0)
    reads = []
    read = parcels._parcel
    monkeypatch.setattr(parcels, "_parcel", lambda *place: reads.append(1) or read(*place))
    for ours, theirs in zip(derived(Folder.at(tmp_path)), in_memory, strict=True):
        assert np.array_equal(ours, theirs)
    assert reads and not list(tmp_path.rglob("mail"))


def test_shards_are_runs_of_blocks_and_give_back_each_blocks_own_edges(small_blocks):
    space = space_of(np.random.default_rng(0).normal(size=(900, 3)))
    W, sizes = dense_weights(space), space.features.sizes
    assert 1 < len(space.graph.matrix) < len(sizes)
    for span, square in zip(spans(sizes), space.graph.inside(sizes).compute(), strict=True):
        assert np.allclose(square.toarray(), W[span, span])


@pytest.mark.parametrize("rank", [1, 2])
def test_distances_through_cells_are_nearly_all_exact_and_never_short(rank):
    rows, points = np.split(make_blobs(6500, 8, centers=30, random_state=0)[0].astype("f"), [500])
    found, truth = Cells(points).distance(rows, rank), np.sort(cdist(rows, points))[:, rank - 1]
    assert (found > truth - 1e-4).all() and np.mean(found < truth + 1e-4) > 0.98


def test_cells_name_the_points_that_they_measure_and_all_probes_are_exact():
    rows, points = np.split(np.random.default_rng(0).normal(size=(4400, 6)).astype("f"), [200])
    squares, cells = cdist(rows, points, "sqeuclidean"), Cells(points, 40)
    for probes in (1, 99):
        index, found = cells.nearest(rows, 150, probes)
        assert np.allclose(found, np.take_along_axis(squares, index, 1), atol=1e-4)
    assert np.allclose(found, np.sort(squares)[:, :150], atol=1e-4)


@pytest.mark.parametrize("stored", [False, True], ids=["held", "stored"])
def test_smoothing_by_columns_and_by_shards_agree(small_blocks, monkeypatch, tmp_path, stored):
    monkeypatch.setattr("dal.graph.smoothing.TASK_FLOATS", 1)
    monkeypatch.setattr("dal.blocks.sizes.WAVE_BYTES", 1)
    if stored:
        monkeypatch.setattr("dal.graph.shelf.HELD_FLOATS", 0)
    space = space_of(np.random.default_rng(0).normal(size=(900, 37)))
    plain = smooth(space.graph, space.features).gather()
    expected = plain / np.median(np.linalg.norm(plain, axis=1))
    for most in (9000, 0):
        monkeypatch.setattr("dal.graph.space.WHOLE_GRAPH_LINKS", most)
        again = Space(space.rows, space.scaling, Cache(Folder.at(tmp_path), str(most)))
        assert np.allclose(again.smoothed.gather(), expected, atol=1e-5)


def test_smoothing_one_column_by_shards_reports_its_progress(monkeypatch):
    monkeypatch.setattr("dal.graph.space.WHOLE_GRAPH_LINKS", 0)
    space, listener = space_of(np.random.default_rng(0).normal(size=(200, 1))), Mock()
    _ = space.graph
    with listening(listener):
        assert np.isfinite(space.smoothed.gather()).all()
    assert listener.advance.called
