"""Merges the free nodes into a few well-connected groups, and sums L + diag(leak) over them."""

from dataclasses import replace

import numba
import numpy as np
from scipy import sparse
from scipy.linalg import inv
from scipy.sparse.csgraph import connected_components

from dal.blocks import Blocks, persisted
from dal.graph.weights import Graph

# Up to this many nodes, each is a group of its own, and the coarse system is the exact one.
MOST_GROUPS = 2048


def coarsen(graph: Graph, free: Blocks, leak: Blocks, least_size: int = 1) -> tuple[Blocks, Blocks]:
    """Each node's group, and (Z′AZ)⁻¹. Held nodes are in the last group, whose entries are zero.

    For a short solve, a `least_size` for groups saves a middling pool up to half of them.
    """
    sizes = np.array(free.sizes)
    wanted = np.clip(sizes.sum() // least_size, MOST_GROUPS // 2, MOST_GROUPS)
    quotas = np.clip(wanted * sizes // sizes.sum(), 1, sizes)
    n_groups, firsts = int(quotas.sum()), free.each(np.cumsum(quotas) - quotas)
    groups = graph.matrix.map(_group, free, firsts, free.each(quotas), n_groups)
    args = graph.fetch(groups), leak, firsts, free.each(quotas), n_groups
    rows = graph.matrix.map(_coarse_rows, groups, *args)
    groups, inverse = persisted(groups, rows.listed().map(_inverse))
    return groups, replace(inverse, sizes=[n_groups + 1])


def _inverse(rows: list[np.ndarray]) -> np.ndarray:
    system = np.concatenate(rows)
    diagonal = system.diagonal()
    scale = np.where(diagonal > 0, diagonal, np.inf) ** -0.5
    # Groups that hang on by a thread make the system singular to rounding, and empty ones truly so.
    scaled = (system + system.T) * (scale / 2) * scale[:, None]
    np.fill_diagonal(scaled, 1 + 1e-10)
    return np.pad(inv(scaled, assume_a="pos") * scale * scale[:, None], (0, 1))


def _group(
    matrix: sparse.csr_array, free: np.ndarray, first: int, quota: int, n_groups: int
) -> np.ndarray:
    """Groups join the neighbour that they are most tied to for its size, until few are left."""
    nodes, group = np.flatnonzero(free), np.full(matrix.shape[1], -1, np.int32)
    group[nodes], volume = np.arange(len(nodes)), matrix.sum(axis=1)[nodes].astype(np.float64)
    while len(volume) > quota:
        partner = _partners(matrix.indptr, matrix.indices, matrix.data, nodes, group, volume)
        movers = np.flatnonzero(partner >= 0)
        if len(movers) < quota:  # the others have no neighbour to join
            break
        excess = len(movers) - 3 * quota // 4
        movers = movers[np.argsort(volume[movers], kind="stable")[:excess]]
        links = np.ones(len(movers), bool), (movers, partner[movers])
        merged = connected_components(sparse.coo_array(links, (len(volume),) * 2), False)[1]
        group[nodes], volume = merged[group[nodes]], np.bincount(merged, volume)
    # The smallest share one group: a node in none would pin the coarse solution to zero.
    rank = np.argsort(np.argsort(-volume, kind="stable")).clip(max=quota - 1)
    numbers = np.full(len(free), n_groups, np.int32)
    numbers[nodes] = first + rank[group[nodes]]
    return numbers


@numba.njit(nogil=True, cache=True)
def _partners(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    nodes: np.ndarray,
    group: np.ndarray,
    volume: np.ndarray,
) -> np.ndarray:
    """For each group, the other with the most weight to it over its volume; -1 for none."""
    head, following = np.full(len(volume), -1), np.full(len(indptr), -1)
    for node in nodes:
        following[node], head[group[node]] = head[group[node]], node
    partner, ties, touched = np.full(len(volume), -1), np.zeros(len(volume)), np.empty_like(indices)
    for own in range(len(volume)):
        node, count, best = head[own], 0, 0.0
        while node >= 0:
            for edge in range(indptr[node], indptr[node + 1]):
                other = group[indices[edge]]
                if other >= 0 and other != own:
                    touched[count], count = other, count + (ties[other] == 0)
                    ties[other] += data[edge]
            node = following[node]
        for other in touched[:count]:
            if ties[other] > best * volume[other]:
                best, partner[own] = ties[other] / volume[other], other
            ties[other] = 0
    return partner


def _coarse_rows(
    matrix: sparse.csr_array,
    groups: np.ndarray,
    outside: list[np.ndarray],
    leak: np.ndarray,
    first: int,
    quota: int,
    n_groups: int,
) -> np.ndarray:
    own = np.minimum(groups - first, quota).astype(np.int64)
    cells = np.repeat(own * (n_groups + 1), np.diff(matrix.indptr))
    cells += np.concatenate([groups, *outside])[matrix.indices]
    sums = np.bincount(cells, matrix.data, (quota + 1) * (n_groups + 1)).astype(np.float64)
    rows, diagonal = (
        -sums.reshape(quota + 1, -1)[:quota],
        (range(quota), range(first, first + quota)),
    )
    rows[diagonal] = 0
    rows[diagonal] = np.bincount(own, leak, quota + 1)[:quota] - rows.sum(axis=1)
    return rows[:, :-1]
