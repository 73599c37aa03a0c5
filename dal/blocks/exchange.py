"""Moves rows between blocks."""

from typing import Protocol

import numpy as np

from dal.blocks.collection import Blocks, persisted
from dal.blocks.inbox import Inbox
from dal.blocks.sizes import spans

Parcel = tuple[np.ndarray, ...]
# An outbox of this many floats takes about as long to send as a task takes to schedule.
BULKY_FLOATS = 500_000


def by_owner(rows: np.ndarray, starts: np.ndarray) -> list[np.ndarray]:
    """For each block, the places in `rows` of the rows that it holds."""
    order, runs = _in_owners_order(rows, starts)
    return [order[run] for run in runs]


def _in_owners_order(rows: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, list[slice]]:
    owners = np.searchsorted(starts, rows, side="right") - 1
    order = np.argsort(owners.astype(np.min_scalar_type(len(starts))), kind="stable")
    return order, spans(np.bincount(owners, minlength=len(starts) - 1).tolist())


class Mail(Protocol):
    """Sent outboxes. An outbox has for each receiver a parcel, a tuple of arrays, or None."""

    def inbox(self) -> Inbox | Blocks:
        """An argument of `Blocks.map`: each receiver's parcels, in the order of their senders."""

    def delivered(self, receivers: Blocks) -> Blocks:
        """Like `inbox`, but a task that reads it waits for no sender, and needs only its share."""

    def to(self, receiver: int) -> Blocks:
        """One receiver's parcel from every sender, in the senders' blocks."""

    def persist(self) -> "Mail":
        """For mail that is read in more than one task graph."""


class HeldMail:
    """Mail that is made when it is read, and stays in the workers' memory."""

    def __init__(self, outboxes: Blocks, floats: int) -> None:
        self._outboxes, self._floats = outboxes, floats

    def inbox(self) -> Inbox:
        return Inbox(self._outboxes, bulky=self._floats > BULKY_FLOATS * len(self._outboxes))

    def delivered(self, receivers: Blocks) -> Blocks:
        return receivers.each([None] * len(receivers)).map(_received, self.inbox()).persist()

    def to(self, receiver: int) -> Blocks:
        return self._outboxes.field(receiver)

    def persist(self) -> "HeldMail":
        return HeldMail(self._outboxes.persist(), self._floats)


def addressed(
    owners: np.ndarray, starts: np.ndarray, *arrays: np.ndarray, at: np.ndarray | None = None
) -> list[Parcel | None]:
    """An outbox: entry i of `arrays`, or entry `at[i]`, goes to the block with row `owners[i]`."""
    order, runs = _in_owners_order(owners, starts)
    # One large array gets huge pages, and so is much quicker to make than one for each parcel.
    ordered = [array.take(order if at is None else at[order], axis=0) for array in arrays]
    return [tuple(a[run] for a in ordered) if run.stop > run.start else None for run in runs]


class Routes:
    """Who sends which rows to whom: worked out once, and used for every array of that layout.

    Block i of `wanted` lists, in rising order, the rows of `source` that block i is to get.
    """

    def __init__(self, wanted: Blocks, source: Blocks) -> None:
        requests = wanted.map(_requests, source.starts)
        sends = source.each([None] * len(source)).map(_sends, Inbox(requests))
        self._rows, self._ends = persisted(sends.field(0), sends.field(1))

    def fetch(self, values: Blocks) -> Inbox:
        """For each block, a list of pieces that together are its wanted rows of `values`."""
        # A shard sends two fifths of its rows or more, often of eight columns.
        bulky = 3 * values.n_rows > BULKY_FLOATS * len(values)
        return Inbox(values.picked(self._rows).map(np.split, self._ends), bulky)


def _received(_: None, parcels: list[Parcel]) -> list[Parcel]:
    return parcels


def _requests(rows: np.ndarray, starts: np.ndarray) -> list[np.ndarray]:
    owned = zip(by_owner(rows, starts), starts, strict=False)
    return [(rows[places] - start).astype(np.int32) for places, start in owned]


def _sends(_: None, requests: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    return np.concatenate(requests), np.cumsum([len(rows) for rows in requests[:-1]], dtype=int)
