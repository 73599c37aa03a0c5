"""Turns a strategy's nodes into a batch of rows."""

import warnings

import numpy as np
import pandas as pd

from dal.design import Picks, Round, Strategy
from dal.errors import DalError, DalWarning


def draw_batch(strategy: Strategy, round: Round, free: np.ndarray, n: int) -> pd.DataFrame:
    """`position, gain, reason` of n of the `free` rows. Copies come after every distinct row."""
    node_of_row = round.space.layout.node_of_row
    picks = _checked_picks(strategy, round, min(n, int(round.eligible.sum())))
    wanted = np.bincount(picks.nodes, minlength=len(round.eligible)) > 0
    rows = np.flatnonzero(free & wanted[node_of_row])
    nodes, first = np.unique(node_of_row[rows], return_index=True)
    positions = rows[first][np.searchsorted(nodes, picks.nodes)]
    batch = pd.DataFrame({"position": positions, "gain": picks.gains, "reason": picks.reasons})
    if len(batch) < n:
        spare = np.setdiff1d(np.flatnonzero(free), positions)
        turn = pd.Series(spare).groupby(node_of_row[spare]).cumcount()
        copies = spare[np.argsort(turn.to_numpy(), kind="stable")[: n - len(batch)]]
        filler = pd.DataFrame({"position": copies, "gain": 0.0, "reason": "copy of another row"})
        batch = pd.concat([batch, filler], ignore_index=True)
    if len(batch) < n:
        message = (
            f"the batch has {len(batch):,} of the {n:,} rows asked for, because no other "
            "row may be picked: the rest are labelled, pending or ruled out"
        )
        warnings.warn(message, DalWarning, stacklevel=2)
    return batch


def _checked_picks(strategy: Strategy, round: Round, n: int) -> Picks:
    if n == 0:
        return Picks(np.zeros(0, np.int64), np.zeros(0), "")
    picks = strategy.select(round, n)
    nodes = np.asarray(picks.nodes)
    known = nodes.dtype.kind in "iu" and ((nodes >= 0) & (nodes < len(round.eligible))).all()
    if not (known and len(nodes) == len(np.unique(nodes)) == n and round.eligible[nodes].all()):
        raise DalError(f"{type(strategy).__name__} did not pick {n:,} distinct eligible nodes")
    return Picks(nodes, np.asarray(picks.gains, np.float64), picks.reasons)
