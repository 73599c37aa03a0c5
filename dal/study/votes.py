"""The one rule that turns the answers given for a row into its label.

An answer without an annotator, like a withdrawal, replaces all that came before. After it, each
annotator's latest answer is one vote, and the class with the most wins. A tie leaves no label.
A skip counts only where nobody named a class.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd


@dataclass(frozen=True, eq=False)
class Tally:
    """Of records with `position, kind, value, annotator`, oldest first."""

    events: pd.DataFrame

    @cached_property
    def replaced(self) -> np.ndarray:
        """Whether each record came before its row's last unsigned answer or withdrawal."""
        events, order = self.events, np.arange(len(self.events))
        unsigned = (events["kind"] == "class") & events["annotator"].isna()
        starts = pd.Series(np.where(unsigned | (events["kind"] == "withdrawn"), order, -1))
        return order < starts.groupby(events["position"].to_numpy()).transform("max").to_numpy()

    @cached_property
    def votes(self) -> pd.DataFrame:
        given = self.events[~self.replaced & (self.events["kind"] == "class")]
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
