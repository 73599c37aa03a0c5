"""The rounds of one pool: labels go in, and a batch or predictions come out."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from dal.blocks import Blocks, one_blas_thread
from dal.design import Round, Strategy
from dal.errors import DamagedError, look_up
from dal.graph import Scaling, Space
from dal.openset import DEFAULT_RATE
from dal.pipeline.batch import draw_batch
from dal.pipeline.cache import Cache
from dal.pipeline.fit import Fit
from dal.pipeline.steering import (
    UsersBeliefs,
    as_positions,
    check_prediction,
    check_request,
    check_size,
    margins,
    rows_named,
)
from dal.pipeline.tasks import TASKS
from dal.pipeline.value_fit import ValueFit
from dal.store import Folder

Labels = Mapping[int, Hashable]
T = TypeVar("T")


class Pipeline:
    """Rows are named by position. Derived arrays go to the `cache` folder, or stay in memory.

    `earlier` has the `pool_key` and the number of rows that the pool had before each append.
    Under the `task` "regress", labels are finite numbers, and `std` stands for `confidence`.
    """

    def __init__(
        self,
        rows: Blocks,
        scaling: Scaling,
        cache: Folder | None = None,
        pool_key: str = "",
        earlier: Mapping[str, int] | None = None,
        task: str = "classify",
    ) -> None:
        self.task, self._fit_to = task, look_up("task", task, TASKS).fit
        self.rows, self.scaling, self._earlier = rows, scaling, earlier or {}
        self._cache = Cache(cache, pool_key) if cache else None
        self._space: Space | None = None
        self._latest: tuple[Labels, Fit] | None = None

    @property
    def space(self) -> Space:
        if self._space is None:
            self._space = Space(self.rows, self.scaling, self._cache, earlier=self._earlier_space())
        return self._space

    def select(
        self,
        labels: Labels,
        n: int,
        *,
        pending: Iterable[int] = (),
        strategy: str | Strategy = "auto",
        random_state: int = 0,
        candidates: Iterable[int] | None = None,
        targets: Iterable[int] | None = None,
        probabilities: Any = None,
        open_set: str | None = None,
    ) -> pd.DataFrame:
        """`position, gain, predicted, confidence, reason`, best first."""
        chooser = check_request(n, strategy, random_state, open_set, self.task, probabilities)
        n_rows = self.rows.n_rows
        waiting = as_positions(pending, n_rows, "pending rows")
        free = rows_named(candidates, n_rows, "candidates")
        free[waiting] = free[list(labels)] = False
        aimed_at = rows_named(targets, n_rows, "targets")
        leads = None if probabilities is None else margins(probabilities, n_rows)

        def select_with(fit: Fit) -> pd.DataFrame:
            layout = fit.space.layout
            nodes, n_nodes = layout.node_of_row, layout.n_nodes
            eligible = np.bincount(nodes[free], minlength=n_nodes) > 0
            eligible[fit.labelled.nodes] = eligible[nodes[waiting]] = False
            round = Round(
                space=fit.space,
                labelled=fit.labelled,
                pending=np.unique(nodes[waiting]),
                eligible=eligible,
                targets=np.bincount(nodes[aimed_at], minlength=n_nodes),
                beliefs=fit if leads is None else UsersBeliefs(fit, leads),
                random_state=int(random_state),
                flagged=fit.novel(open_set, DEFAULT_RATE)[0] if open_set else None,
                findings=(lambda: fit.findings) if isinstance(fit, ValueFit) else None,
            )
            batch = draw_batch(chooser, round, free, int(n))
            batch = batch.join(fit.table(batch["position"].to_numpy()))
            return batch[["position", "gain", "predicted", fit.certainty, "reason"]]

        return self.with_fit(select_with, labels, "auto")

    def predict(
        self,
        labels: Labels,
        model: str = "auto",
        open_set: str | None = "auto",
        false_alarm_rate: float = DEFAULT_RATE,
        rows: slice = slice(None),
    ) -> pd.DataFrame:
        """`label, predicted, confidence` in pool order; with an `open_set`, `novel, novelty`."""
        check_prediction(model, open_set, false_alarm_rate, self.task)

        def predict_with(fit: Fit) -> pd.DataFrame:
            table, nodes = fit.table(rows), fit.space.layout.node_of_row[rows]
            if open_set is None:
                return table
            novel, score = fit.novel(open_set, false_alarm_rate)
            return table.assign(novel=novel[nodes] & table["label"].isna(), novelty=score[nodes])

        return self.with_fit(predict_with, labels, model)

    def suspects(self, labels: Labels, n: int) -> pd.DataFrame:
        """Like `select`, but of the n labelled rows that the rest contradict most."""
        check_size(n)
        return self.with_fit(lambda fit: fit.suspects(n), labels, "auto")

    def warm(self) -> None:
        """Build now what every round needs, so that copies of this pipeline share it."""
        with one_blas_thread():
            space = self.space
            _ = space.features if self.task == "regress" else (space.joined, space.components)

    def with_fit(self, work: Callable[[Fit], T], labels: Labels, model: str) -> T:
        """Do the work, rebuilding any derived array that turns out to be damaged."""
        mended: set[str] = set()
        while True:
            try:
                with one_blas_thread():
                    return work(self._fit(labels, model))
            except DamagedError as damage:
                if damage.path in mended or not (self._cache and self._cache.discard(damage)):
                    raise
                mended.add(damage.path)
                self._space = self._latest = None

    def _earlier_space(self) -> Space | None:
        """The pool as it last was when its graph was built, if the cache still has that."""
        for key, n_rows in sorted(self._earlier.items(), key=lambda item: -item[1]):
            rows = self.rows[: int(np.searchsorted(self.rows.starts, n_rows))]
            space = Space(rows, self.scaling, self._cache and Cache(self._cache.folder, key))
            if space.has_neighbours():
                return space
        return None

    def _fit(self, labels: Labels, model: str) -> Fit:
        if not (self._latest and self._latest[0] == labels and self._latest[1].model == model):
            self._latest = dict(labels), self._fit_to(self.space, labels, model)
        return self._latest[1]
