"""`dal.Study`: the durable history of a pool's rows, labels and rounds."""

from collections.abc import Sequence
from typing import Any, Self, Unpack

import pandas as pd

from dal.errors import DalError, look_up
from dal.formats.paths import PathLike
from dal.store import Folder
from dal.study import changes, rounds, selection, views
from dal.study.appending import Appended, append
from dal.study.batches import as_batch, issued
from dal.study.classes import declared_in, rename
from dal.study.creation import Recipe, check_vacant, create
from dal.study.imports import Imported, import_labels
from dal.study.predictions import predictions, write_predictions
from dal.study.tasks import TASKS
from dal.study.verifying import Verified, verify
from dal.study.workspace import Cluster, Workspace, connection


class Study:
    """A folder, on a disk or at an `s3://` URL, that holds a pool and its labels.

    Every call starts from the latest commit, whoever made it, and every change is all-or-nothing.
    """

    def __init__(self, path: PathLike) -> None:
        self.workspace = Workspace(Folder.at(path))
        self.task: str = self.workspace.snapshot().manifest["task"]

    def __repr__(self) -> str:
        return f"Study.open({self.path!r})"

    @property
    def path(self) -> str:
        return self.workspace.folder.path

    @classmethod
    def open(cls, path: PathLike) -> Self:
        return cls(path)

    @classmethod
    def create(
        cls,
        path: PathLike,
        pool: Any,
        *,
        id_column: str | None = None,
        features: Sequence[str] | None = None,
        text: str | None = None,
        encoder: str | None = None,
        keep: Sequence[str] | None = None,
        metadata: Any = None,
        label_column: str | None = None,
        task: str = "classify",
        classes: Any = None,
        invalid: str = "error",
        metric: str = "euclidean",
        scale: str = "auto",
        **cluster: Unpack[Cluster],
    ) -> Self:
        """Copy `pool` (a file's path, an array or a DataFrame) into a new study."""
        folder = Folder.at(path)
        check_vacant(folder)
        reading = {"id_column": id_column, "features": features, "text": text, "keep": keep or ()}
        reading |= {"metadata": metadata, "label_column": label_column, "invalid": invalid}
        kind = look_up("task", task, TASKS)
        declared = declared_in(classes, kind)
        with connection(cluster):
            create(folder, pool, Recipe(reading, encoder, metric, scale, declared, kind))
        return cls(path)

    def append(
        self,
        pool: Any,
        *,
        metadata: Any = None,
        invalid: str | None = None,
        **cluster: Unpack[Cluster],
    ) -> Appended:
        """Add the rows of `pool` that the study lacks, with their features made as at `create`."""
        return append(self.workspace, pool, metadata, invalid, cluster)

    def select(
        self,
        n: int,
        *,
        strategy: Any = "auto",
        random_state: int = 0,
        out: PathLike | None = None,
        format: str | None = None,
        dry_run: bool = False,
        audit: float = 0,
        candidates: Any = None,
        targets: Any = None,
        probabilities: Any = None,
        open_set: str | None = None,
        **cluster: Unpack[Cluster],
    ) -> pd.DataFrame:
        """The next `n` rows to label, best first. They stay pending unless `dry_run`.

        With `audit`, that share is drawn at random, and the batch is shuffled and shows no guess.
        `attrs["round"]` of the table is the round's number, or None if none was recorded.
        """
        steering = candidates, targets, probabilities
        request = selection.Request(
            n, strategy, random_state, open_set, audit, *steering, self.task
        )
        self.check_out(out, *steering, format=format)
        batch = selection.select(self.workspace, request, dry_run, cluster)
        with rounds.recorded_anyway(batch.attrs["round"]):
            return self.workspace.deliver(batch, out, format)

    def batch(
        self, round: int | None = None, *, out: PathLike | None = None, format: str | None = None
    ) -> pd.DataFrame:
        """An earlier batch as it was issued; by default the latest."""
        now, segments = self.workspace.latest()
        return self.workspace.deliver(issued(now.history, segments, round), out, format)

    def label(
        self,
        labels: Any,
        *,
        id_column: str = "id",
        label_column: str = "label",
        annotator: str | None = None,
        classes: Any = None,
        restore: bool = False,
        exact_ids: bool = False,
    ) -> Imported:
        """Record labels from a mapping by id, a DataFrame or a file: all of them or none.

        A label replaces the row's earlier one, unless it has an annotator: then it is a vote. A
        value that the row once had and lost is superseded: it is applied only with `restore`, so
        an old file undoes no correction. `classes` declares the classes anew.
        """
        columns = {"id_column": id_column, "label_column": label_column}
        return import_labels(
            self.workspace, labels, columns, annotator, classes, restore, exact_ids
        )

    def predict(
        self,
        *,
        model: str = "auto",
        open_set: str = "auto",
        false_alarm_rate: float = 0.01,
        out: PathLike | None = None,
        **cluster: Unpack[Cluster],
    ) -> pd.DataFrame:
        """For every row in pool order: its id, its label if it has one, and the prediction."""
        return predictions(self.workspace, (model, open_set, false_alarm_rate), out, cluster)

    def write_predictions(
        self,
        out: PathLike,
        *,
        model: str = "auto",
        open_set: str = "auto",
        false_alarm_rate: float = 0.01,
        **cluster: Unpack[Cluster],
    ) -> dict[str, int]:
        """As `predict`, without holding the table. Gives the counts of `rows` and `novel` ones."""
        return write_predictions(self.workspace, (model, open_set, false_alarm_rate), out, cluster)

    def suspects(
        self, n: int = 100, *, out: PathLike | None = None, **cluster: Unpack[Cluster]
    ) -> pd.DataFrame:
        """The labels that the rest of the data contradicts most, as a batch to label again."""
        now, segments = self.workspace.latest()
        self.check_out(out)
        with self.workspace.computing(segments, cluster):
            picks = self.workspace.pipeline(segments).suspects(now.history.labels, n)
        return self.workspace.deliver(as_batch(picks, segments, None, now.history.task), out)

    def release(self, ids: Any = None, *, round: int | None = None) -> list[Any]:
        """Free pending rows to be selected again: all, or those named, or those of one round."""
        return changes.release(self.workspace, ids, round)

    def withdraw(self, ids: Any) -> list[Any]:
        """Retract the labels, votes and skips of these rows. Their history keeps them."""
        return changes.withdraw(self.workspace, ids)

    def skip(self, ids: Any) -> list[Any]:
        """Record "cannot tell" for these rows. They are still predicted, but not asked again."""
        return changes.skip(self.workspace, ids)

    def exclude(self, ids: Any, *, undo: bool = False) -> list[Any]:
        """Take these rows out of selection, training and prediction, or bring them back."""
        return changes.exclude(self.workspace, ids, undo)

    def rename(self, old: Any, new: Any) -> list[Any]:
        """Rename a class or a list of classes. If `new` exists, they merge into it."""
        return rename(self.workspace, list(old) if isinstance(old, list | tuple) else [old], new)

    def status(self) -> dict[str, Any]:
        """Counts of rows, labels, rounds and classes, and what the audits say."""
        return views.status(self.workspace.snapshot())

    def verify(self, **cluster: Unpack[Cluster]) -> Verified:
        """Check every checksum, and list what is damaged."""
        return verify(self.workspace.folder, cluster)

    def export(
        self,
        *,
        out: PathLike | None = None,
        history: bool = False,
        disagreements: bool = False,
        left_out: bool = False,
    ) -> pd.DataFrame:
        """The current labels; or every answer ever given, the disputed rows or the invalid ones."""
        if history + disagreements + left_out > 1:
            raise DalError("give only one of --history, --disagreements and --left-out")
        now, segments = self.workspace.latest()
        view = (
            views.all_events if history else views.disagreements if disagreements else views.labels
        )
        return self.workspace.deliver(
            segments.left_out() if left_out else view(now.history, segments), out
        )

    def labels(self) -> pd.DataFrame:
        """The current labels, in pool order."""
        return self.export()

    def history(self) -> pd.DataFrame:
        """Every label ever given, skipped or withdrawn, oldest first."""
        return self.export(history=True)

    def feature_names(self) -> list[str] | None:
        """The columns of the pool that its features come from, if it was a table."""
        return self.workspace.latest()[1].column_names

    def has_ids(self) -> bool:
        """If the pool had none, a row's id is its position."""
        return self.workspace.latest()[1].reading["own_ids"]

    def check_out(self, out: PathLike | None, *inputs: Any, format: str | None = None) -> None:
        """Refuse a file that cannot be written, or whose replacement would lose something."""
        self.workspace.check_out(out, *inputs, format=format)
