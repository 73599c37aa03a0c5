"""`dal.select` and `dal.predict`: one round, with no study."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import pandas as pd

from dal.blocks import current_client
from dal.blocks.cluster import connected
from dal.design import Strategy
from dal.errors import DalError, check_keywords
from dal.formats import Pool, harmonise, open_pool, read_labels
from dal.graph import fits_in_memory
from dal.openset import DEFAULT_RATE
from dal.pipeline.featurise import featurised, scale_for
from dal.pipeline.pipeline import Labels, Pipeline
from dal.pipeline.prepare import prepare
from dal.pipeline.steering import as_positions, check_prediction, check_request
from dal.store import Folder
from dal.store.scratch import scratch_folder

READING = ("id_column", "features", "text", "encoder", "metric", "scale")
CLUSTER = ("workers", "memory_limit", "scheduler", "scheduler_file")


def select(
    X: Any,
    n: int,
    labels: Mapping[int, Hashable] | pd.Series | None = None,
    *,
    task: str = "classify",
    strategy: str | Strategy = "auto",
    random_state: int = 0,
    pending: Iterable[int] = (),
    candidates: Iterable[int] | None = None,
    targets: Iterable[int] | None = None,
    probabilities: Any = None,
    open_set: str | None = None,
    **options: Any,
) -> np.ndarray:
    """The positions of the n rows of the pool X to label next, best first.

    `labels` maps positions to classes or, if the `task` is "regress", to numbers. `pending` rows
    are out for labelling. Only `candidates` may be picked, and the design aims to be accurate on
    `targets`. `probabilities`, with a column for each class, supplies the uncertainty from a model
    of your own. With `open_set`, exploration goes to the rows that this method flags as novel.

    `options` are `id_column`, `features`, `text`, `encoder`, `metric` and `scale`, as for a study,
    and `workers`, `memory_limit`, `scheduler` or `scheduler_file`.
    """
    chooser = check_request(n, strategy, random_state, open_set, task, probabilities)
    with open_pipeline(X, task, **_whole_pool(options)) as (pipeline, pool):
        batch = pipeline.select(
            _by_position(labels, pool, task),
            n,
            pending=pending,
            strategy=chooser,
            random_state=random_state,
            candidates=candidates,
            targets=targets,
            probabilities=probabilities,
            open_set=open_set,
        )
    return np.array(batch["position"], np.int64)


def predict(
    X: Any,
    labels: Mapping[int, Hashable] | pd.Series,
    *,
    task: str = "classify",
    model: str = "auto",
    open_set: str = "auto",
    false_alarm_rate: float = DEFAULT_RATE,
    **options: Any,
) -> pd.DataFrame:
    """`id, label, predicted, confidence, novel, novelty` for every row of the pool X, in order.

    About `false_alarm_rate` of the rows of known classes are marked novel. `labels` and `options`
    are as for `select`. Regression has `std` for `confidence`.
    """
    check_prediction(model, open_set, false_alarm_rate, task)
    with open_pipeline(X, task, **_whole_pool(options)) as (pipeline, pool):
        given = _by_position(labels, pool, task)
        table = pipeline.predict(given, model, open_set, false_alarm_rate)
    table.insert(0, "id", pool.all_ids.to_pandas())
    return table


@contextmanager
def open_pipeline(
    source: Any,
    task: str = "classify",
    *,
    encoder: str | None = None,
    metric: str = "euclidean",
    scale: str = "auto",
    workers: int | None = None,
    memory_limit: str | int | None = None,
    scheduler: str | None = None,
    scheduler_file: str | None = None,
    **reading: Any,
) -> Iterator[tuple[Pipeline, Pool]]:
    """A pipeline whose derived arrays last until the block ends. `reading` is for `open_pool`."""
    with ExitStack() as stack:
        stack.enter_context(connected(scheduler, scheduler_file, workers, memory_limit))
        given = stack.enter_context(open_pool(source, **reading))
        pool, _ = stack.enter_context(featurised(given, encoder, scale))
        on_cluster, cache = current_client() is not None, None
        with pool.at_source():
            rows, scaling = prepare(pool, metric, scale_for(given, pool, scale))
            if on_cluster and pool.local:
                rows = rows.persist()
        if on_cluster:
            rows = rows.persist()
        elif not fits_in_memory(rows, pool.n_columns):
            cache = Folder.at(stack.enter_context(scratch_folder()))
        yield Pipeline(rows, scaling, cache, task=task), pool


def _whole_pool(options: dict[str, Any]) -> dict[str, Any]:
    """Positions must stay those of X, and nothing but them comes back."""
    if unknown := sorted({"keep", "metadata", "label_column", "invalid"} & set(options)):
        raise TypeError(f"{unknown[0]!r} is an option of a study, and not of the functions")
    check_keywords(options, READING + CLUSTER)
    return options


def _by_position(labels: Any, pool: Pool, task: str) -> Labels:
    if labels is None:
        return {}
    if not isinstance(labels, Mapping | pd.Series):
        raise DalError("labels must map positions to labels, such as {17: 'cat', 40: 'dog'}")
    given = read_labels(labels, numeric=task == "regress")
    positions = as_positions(given["id"], pool.rows.n_rows, "the labels' keys")
    answers = given["label"].tolist()
    answers = harmonise(answers) if task == "classify" else answers
    return dict(zip(positions.tolist(), answers, strict=True))
