"""Merges exact copies into nodes, and orders the nodes so that a block holds near neighbours."""

from dataclasses import dataclass
from functools import cached_property

import numba
import numpy as np
import pandas as pd

from dal.blocks import (
    Blocks,
    Parcel,
    addressed,
    block_rows,
    by_owner,
    even_sizes,
    evenly_spaced,
    persisted,
    spans,
)
from dal.graph.clusters import closest, even_centres, neighbourly_order
from dal.graph.shelf import Post

SMALLEST_BLOCK = 8192
# A middling pool is cut into this many blocks, so that it too keeps several cores busy.
FEWEST_BLOCKS = 8
LEAF_ROWS = 1024
SAMPLE_PER_BLOCK = 2048
SAMPLE_FLOATS = 24 << 20


@dataclass(frozen=True, eq=False)
class Layout:
    """A node is a distinct row. Nodes are numbered in partition order: by block, then by leaf."""

    node_of_row: np.ndarray
    first_row: np.ndarray  # for each node, the lowest position among its copies
    hashes: np.ndarray  # of each node's row
    sizes: np.ndarray  # nodes in each block
    centres: np.ndarray  # of each block

    @property
    def n_nodes(self) -> int:
        return len(self.first_row)

    @cached_property
    def counts(self) -> np.ndarray:
        """How many rows each node stands for."""
        return np.bincount(self.node_of_row, minlength=self.n_nodes).astype(np.int32)


def lay_out(rows: Blocks, n_columns: int) -> Layout:
    """The layout depends on the rows alone, not on how they are blocked."""
    hashes = rows.map(_hash_rows).gather()
    first_row, copy_of = _distinct(hashes)
    target = _block_nodes(len(first_row), n_columns)
    if len(first_row) <= target:
        cluster, centres = np.zeros(len(first_row), np.int32), np.zeros((1, n_columns), np.float32)
        order = np.arange(len(first_row))
    else:
        centres, leaf_centres = _hierarchy(rows, first_row, n_columns, target)
        leaf = rows.map(_assign, centres, leaf_centres).gather()[first_row]
        cluster = np.repeat(np.arange(len(centres)), list(map(len, leaf_centres)))[leaf]
        order = np.argsort(leaf, kind="stable")
    # Rows that k-means cannot tell apart must not make one huge block.
    sizes = np.bincount(cluster, minlength=len(centres))
    pieces = [even_sizes(size, 2 * target) if size else [] for size in sizes]
    return Layout(
        node_of_row=_inverse(order)[copy_of],
        first_row=first_row[order],
        hashes=hashes[first_row[order]],
        sizes=np.array([size for piece in pieces for size in piece]),
        centres=np.repeat(centres, [len(piece) for piece in pieces], axis=0),
    )


def grow(earlier: Layout, rows: Blocks) -> Layout:
    """Put each new node at the end of its nearest block. Once one is too large, lay out anew."""
    n_earlier, n_columns = len(earlier.node_of_row), earlier.centres.shape[1]
    appended = rows[int(np.searchsorted(rows.starts, n_earlier)) :].persist()
    hashes = np.concatenate([earlier.hashes, appended.map(_hash_rows).gather()])
    first, copy_of = _distinct(hashes)  # the earlier nodes keep their numbers
    fresh = first[earlier.n_nodes :] - earlier.n_nodes
    homes = appended.map(closest, earlier.centres).gather()[fresh]
    block = np.append(np.repeat(np.arange(len(earlier.sizes)), earlier.sizes), homes)
    sizes, order = np.bincount(block), np.argsort(block, kind="stable")
    if sizes.max() > 2 * _block_nodes(len(first), n_columns):
        return lay_out(rows, n_columns)
    return Layout(
        node_of_row=_inverse(order)[np.append(earlier.node_of_row, copy_of[earlier.n_nodes :])],
        first_row=np.append(earlier.first_row, n_earlier + fresh)[order],
        hashes=hashes[first[order]],
        sizes=sizes,
        centres=earlier.centres,
    )


def in_partition_order(rows: Blocks, layout: Layout, post: Post) -> Blocks:
    """The nodes' features."""
    nodes = np.full(rows.n_rows, -1, np.int32)
    nodes[layout.first_row] = np.arange(layout.n_nodes)
    own = node_numbers(layout.sizes.tolist())
    outboxes = rows.map(_send_home, rows.split(nodes), own.starts)
    return own.map(_arrange, post(outboxes, layout.n_nodes * layout.centres.shape[1]).inbox())


