"""A prediction for every row: as one table, or written out a run of rows at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dal.blocks import even_spans
from dal.errors import DalError
from dal.formats.paths import PathLike
from dal.formats.workbooks import check_fits
from dal.formats.writing import ROWS_AT_ONCE, write_parts
from dal.study.outputs import remember_predictions
from dal.study.segments import Segments
from dal.study.snapshot import Snapshot
from dal.study.workspace import Cluster, Workspace

# The model, the open-set method and the rate of false alarms.
Options = tuple[str, str, float]


def predictions(
    work: Workspace, options: Options, out: PathLike | None, cluster: Cluster
) -> pd.DataFrame:
    with _predicting(work, options, out, cluster) as predictor:
        table = predictor.table(slice(0, predictor.now.n_rows))
    work.deliver(table, out)
    if out is not None:
        remember_predictions(out, predictor.now)
    return table


def write_predictions(
    work: Workspace, options: Options, out: PathLike, cluster: Cluster
) -> dict[str, int]:
    novel: dict[int, int] = {}

    def parts() -> Iterator[pd.DataFrame]:
        for span in even_spans(now.n_rows, ROWS_AT_ONCE):
            table = predictor.table(span)
            novel[span.start] = int(table["novel"].sum())
            yield table

    with _predicting(work, options, out, cluster) as predictor:
        now = predictor.now
        predictor.table(slice(0, 1))
        work.check_out(out)  # somebody may have saved labels there while the model was fitted
        write_parts(parts, out, now.menu)
    remember_predictions(out, now)
    return {"rows": now.n_rows, "novel": sum(novel.values())}


@dataclass(frozen=True)
class _Predictor:
    work: Workspace
    now: Snapshot
    segments: Segments
    options: Options

    def table(self, span: slice) -> pd.DataFrame:
        history, positions = self.now.history, np.arange(span.start, span.stop)
        table = self.work.pipeline(self.segments).predict(history.labels, *self.options, rows=span)
        if len(history.excluded):
            in_play = pd.Series(~np.isin(positions, history.excluded))
            guesses = table.drop(columns="novel").where(in_play, axis=0)
            table = table.assign(**guesses, novel=table["novel"] & in_play)
        table.insert(0, "id", self.segments.ids_of(positions))
        return self.segments.with_kept(table, positions)


@contextmanager
def _predicting(
    work: Workspace, options: Options, out: PathLike | None, cluster: Cluster
) -> Iterator[_Predictor]:
    from dal.pipeline import check_prediction

    now, segments = work.latest()
    check_prediction(*options, now.history.task.name)
    work.check_out(out)
    if str(out).lower().endswith(".xlsx"):
        check_fits(now.n_rows)
    if not now.history.labels:
        raise DalError("there are no labels to predict from; select a batch and label it")
    with work.computing(segments, cluster):
        yield _Predictor(work, now, segments, options)
