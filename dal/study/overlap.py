"""Tells which of the arriving rows a study already has, and refuses those that have changed."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from dal.blocks import Blocks, block_rows, even_spans, spans
from dal.errors import DalError, listed
from dal.formats import Pool
from dal.formats.invalid import only_rows
from dal.formats.metadata import shown_names
from dal.study.segments import Segments

# Stored rows have about unit length. This lets float32 values pass through a CSV file.
TOLERANCE = 1e-5
# A file without ids is an earlier one if, of its first rows, so many distinct ones agree.
HEAD_ROWS, TELLING_ROWS = 64, 8


def rows_at(pool: Pool, places: np.ndarray) -> Pool:
    """Some rows of a pool, in its own order."""
    wanted = np.zeros(pool.rows.n_rows, bool)
    wanted[places] = True
    return only_rows(pool, wanted)


@dataclass(frozen=True)
class Overlap:
    """A *place* is a row of the arriving pool, and a *position* a row of the study."""

    pool: Pool
    name: object
    segments: Segments
    as_stored: Callable[[Pool], Blocks]

    def positions(self) -> np.ndarray:
        """For each place its position, or -1 if the row is new."""
        return self._by_id() if self.segments.reading["own_ids"] else self._by_content()

    def _by_id(self) -> np.ndarray:
        assert self.pool.ids is not None and self.segments.ids is not None
        # Hashing the few new ids and scanning the many old ones is quicker than the reverse.
        known = self.segments.ids.cast(self.pool.ids.type)
        places = pc.index_in(known, self.pool.ids).fill_null(-1).to_numpy()
        found = np.flatnonzero(places >= 0)
        if len(changed := found[self._differ(places[found], found)]):
            raise DalError(
                f"{self.name} changes rows that the study already has, under the ids "
                f"{listed(self.segments.list_ids(changed))}; give a changed row a new id"
            )
        positions = np.full(self.pool.rows.n_rows, -1)
        positions[places[found]] = found
        return positions

    def _by_content(self) -> np.ndarray:
        """The file may begin with whole segments, in their order. A second pass finds the same."""
        positions, place = np.full(self.pool.rows.n_rows, -1), 0
        for span in spans(self.segments.sizes):
            steps = np.arange(min(span.stop - span.start, len(positions) - place))
            if len(steps) and self._repeats(place + steps, span.start + steps):
                positions[place + steps] = span.start + steps
                place += len(steps)
        return positions

    def _repeats(self, places: np.ndarray, positions: np.ndarray) -> bool:
        head = positions[:HEAD_ROWS]
        agreeing = head[~self._differ(places[:HEAD_ROWS], head)]
        if 2 * len(agreeing) <= len(head):
            return False
        changed = positions[self._differ(places, positions)]
        distinct = np.unique(self.segments.rows().take(agreeing), axis=0)
        if len(changed) and len(distinct) >= TELLING_ROWS:
            raise DalError(
                f"{self.name} begins like rows that the study already has, but changes those with "
                f"the ids {listed(self.segments.list_ids(changed))}; append only the new rows"
            )
        return not len(changed)

    def _differ(self, places: np.ndarray, positions: np.ndarray) -> np.ndarray:
        if not len(places):
            return np.empty(0, bool)
        if self.pool.kind == "text":
            return self._texts_differ(places, positions)
        stored, differ = self.segments.rows(), np.empty(len(places), bool)
        for span in even_spans(len(places), block_rows(self.segments.n_columns)):
            order = span.start + np.argsort(places[span])
            given = self.as_stored(rows_at(self.pool, places[order])).gather()
            close = np.isclose(given, stored.take(positions[order]), TOLERANCE, TOLERANCE)
            differ[order] = ~close.all(axis=1)
        return differ

    def _texts_differ(self, places: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """The text is the first kept column. Its features would miss a change of a rare word."""
        names = list(self.pool.kept)
        stored = self.segments.with_kept(pd.DataFrame(), positions)[shown_names(names)[0]]
        given = self.pool.kept[names[0]].take(places).to_pandas()
        return (given.astype("str").fillna("") != stored.astype("str").fillna("")).to_numpy()
