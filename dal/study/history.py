"""The logs of a study, and what follows from them: current labels, pending rows, batches."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dal.errors import DalError
from dal.formats.classes import spelling, to_python
from dal.formats.labels import Answer
from dal.store import Folder
from dal.store.tables import Part, read_log
from dal.study.tasks import Task
from dal.study.votes import Tally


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
        std=_REAL,
        reason=_TEXT,
    ),
    "guesses": _schema(position=_WHOLE, round=_WHOLE, predicted=_TEXT),
    "releases": _schema(position=_WHOLE),
    "exclusions": _schema(position=_WHOLE, excluded=pa.bool_()),
    "renames": _schema(old=_TEXT, new=_TEXT),
    "timings": _schema(round=_WHOLE, stage=_TEXT, seconds=_REAL),
    "slots": _schema(slot=_TEXT, round=_WHOLE, outcome=_TEXT),
    "deliveries": _schema(slot=_TEXT, what=_TEXT),
    "intake": _schema(file=_TEXT, size=_WHOLE, modified_ns=_WHOLE),
}


def encode(values: Iterable[Any]) -> list[str | None]:
    """Labels as JSON text, which keeps 7, 7.0 and "7" apart."""
    return [None if pd.isna(value) else json.dumps(to_python(value)) for value in values]


def decode(texts: pd.Series, then: Callable[[Any], Any] = lambda label: label) -> np.ndarray:
    """The labels that `encode` was given, as objects, with None for a missing one."""
    codes, distinct = pd.factorize(texts)
    return np.array([*(then(json.loads(text)) for text in distinct), None], dtype=object)[codes]


@dataclass(frozen=True, eq=False)
class History:
    """The logs as of one manifest. Each is read when first needed."""

    folder: Folder
    parts: dict[str, list[Part]]
    task: Task

    def read(self, log: str) -> pd.DataFrame:
        return read_log(self.folder, self.parts.get(log, []), SCHEMAS[log]).to_pandas()

    @cached_property
    def events(self) -> pd.DataFrame:
        """`value` has the class's name of today, and `given` the one that was typed."""
        events = self.read("labels")
        return self._renamed(events.assign(given=events["value"]), "value")

    @cached_property
    def picks(self) -> pd.DataFrame:
        return self._renamed(self.read("picks"), "predicted")

    @cached_property
    def guesses(self) -> pd.DataFrame:
        return self._renamed(self.read("guesses"), "predicted")

    @cached_property
    def tally(self) -> Tally:
        return self.task.tally(self.events)

    @property
    def n_rounds(self) -> int:
        return sum(part["rows"] for part in self.parts.get("rounds", []))

    @cached_property
    def all_labels(self) -> dict[int, Any]:
        """The label of each labelled row, by rising position."""
        winners = self.tally.winners
        return dict(zip(winners.index.tolist(), decode(winners), strict=True))

    @cached_property
    def labels(self) -> dict[int, Any]:
        """Those of the rows that are not excluded."""
        excluded = set(self.excluded.tolist())
        return {row: label for row, label in self.all_labels.items() if row not in excluded}

    @cached_property
    def classes(self) -> list[Any]:
        return decode(self.tally.classes).tolist()

    @cached_property
    def answered(self) -> np.ndarray:
        """The rows that are labelled, tied or skipped."""
        return np.union1d(self.tally.votes["position"], self.tally.skipped)

    @cached_property
    def excluded(self) -> np.ndarray:
        last = _last_of_each_row(self._exclusions)
        return last.index[last["excluded"]].to_numpy()

    @cached_property
    def last_picks(self) -> pd.DataFrame:
        """For each row that was ever selected, the record of the last time."""
        return _last_of_each_row(self.picks)

    @cached_property
    def pending(self) -> np.ndarray:
        """The rows not answered, released or excluded since they were last selected."""
        logs = self.events, self.read("releases"), self._exclusions
        endings = pd.concat([log[["position", "commit"]] for log in logs])
        ended = endings.groupby("position")["commit"].max()
        picked = self.last_picks["commit"]
        return picked.index[picked > ended.reindex(picked.index, fill_value=-1)].to_numpy()

    def pending_of(self, round: int | None) -> np.ndarray:
        """The rows that are pending, or only those that are waiting since one round."""
        if round is None:
            return self.pending
        self.check_round(round)
        return self.pending[self.last_picks.loc[self.pending, "round"] == round]

    @cached_property
    def taken(self) -> np.ndarray:
        """The rows that no batch may ask for."""
        return np.unique(np.r_[self.answered, self.pending, self.excluded]).astype(np.int64)

    def former_names(self) -> dict[str, Any]:
        """For the text of each name that was given up, the name of today."""
        names: dict[str, Any] = {}
        for old, new in zip(*(decode(self._renames[c]) for c in ("old", "new")), strict=True):
            names = {text: new if name == old else name for text, name in names.items()}
            names[spelling(old)] = new
            names.pop(spelling(new), None)
        return names

    def first_seen(self) -> dict[Any, dict[str, Any]]:
        """For each current class, the round and the time of the first label that named it."""
        first = self.events[self.events["value"].isin(self.tally.classes)].drop_duplicates("value")
        current = set(self.labels.values())
        seen = zip(decode(first["value"]), first["round"].tolist(), first["time"], strict=True)
        return {
            name: {"round": round, "time": time.isoformat(timespec="seconds")}
            for name, round, time in seen
            if name in current
        }

    def past_labels(self, positions: Iterable[int]) -> dict[int, list[Any]]:
        """Each label that these rows have or had, also under a former name."""
        rows, past = list(positions), defaultdict(list)
        given = self.events[self.events["position"].isin(rows) & self.events["value"].notna()]
        for name in ("value", "given"):
            for row, label in zip(given["position"].tolist(), decode(given[name]), strict=True):
                past[row].append(label)
        for row, text in self.tally.blends(rows):
            past[row].append(json.loads(text))
        return past

    def check_round(self, round: int) -> None:
        if not self.n_rounds:
            raise DalError("no batch has been selected yet")
        if round not in range(1, self.n_rounds + 1):
            raise DalError(f"there is no round {round!r}; the latest is {self.n_rounds}")

    def picks_of(self, round: int | None) -> pd.DataFrame:
        """The batch of a round, by default the latest, in the order of issue."""
        round = self.n_rounds if round is None else round
        self.check_round(round)
        return self.picks[self.picks["round"] == round]

    def label_events(self, answers: list[Answer], empty: str = "skip") -> dict[str, Any]:
        """Records of answers by position. One belongs to the round that last asked for it."""
        positions, labels, annotators, annotations = ([a[i] for a in answers] for i in range(4))
        asked = self.last_picks.reindex(positions)
        return {
            "position": np.array(positions, np.int64),
            "kind": [empty if label is None else self.task.kind for label in labels],
            "value": encode(labels),
            "round": asked["round"].fillna(self.n_rounds).to_numpy(np.int64),
            "origin": asked["origin"].fillna("imported").tolist(),
            "annotator": annotators,
            "annotation": annotations,
        }

    @cached_property
    def _exclusions(self) -> pd.DataFrame:
        return self.read("exclusions")

    @cached_property
    def _renames(self) -> pd.DataFrame:
        return self.read("renames")

    def _renamed(self, records: pd.DataFrame, column: str) -> pd.DataFrame:
        values = records[column]
        for old, new, commit, _ in self._renames.itertuples(index=False):
            values = values.mask((values == old) & (records["commit"] < commit), new)
        return records.assign(**{column: values})


def _last_of_each_row(records: pd.DataFrame) -> pd.DataFrame:
    return records.drop_duplicates("position", keep="last").set_index("position").sort_index()
