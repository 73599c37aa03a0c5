"""Extends the neighbours of a pool's earlier rows to the rows that were appended since."""

from operator import getitem

import numpy as np

from dal.blocks import Blocks, Parcel, addressed
from dal.graph.borders import MOST_VISITS, sent_to, visits
from dal.graph.cells import Cells
from dal.graph.clusters import closest
from dal.graph.distances import nearest
from dal.graph.layout import Layout, node_numbers
from dal.graph.lists import Neighbours, merge_lists
from dal.graph.shelf import Post

# An old row can gain a new row as a neighbour if it is among this many nearest to that row.
REVERSE_RANK = 64
# For this many new rows it pays to cut a block into cells, and to search only the nearest.
MANY_GUESTS, CELLS, PROBES = 400, 64, 16


def new_nodes(rows: Blocks, earlier: Layout, layout: Layout, width: float) -> Blocks:
    """Outboxes: a new node visits the old block that it falls in, and those that it lies near."""
    n_earlier = len(earlier.node_of_row)
    appended = rows[int(np.searchsorted(rows.starts, n_earlier)) :]
    nodes = layout.node_of_row[n_earlier:]
    fresh = appended.split(layout.first_row[nodes] == np.arange(n_earlier, rows.n_rows))
    numbers = appended.split(nodes).map(getitem, fresh)
    return appended.map(getitem, fresh).map(_send, numbers, earlier.centres, width)


def extend_neighbours(
    neighbours: Blocks,
    features: Blocks,
    arrivals: Blocks,
    earlier: Layout,
    layout: Layout,
    k: int,
    post: Post,
) -> Blocks:
    """The neighbours in `layout`, from the `neighbours` and `features` in `earlier`."""
    renumbered, own = layout.node_of_row[earlier.first_row], node_numbers(layout.sizes.tolist())
    visitors = post(arrivals, 3 * arrivals.n_rows * layout.centres.shape[1]).inbox()
    nodes, renumbering = features.split(renumbered), Blocks.of([renumbered])
    found = features.map(_search, nodes, neighbours, renumbering, visitors, own.starts)
    return own.map(_merge, post(found, layout.n_nodes * 5 * k).inbox(), k)


def _send(
    rows: np.ndarray, nodes: np.ndarray, centres: np.ndarray, width: float
) -> list[Parcel | None]:
    homes, away = closest(rows, centres), np.empty((len(rows), MOST_VISITS), np.int64)
    for home in np.unique(homes):
        away[homes == home] = visits(rows[homes == home], home, centres, width)
    return sent_to(np.column_stack([homes, away]), len(centres), rows, nodes)


def _search(
    rows: np.ndarray,
    nodes: np.ndarray,
    neighbours: Neighbours,
    renumbered: np.ndarray,
    visitors: list[Parcel],
    starts: np.ndarray,
) -> list[Parcel | None]:
    """Lists for an old block's rows and for its visitors, addressed to their new blocks."""
    index, distance = renumbered[neighbours["index"]], neighbours["distance"]
    lists, k = [(nodes, index, distance)], index.shape[1]
    if visitors:
        guests, guest_nodes = map(np.concatenate, zip(*visitors, strict=True))
        near, squares = _nearest(guests, rows, REVERSE_RANK)
        lengths = np.sqrt(squares)
        lists.append((guest_nodes, nodes[near[:, :k]], lengths[:, :k]))
        gained = np.nonzero(lengths < distance[near, -1])
        lists.append((nodes[near[gained]], guest_nodes[gained[0], None], lengths[gained][:, None]))
        near, squares = _nearest(guests, guests, k + 1)
        lists.append((guest_nodes, guest_nodes[near], np.sqrt(squares)))
    outboxes = [addressed(found[0], starts, *found) for found in lists]
    return [sum(filter(None, parcels), ()) or None for parcels in zip(*outboxes, strict=True)]


def _nearest(guests: np.ndarray, rows: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    if len(guests) < MANY_GUESTS:
        return nearest(guests, rows, k)
    return Cells(rows, CELLS).nearest(guests, k, PROBES)


def _merge(nodes: np.ndarray, inbox: list[Parcel], k: int) -> Neighbours:
    lists = [parcel[start : start + 3] for parcel in inbox for start in range(0, len(parcel), 3)]
    return merge_lists(nodes, lists, k)
