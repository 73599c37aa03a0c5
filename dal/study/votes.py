"""The one rule that turns the answers given for a row into its label.

An answer without an annotator, like a withdrawal, replaces all that came before. After it, each
annotator's latest answer is one vote, and the class with the most wins. A tie leaves no label.
Of numbers, the median wins. A skip counts only where nobody gave a label.
"""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

import numpy as np
import pandas as pd

_LABELS = ("class", "number")


@dataclass(frozen=True, eq=False)
class Tally:
    """Of records with `position, kind, value, annotator`, oldest first."""

    events: pd.DataFrame

    @cached_property
    def replaced(self) -> np.ndarray:
        """Whether each record came before its row's last unsigned answer or withdrawal."""
        events, order = self.events, np.arange(len(self.events))
        unsigned = events["kind"].isin(_LABELS) & events["annotator"].isna()
        starts = pd.Series(np.where(unsigned | (events["kind"] == "withdrawn"), order, -1))
        return order < starts.groupby(events["position"].to_numpy()).transform("max").to_numpy()

    @cached_property
    def votes(self) -> pd.DataFrame:
        given = self.events[~self.replaced & self.events["kind"].isin(_LABELS)]
        signed = given["annotator"].notna()
        given = given[signed | ~given["position"].isin(given.loc[signed, "position"])]
        return given.drop_duplicates(["position", "annotator"], keep="last")

    @cached_property
    def winners(self) -> pd.Series:
        """The value of each row that has a label, by rising position."""
        counts = self._counts
        best = counts[counts["size"] == counts.groupby("position")["size"].transform("max")]
        best = best.drop_duplicates("position", keep=False)
        return best.set_index("position")["value"]

    @property
    def classes(self) -> pd.Series:
        """Every class that has a standing vote."""
        return self.votes["value"].drop_duplicates()

    def blends(self, rows: Iterable[int]) -> list[tuple[int, str]]:
        """The labels that these rows have or had, and that may be nobody's own answer."""
        return []

    @cached_property
    def disputed(self) -> np.ndarray:
        """The rows whose votes differ, whether or not one class has the most."""
        positions = self._counts["position"]
        return positions[positions.duplicated()].unique()

    @cached_property
    def tied(self) -> np.ndarray:
        return np.setdiff1d(self.disputed, self.winners.index)

    @cached_property
    def skipped(self) -> np.ndarray:
        skips = self.events.loc[~self.replaced & (self.events["kind"] == "skip"), "position"]
        return np.setdiff1d(skips, self.votes["position"])

    @cached_property
    def _counts(self) -> pd.DataFrame:
        return self.votes.groupby(["position", "value"], as_index=False).size()


class Medians(Tally):
    """For numbers. One slip among three or more measurements does not move the label."""

    @cached_property
    def winners(self) -> pd.Series:
        values = self.votes.set_index("position")["value"]
        shared = values.index.duplicated(keep=False)
        medians = values[shared].astype(object).groupby("position").agg(_median).astype("str")
        return pd.concat([values[~shared], medians]).sort_index()

    @property
    def classes(self) -> pd.Series:
        return self.votes["value"][:0]

    def blends(self, rows: Iterable[int]) -> list[tuple[int, str]]:
        events = self.events[self.events["position"].isin(rows) & (self.events["kind"] != "skip")]
        columns = events[["position", "commit", "annotator", "value"]].to_numpy(
            object, na_value=None
        )
        votes: dict[int, dict[str, str]] = defaultdict(dict)
        medians = {}
        for row, commit, annotator, value in columns:
            if annotator is None:
                votes.pop(row, None)
            else:
                votes[row][annotator] = value
                medians[row, commit] = _median(votes[row].values())
        return [(row, median) for (row, _), median in medians.items()]

    @cached_property
    def disputed(self) -> np.ndarray:
        distinct = self.votes["value"].map(Decimal).groupby(self.votes["position"]).nunique()
        return distinct.index[distinct > 1].to_numpy(np.int64)


def _median(texts: Iterable[str]) -> str:
    """In decimals, so that 0.1 and 0.2 give 0.15."""
    ordered = sorted(texts, key=Decimal)
    low, high = ordered[(len(ordered) - 1) // 2], ordered[len(ordered) // 2]
    if Decimal(low) == Decimal(high):
        return low
    return json.dumps(float((Decimal(low) + Decimal(high)) / 2))