def node_numbers(sizes: list[int]) -> Blocks:
    return Blocks.load(_numbers, spans(sizes), sizes)


def _numbers(span: slice) -> np.ndarray:
    return np.arange(span.start, span.stop, dtype=np.int32)


def _block_nodes(n_nodes: int, n_columns: int) -> int:
    return min(block_rows(n_columns), max(SMALLEST_BLOCK, -(-n_nodes // FEWEST_BLOCKS)))


def _distinct(hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each distinct value first stands, rising; and for every value, which of those it is."""
    copy_of = pd.factorize(hashes)[0]
    is_first = np.diff(np.maximum.accumulate(copy_of), prepend=-1) > 0
    return np.flatnonzero(is_first).astype(np.int32), copy_of


def _inverse(order: np.ndarray) -> np.ndarray:
    places = np.empty(len(order), np.int32)
    places[order] = np.arange(len(order))
    return places


def _hierarchy(
    rows: Blocks, distinct: np.ndarray, n_columns: int, target: int
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The centres of the blocks, and those of each block's leaves."""
    n_blocks = -(-len(distinct) // target)
    wanted = max(32 * n_blocks, min(SAMPLE_PER_BLOCK * n_blocks, SAMPLE_FLOATS // n_columns))
    sample = rows.only(distinct[evenly_spaced(len(distinct), wanted)])
    top = sample.listed().map(_top_level, n_blocks)
    found, members = persisted(top.field(0), top.field(1))
    (centres,) = found.compute()
    per_leaf = max(8.0, LEAF_ROWS * sample.n_rows / len(distinct))
    blocks = Blocks.of(range(len(centres)), [1] * len(centres))
    return centres, blocks.map(_leaf_centres, members, per_leaf).compute()


def _top_level(pieces: list[np.ndarray], n_blocks: int) -> tuple[np.ndarray, list[np.ndarray]]:
    """The blocks' centres, and the rows of the sample that belong to each."""
    sample = np.concatenate(pieces)
    centres = even_centres(sample, n_blocks, steps=10)
    centres = centres[neighbourly_order(centres)]
    used = np.unique(member := closest(sample, centres))
    return centres[used], [sample[member == block] for block in used]


def _leaf_centres(block: int, members: list[np.ndarray], per_leaf: float) -> np.ndarray:
    return even_centres(members[block], int(np.ceil(len(members[block]) / per_leaf)), steps=4)


def _assign(rows: np.ndarray, centres: np.ndarray, leaf_centres: list[np.ndarray]) -> np.ndarray:
    """Each row's leaf, counted through all blocks. A short type is much quicker to sort."""
    firsts = np.cumsum([0, *map(len, leaf_centres)])
    leaf = np.empty(len(rows), np.min_scalar_type(firsts[-1]))
    blocks = by_owner(closest(rows, centres), np.arange(len(centres) + 1))
    for members, leaves, first in zip(blocks, leaf_centres, firsts, strict=False):
        leaf[members] = first + closest(rows[members], leaves)
    return leaf


def _send_home(rows: np.ndarray, nodes: np.ndarray, starts: np.ndarray) -> list[Parcel | None]:
    first = np.flatnonzero(nodes >= 0)
    return addressed(nodes[first], starts, nodes, rows, at=first)


def _arrange(nodes: np.ndarray, parcels: list[Parcel]) -> np.ndarray:
    arranged = np.empty((len(nodes), parcels[0][1].shape[1]), np.float32)
    for numbers, rows in parcels:
        arranged[numbers - nodes[0]] = rows
    return arranged


def _hash_rows(rows: np.ndarray) -> np.ndarray:
    return _hash_words(np.ascontiguousarray(rows).view(np.uint32))


@numba.njit(nogil=True, cache=True)
def _hash_words(words: np.ndarray) -> np.ndarray:
    """64 bits a row: among ten million rows, two collide in one pool of 370,000."""
    hashes = np.empty(len(words), np.uint64)
    for row in range(len(words)):
        total = np.uint64(0)
        for column in range(words.shape[1]):
            word = np.uint64(words[row, column]) | (np.uint64(column + 1) << np.uint64(32))
            for _ in range(2):
                word = (word ^ (word >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
            total += word ^ (word >> np.uint64(32))
        hashes[row] = total
    return hashes
