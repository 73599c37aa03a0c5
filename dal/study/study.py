"""`dal.Study`: the durable history of a pool's rows, labels and rounds."""

import os
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Self, TypedDict, Unpack

import numpy as np
import pandas as pd

from dal.blocks.cluster import check_workers_see, connected
from dal.errors import DalError, DalWarning, listed
from dal.formats import read_labels, write_table
from dal.store import Folder
from dal.study import rounds
from dal.study.history import decode
from dal.study.imports import Imported, labels_by_position, sort_out
from dal.study.outputs import check_out, remember_predictions
from dal.study.segments import Segments, check_vacant, create
from dal.study.snapshot import CACHE, Snapshot
from dal.study.steering import positions_of, probabilities_of

if TYPE_CHECKING:
    from dal.pipeline import Pipeline

Location = str | os.PathLike[str]


class Cluster(TypedDict, total=False):
    """Where to compute. With none of these: on the current Dask client, or else on threads."""

    scheduler: str | None
    scheduler_file: Location | None
    workers: int | None
    memory_limit: str | int | None


class Study:
    """A folder that holds a pool and its labels.

    Every call starts from the latest commit, whoever made it, and every change is all-or-nothing.
    """

    def __init__(self, path: Location) -> None:
        self._folder = Folder.at(path)
        self._segments: Segments | None = None
        self._pipeline: tuple[str, Pipeline] | None = None
        self._latest()

    def __repr__(self) -> str:
        return f"Study.open({self.path!r})"

    @property
    def path(self) -> str:
        return self._folder.path

    @classmethod
    def open(cls, path: Location) -> Self:
        return cls(path)

    @classmethod
    def create(
        cls,
        path: Location,
        pool: Any,
        *,
        id_column: str | None = None,
        features: Sequence[str] | None = None,
        text: str | None = None,
        encoder: str | None = None,
        metric: str = "euclidean",
        scale: str = "auto",
        **cluster: Unpack[Cluster],
    ) -> Self:
        """Copy `pool` (a file's path, an array or a DataFrame) into a new study."""
        folder = Folder.at(path)
        check_vacant(folder)
        with connected(**cluster):
            columns = {"id_column": id_column, "features": features, "text": text}
            create(folder, pool, columns, encoder, metric, scale)
        return cls(path)

    def select(
        self,
        n: int,
        *,
        strategy: Any = "auto",
        random_state: int = 0,
        out: Location | None = None,
        dry_run: bool = False,
        candidates: Any = None,
        targets: Any = None,
        probabilities: Any = None,
        open_set: str | None = None,
        **cluster: Unpack[Cluster],
    ) -> pd.DataFrame:
        """The next `n` rows to label, best first. They stay pending unless `dry_run`.

        `attrs["round"]` of the table is the round's number, or None if none was recorded.
        """
        from dal.pipeline import check_request

        check_request(n, strategy, random_state, open_set)
        now = self._latest()
        segments = self._rows(now)
        self.check_out(out, candidates, targets, probabilities)
        options = {
            "strategy": strategy,
            "random_state": random_state,
            "open_set": open_set,
            "candidates": positions_of(candidates, segments),
            "targets": positions_of(targets, segments),
            "probabilities": probabilities_of(probabilities, segments),
        }
        number, picks = None, None
        with self._computing(segments, cluster):
            while picks is None:
                history, pipeline = now.history, self._pipeline_of(now)
                picks = pipeline.select(history.labels, n, pending=history.pending, **options)
                if len(picks) and not dry_run:
                    number = rounds.record(now, picks, strategy, random_state, n)
                    if number is None:
                        now, picks = self._latest(), None
        batch = rounds.as_batch(picks, self._rows(now), number)
        with rounds.recorded_anyway(number):
            return self._deliver(batch, out)

    def batch(self, round: int | None = None, *, out: Location | None = None) -> pd.DataFrame:
        """An earlier batch as it was issued; by default the latest."""
        now = self._latest()
        picks = now.history.picks_of(round)
        picks = picks.assign(predicted=decode(picks["predicted"]))
        batch = rounds.as_batch(picks, self._rows(now), int(picks["round"].iloc[0]))
        return self._deliver(batch, out)

    def label(
        self,
        labels: Any,
        *,
        id_column: str = "id",
        label_column: str = "label",
        restore: bool = False,
    ) -> Imported:
        """Record labels from a mapping by id, a DataFrame or a file: all of them or none.

        A label replaces the row's earlier one. A value that the row once had and lost is
        superseded: it is applied only with `restore`, so an old file undoes no correction.
        """
        table = read_labels(labels, id_column=id_column, label_column=label_column)
        while True:
            now = self._latest()
            segments = self._rows(now)
            given = labels_by_position(table, segments)
            changes, imported = sort_out(given, now.history, segments, restore)
            if not changes:
                break
            positions = np.fromiter(changes, np.int64)
            events = now.history.label_events(positions, "class", list(changes.values()))
            names = sorted({*now.manifest["label_columns"], label_column})
            if now.commit("label", {"labels": events}, label_columns=names):
                break
        if imported.superseded:
            message = "labels that were since corrected or withdrawn are left out"
            _warn(f"{message} (--restore applies them), for the ids {listed(imported.superseded)}")
        return imported

    def predict(
        self,
        *,
        model: str = "auto",
        open_set: str = "auto",
        false_alarm_rate: float = 0.01,
        out: Location | None = None,
        **cluster: Unpack[Cluster],
    ) -> pd.DataFrame:
        """For every row in pool order: its id, its label if it has one, and the prediction."""
        from dal.pipeline import check_prediction

        check_prediction(model, open_set, false_alarm_rate)
        now = self._latest()
        segments = self._rows(now)
        self.check_out(out)
        if not now.history.labels:
            raise DalError("there are no labels to predict from; select a batch and label it")
        with self._computing(segments, cluster):
            table = self._pipeline_of(now).predict(
                now.history.labels, model, open_set, false_alarm_rate
            )
        table.insert(0, "id", segments.ids_of(np.arange(now.n_rows)))
        self._deliver(table, out)
        if out is not None:
            remember_predictions(out, now)
        return table

    def suspects(
        self, n: int = 100, *, out: Location | None = None, **cluster: Unpack[Cluster]
    ) -> pd.DataFrame:
        """The labels that the rest of the data contradicts most, as a batch to label again."""
        now = self._latest()
        segments = self._rows(now)
        self.check_out(out)
        with self._computing(segments, cluster):
            picks = self._pipeline_of(now).suspects(now.history.labels, n)
        return self._deliver(rounds.as_batch(picks, segments, None), out)

    def release(self, ids: Any = None, *, round: int | None = None) -> list[Any]:
        """Free pending rows to be selected again: all, or those named, or those of one round."""
        named = positions_of(ids, self._rows(self._latest()))
        while True:
            now = self._latest()
            freed = rounds.pending_of(now.history, round)
            freed = freed if named is None else np.intersect1d(freed, named)
            if not len(freed) or now.commit("release", {"releases": {"position": freed}}):
                return self._account(now, named, freed, "not pending")

    def withdraw(self, ids: Any) -> list[Any]:
        """Retract the labels of these rows. Their history keeps them."""
        named = positions_of(ids, self._rows(self._latest()))
        if named is None:
            raise DalError("name the rows whose labels are to be withdrawn")
        while True:
            now = self._latest()
            rows = np.intersect1d(named, np.fromiter(now.history.labels, np.int64))
            events = now.history.label_events(rows, "withdrawn", [None] * len(rows))
            if not len(rows) or now.commit("withdraw", {"labels": events}):
                return self._account(now, named, rows, "without a label")

    def status(self) -> dict[str, Any]:
        """Counts of rows, labels, pending rows and rounds, and the labels of each class."""
        now = self._latest()
        return {
            "rows": now.n_rows,
            "labelled": len(now.history.labels),
            "pending": len(now.history.pending),
            "rounds": now.history.n_rounds,
            "classes": dict(Counter(now.history.labels.values()).most_common()),
            "found": now.history.first_seen(),
            "task": now.manifest["task"],
            **now.manifest["pool"],
        }

    def labels(self) -> pd.DataFrame:
        """The current labels, in pool order."""
        now = self._latest()
        labels = now.history.labels
        ids = self._rows(now).ids_of(np.fromiter(labels, np.int64))
        return pd.DataFrame({"id": ids, "label": pd.Series(list(labels.values()), dtype=object)})

    def history(self) -> pd.DataFrame:
        """Every label ever given or withdrawn, oldest first."""
        now = self._latest()
        events = now.history.events
        ids = self._rows(now).ids_of(events["position"].to_numpy())
        labels = pd.Series(decode(events["value"]), dtype=object)
        rest = events.drop(columns=["position", "value"])
        return pd.concat([pd.DataFrame({"id": ids, "label": labels}), rest], axis=1)

    def feature_names(self) -> list[str] | None:
        """The columns of the pool that are its features, if it was a table."""
        return self._rows(self._latest()).column_names

    def check_out(self, out: Location | None, *inputs: Any) -> None:
        """Refuse a file that cannot be written, or whose replacement would lose something."""
        if out is not None:
            now = self._latest()
            check_out(out, inputs, now, self._rows(now).ids)

    def _latest(self) -> Snapshot:
        return Snapshot.latest(self._folder)

    def _rows(self, now: Snapshot) -> Segments:
        if self._segments is None or self._segments.key != Segments.key_of(now):
            self._segments = Segments(now)
        return self._segments

    def _pipeline_of(self, now: Snapshot) -> "Pipeline":
        from dal.pipeline import Pipeline, Scaling

        segments = self._rows(now)
        if self._pipeline is None or self._pipeline[0] != segments.key:
            scaling, cache = Scaling.from_arrays(segments.scaling()), self._folder / CACHE
            pipeline = Pipeline(segments.rows(), scaling, cache=cache, pool_key=segments.key)
            self._pipeline = segments.key, pipeline
        return self._pipeline[1]

    @contextmanager
    def _computing(self, segments: Segments, cluster: Cluster) -> Iterator[None]:
        with connected(**cluster):
            check_workers_see(segments.folders[-1].path, f"the study {self.path}")
            yield

    def _deliver(self, table: pd.DataFrame, out: Location | None) -> pd.DataFrame:
        if out is not None:
            self.check_out(out)  # somebody may have saved labels there in the meantime
            write_table(table, out)
        return table

    def _account(
        self, now: Snapshot, named: np.ndarray | None, changed: np.ndarray, state: str
    ) -> list[Any]:
        segments = self._rows(now)
        if named is not None and len(rest := np.setdiff1d(named, changed)):
            _warn(f"rows {state} are left as they are: {listed(segments.ids_of(rest).tolist())}")
        return segments.ids_of(changed).tolist()


def _warn(message: str) -> None:
    warnings.warn(message, DalWarning, stacklevel=3)
