"""Fetches for each block the rows that it wants from the others."""

import numpy as np

from dal.blocks.collection import Blocks, Inbox


def by_owner(rows: np.ndarray, starts: np.ndarray) -> list[np.ndarray]:
    """For each block, the places in `rows` of the rows that it holds."""
    owners = np.searchsorted(starts, rows, side="right") - 1
    order = np.argsort(owners.astype(np.min_scalar_type(len(starts))), kind="stable")
    return np.split(order, np.cumsum(np.bincount(owners, minlength=len(starts) - 1))[:-1])


class Routes:
    """Who sends which rows to whom: worked out once, and used for every array of that layout.

    Block i of `wanted` lists, in rising order, the rows of `source` that block i is to get.
    """

    def __init__(self, wanted: Blocks, source: Blocks) -> None:
        requests = wanted.map(_requests, source.starts)
        self._sends = source.each([None] * len(source)).map(_received, Inbox(requests)).persist()

    def fetch(self, values: Blocks) -> Inbox:
        """For each block, a list of pieces that together are its wanted rows of `values`."""
        return Inbox(values.map(_cut, self._sends))


def _requests(rows: np.ndarray, starts: np.ndarray) -> list[np.ndarray]:
    owned = zip(by_owner(rows, starts), starts, strict=False)
    return [(rows[places] - start).astype(np.int32) for places, start in owned]


def _received(_: None, requests: list[np.ndarray]) -> list[np.ndarray]:
    return requests


def _cut(values: np.ndarray, sends: list[np.ndarray]) -> list[np.ndarray]:
    return [values.take(rows, axis=0) for rows in sends]
