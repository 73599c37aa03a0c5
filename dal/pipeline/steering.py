"""Checks what a user asks of a round, and turns it from rows into nodes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from dal.design import STRATEGIES, ExpectedRisk, Margin, Strategy
from dal.errors import DalError, listed
from dal.limits import check_limit
from dal.openset import check_rate
from dal.pipeline.fit import Fit
from dal.pipeline.tasks import offered


def check_size(n: int) -> None:
    if isinstance(n, bool) or not isinstance(n, Integral) or n < 1:
        raise DalError(f"the batch size must be a whole number of at least 1, not {n!r}")
    check_limit("rows in a batch", n)


def check_prediction(
    model: str, open_set: str | None, false_alarm_rate: float, task: str = "classify"
) -> None:
    offered(task, "model", model)
    if open_set is not None:
        offered(task, "open-set method", open_set)
    check_rate(false_alarm_rate)


def check_request(
    n: int,
    strategy: str | Strategy,
    random_state: int,
    open_set: str | None = None,
    task: str = "classify",
    probabilities: Any = None,
) -> Strategy:
    """Refuse a bad request before any work is done for it. `probabilities` are not read."""
    check_size(n)
    if task == "regress" and probabilities is not None:
        raise DalError("--probabilities are of classes, so they have no meaning for regression")
    if task == "regress" and isinstance(strategy, ExpectedRisk | Margin):
        raise DalError(f"{type(strategy).__name__} needs classes, so it cannot serve regression")
    if open_set is not None:
        offered(task, "open-set method", open_set)
        if strategy in [name for name in STRATEGIES if name != "auto"]:
            raise DalError(f"--open-set steers the exploration of auto; {strategy} has none")
    if not isinstance(random_state, Integral) or random_state < 0:
        raise DalError(f"the seed must be a whole number of at least 0, not {random_state!r}")
    if isinstance(strategy, str):
        return offered(task, "strategy", strategy)()
    if isinstance(strategy, type) or not isinstance(strategy, Strategy):
        raise DalError(
            f"a strategy is a name, or an object with select(round, n); not {strategy!r}"
        )
    return strategy


def as_positions(given: Any, n_rows: int, what: str) -> np.ndarray:
    """Positions, from positions or from a mask over the pool."""
    if not isinstance(given, Iterable):
        raise DalError(f"{what} must be a list of positions in the pool, not {given!r}")
    positions = np.asarray(given if isinstance(given, np.ndarray) else list(given))
    if positions.dtype == bool and positions.shape == (n_rows,):
        return np.flatnonzero(positions)
    if positions.ndim != 1 or (len(positions) and positions.dtype.kind not in "iu"):
        raise DalError(f"{what} must be positions in the pool, not {listed(list(given), 3)}")
    if len(outside := positions[(positions < 0) | (positions >= n_rows)]):
        raise DalError(f"{what} name rows outside 0 to {n_rows - 1}: {listed(outside)}")
    return positions.astype(np.int64)


def rows_named(given: Any, n_rows: int, what: str) -> np.ndarray:
    """A mask of the rows given, or of all rows if that is None."""
    if given is None:
        return np.ones(n_rows, bool)
    positions = as_positions(given, n_rows, what)
    if not len(positions):
        raise DalError(f"the {what} name no rows")
    return np.bincount(positions, minlength=n_rows) > 0


def checked_probabilities(
    given: Any, n_rows: int, name_rows: Callable[[np.ndarray], str] = lambda r: f"rows {listed(r)}"
) -> pd.DataFrame:
    """A user's own probabilities as float32, by position. An array has a row for each row."""
    if np.ndim(given) != 2 or np.shape(given)[1] < 2:
        raise DalError("the probabilities need a column for each of at least two classes")
    table = pd.DataFrame(given)
    if not isinstance(given, pd.DataFrame) and len(table) != n_rows:
        raise DalError(f"the probabilities have {len(table):,} rows, but the pool has {n_rows:,}")
    positions = as_positions(table.index.to_numpy(), n_rows, "the probabilities")
    if len(twice := positions[table.index.duplicated()]):
        raise DalError(f"the probabilities are given twice for {name_rows(twice)}")
    values = table.apply(pd.to_numeric, errors="coerce").to_numpy(np.float32, na_value=np.nan)
    in_range = (values >= 0) & (values <= 1.001)
    if len(bad := positions[~(in_range.all(axis=1) & values.any(axis=1))]):
        columns = listed(table.columns[~in_range.all(axis=0)].tolist())
        where = name_rows(bad) + (columns and f", in the columns {columns}")
        raise DalError(f"probabilities must be numbers from 0 to 1, not all 0; see {where}")
    return pd.DataFrame(values, positions)


def margins(probabilities: Any, n_rows: int) -> pd.Series:
    """By position, the lead of the best class over the next in a user's own probabilities."""
    table = checked_probabilities(probabilities, n_rows)
    values = table.to_numpy()
    second, first = np.partition(values, -2, axis=1)[:, -2:].T
    return pd.Series((first - second) / values.sum(axis=1), table.index)


@dataclass(frozen=True, eq=False)
class UsersBeliefs:
    """Uncertainty from the user's own model, and from ours for the rows that theirs leaves out."""

    fit: Fit
    margins: pd.Series

    @cached_property
    def uncertainty(self) -> np.ndarray:
        layout = self.fit.space.layout
        uncertainty = np.full(layout.n_nodes, np.nan, np.float32)
        np.fmax.at(uncertainty, layout.node_of_row[self.margins.index], 1 - self.margins.to_numpy())
        missing = np.isnan(uncertainty)
        return (
            np.where(missing, self.fit.uncertainty, uncertainty) if missing.any() else uncertainty
        )

    @property
    def distance(self) -> np.ndarray:
        return self.fit.distance
