"""The logs of a study, and what follows from them: current labels, pending rows, batches."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dal.errors import DalError
from dal.formats.classes import spelling, to_python
from dal.store import Folder
from dal.store.tables import Part, read_log


def _schema(**columns: pa.DataType) -> pa.Schema:
    """Every record says when it was made. Commit numbers order records across logs."""
    return pa.schema({**columns, "commit": pa.int64(), "time": pa.timestamp("us", tz="UTC")})


_TEXT, _WHOLE, _REAL = pa.string(), pa.int64(), pa.float64()
SCHEMAS = {
    "labels": _schema(
        position=_WHOLE,
        kind=_TEXT,
        value=_TEXT,
        round=_WHOLE,
        origin=_TEXT,
        annotator=_TEXT,
        annotation=_TEXT,
    ),
    "rounds": _schema(round=_WHOLE, strategy=_TEXT, seed=_TEXT, asked=_WHOLE),
    "picks": _schema(
        position=_WHOLE,
        round=_WHOLE,
        origin=_TEXT,
        gain=_REAL,
        predicted=_TEXT,
        confidence=_REAL,
        reason=_TEXT,
    ),
    "releases": _schema(position=_WHOLE),
}


def encode(values: Iterable[Any]) -> list[str | None]:
    """Labels as JSON text, which keeps 7, 7.0 and "7" apart."""
    return [None if pd.isna(value) else json.dumps(to_python(value)) for value in values]


def decode(texts: pd.Series) -> np.ndarray:
    """The labels that `encode` was given, as objects, with None for a missing one."""
    codes, distinct = pd.factorize(texts)
    return np.array([*map(json.loads, distinct), None], dtype=object)[codes]


@dataclass(frozen=True, eq=False)
class History:
    """The logs as of one manifest. Each is read when first needed."""

    folder: Folder
    parts: dict[str, list[Part]]

    def read(self, log: str) -> pd.DataFrame:
        return read_log(self.folder / log, self.parts.get(log, []), SCHEMAS[log]).to_pandas()

    @cached_property
    def events(self) -> pd.DataFrame:
        return self.read("labels")

    @cached_property
    def picks(self) -> pd.DataFrame:
        return self.read("picks")

    @property
    def n_rounds(self) -> int:
        return sum(part["rows"] for part in self.parts.get("rounds", []))

    @cached_property
    def labels(self) -> dict[int, Any]:
        """The label of each labelled row, by rising position. A row's last event decides."""
        last = _last_of_each_row(self.events)
        last = last[last["kind"] == "class"]
        return dict(zip(last.index.tolist(), decode(last["value"]), strict=True))

    @cached_property
    def last_picks(self) -> pd.DataFrame:
        """For each row that was ever selected, the record of the last time."""
        return _last_of_each_row(self.picks)

    @cached_property
    def pending(self) -> np.ndarray:
        """The rows that were neither labelled nor released since they were last selected."""
        endings = pd.concat([self.events[["position", "commit"]], self.read("releases")])
        ended = endings.groupby("position")["commit"].max()
        picked = self.last_picks["commit"]
        return picked.index[picked > ended.reindex(picked.index, fill_value=-1)].to_numpy()

    def first_seen(self) -> dict[Any, dict[str, Any]]:
        """For each current class, the round and the time of the first label that named it."""
        first, current = self.events.drop_duplicates("value"), set(self.labels.values())
        seen = zip(decode(first["value"]), first["round"].tolist(), first["time"], strict=True)
        return {
            name: {"round": round, "time": time.isoformat(timespec="seconds")}
            for name, round, time in seen
            if name in current
        }

    def ever_given(self, positions: np.ndarray) -> set[tuple[int, str]]:
        """Each label that these rows have or had, as its row and its text."""
        given = self.events[self.events["position"].isin(positions) & self.events["value"].notna()]
        return set(
            zip(given["position"].tolist(), map(spelling, decode(given["value"])), strict=True)
        )

    def check_round(self, round: int) -> None:
        if not self.n_rounds:
            raise DalError("no batch has been selected yet")
        if round not in range(1, self.n_rounds + 1):
            raise DalError(f"there is no round {round!r}; the latest is {self.n_rounds}")

    def picks_of(self, round: int | None) -> pd.DataFrame:
        """The batch of a round, by default the latest, best first."""
        round = self.n_rounds if round is None else round
        self.check_round(round)
        return self.picks[self.picks["round"] == round]

    def label_events(self, positions: np.ndarray, kind: str, values: list[Any]) -> dict[str, Any]:
        """Records for the log. An answer belongs to the round that last asked for it."""
        asked = self.last_picks.reindex(positions)
        return {
            "position": positions,
            "kind": [kind] * len(positions),
            "value": encode(values),
            "round": asked["round"].fillna(self.n_rounds).to_numpy(np.int64),
            "origin": asked["origin"].fillna("imported").tolist(),
        }


def _last_of_each_row(records: pd.DataFrame) -> pd.DataFrame:
    return records.drop_duplicates("position", keep="last").set_index("position").sort_index()
