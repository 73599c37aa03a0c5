"""Extends the neighbours of a pool's earlier rows to the rows that were appended since."""

from operator import getitem

import numpy as np

from dal.blocks import Blocks, Inbox, by_owner
from dal.graph.borders import border_width, visits
from dal.graph.clusters import closest
from dal.graph.distances import nearest
from dal.graph.layout import Layout
from dal.graph.lists import Found, Neighbours, closest_others, merge_lists, node_numbers

# An old row can gain a new row as a neighbour if it is among this many nearest to that row.
REVERSE_RANK = 64


def extend_neighbours(
    neighbours: Blocks, features: Blocks, earlier: Layout, rows: Blocks, layout: Layout, k: int
) -> Blocks:
    """The neighbours in `layout`, of all `rows`, from the `neighbours` and `features` in `earlier`.

    Each new node visits the old block that it falls in and those whose border it lies near.
    """
    renumbered = layout.node_of_row[earlier.first_row]
    width = border_width(features, earlier.centres, k, both_travel=False)
    fresh = np.zeros(rows.n_rows, bool)
    fresh[layout.first_row] = True
    fresh[: len(earlier.node_of_row)] = False
    appended = np.flatnonzero(rows.starts[1:] > len(earlier.node_of_row)).tolist()
    chosen = rows.split(fresh)[appended]
    fresh_nodes = rows.split(layout.node_of_row)[appended].map(getitem, chosen)
    visitors = rows[appended].map(getitem, chosen).map(_send, fresh_nodes, earlier.centres, width)
    own = node_numbers(layout.sizes.tolist())
    renumbering = Blocks.of([renumbered])
    found = features.map(
        _search, features.split(renumbered), neighbours, renumbering, Inbox(visitors), own.starts
    )
    return own.map(_merge, Inbox(found), k)


def _send(
    rows: np.ndarray, nodes: np.ndarray, centres: np.ndarray, width: float
) -> list[tuple[np.ndarray, np.ndarray]]:
    home = closest(rows, centres)
    guests = enumerate(visits(rows, home, centres, width))
    everyone = [np.union1d(np.flatnonzero(home == block), chosen) for block, chosen in guests]
    return [(rows[chosen], nodes[chosen]) for chosen in everyone]


def _search(
    rows: np.ndarray,
    nodes: np.ndarray,
    neighbours: Neighbours,
    renumbered: np.ndarray,
    visitors: list[tuple[np.ndarray, np.ndarray]],
    starts: np.ndarray,
) -> list[list[Found]]:
    """Lists for an old block's rows and for its visitors, addressed to their new blocks."""
    index, distance = renumbered[neighbours["index"]], neighbours["distance"].copy()
    guests, guest_nodes = map(np.concatenate, zip(*visitors, strict=True))
    lists, k = [(nodes, index, distance)], index.shape[1]
    if len(guests):
        near, squares = nearest(guests, np.concatenate([rows, guests]), REVERSE_RANK)
        everyone = np.concatenate([nodes, guest_nodes])
        lists.append((guest_nodes, everyone[near[:, : k + 1]], np.sqrt(squares[:, : k + 1])))
        radii = np.append(distance[:, -1], np.zeros(len(guests)))
        gainers = np.unique(near[np.sqrt(squares) < radii[near]])
        near, squares = nearest(rows[gainers], guests, k)
        candidates = np.hstack([index[gainers], guest_nodes[near]])
        lengths = np.hstack([distance[gainers], np.sqrt(squares)])
        index[gainers], distance[gainers] = closest_others(
            nodes[gainers], candidates, lengths, k
        ).values()
    addressed = [
        [(owners[part], found[part], lengths[part]) for part in by_owner(owners, starts)]
        for owners, found, lengths in lists
    ]
    return [list(parts) for parts in zip(*addressed, strict=True)]


def _merge(nodes: np.ndarray, inbox: list[list[Found]], k: int) -> Neighbours:
    return merge_lists(nodes, [found for lists in inbox for found in lists], k)
