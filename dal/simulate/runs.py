"""Runs the rounds of every strategy and seed, side by side on Dask."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from dal.blocks import Blocks, in_this_process
from dal.design import Strategy
from dal.errors import DalError
from dal.formats.paths import is_path, resolved
from dal.learn.regression.values import standardised
from dal.pipeline import Pipeline
from dal.pipeline.functions import open_pipeline
from dal.pipeline.steering import check_request
from dal.pipeline.tasks import offered
from dal.progress import stage
from dal.simulate.truth import own_truth, read_truth

# Up to this size a whole replay is one task. Beyond, replays take turns and each uses all workers.
ONE_TASK_FLOATS = 16 << 20
USUAL_BUDGET = 1000
USUAL_STRATEGIES = {"classify": ("auto", "margin", "random"), "regress": ("auto", "ted", "random")}


@dataclass(frozen=True, eq=False)
class Replay:
    curves: pd.DataFrame  # strategy, seed, labels, and accuracy or rmse
    labelled: dict[tuple[str, int], np.ndarray]  # by strategy and seed, the positions in order
    features: list[str] | None  # the columns that were used, if the pool is a table


@dataclass(frozen=True, eq=False)
class _Plan:
    truth: np.ndarray
    totals: list[int]
    start: int
    model: str


def replay(
    pool: Any,
    truth: Any,
    *,
    task: str = "classify",
    strategies: Sequence[str] | Mapping[str, str | Strategy] | None = None,
    seeds: int = 3,
    budget: int | None = None,
    n: int | Sequence[int] | None = None,
    start: int = 0,
    model: str = "auto",
    label_column: str = "label",
    **options: Any,
) -> Replay:
    """Label `pool` from `truth` in batches of n up to `budget`, scoring `model` after each.

    By default the budget is 1,000, or half the known rows if that is less, and n is a tenth of it.
    n may also list the sizes of all batches. For a seed, every strategy begins with the same
    `start` random rows. Only rows whose truth is known are picked and scored, and a labelled row
    counts as right. The score is the accuracy or, if the `task` is "regress", the root mean square
    error. `options` are as for `dal.select`.
    """
    offered(task, "model", model)
    strategies = USUAL_STRATEGIES[task] if strategies is None else strategies
    strategies = [strategies] if isinstance(strategies, str) else strategies
    named = strategies if isinstance(strategies, Mapping) else {name: name for name in strategies}
    choosers = {name: check_request(1, strategy, 0, task=task) for name, strategy in named.items()}
    if not choosers or seeds < 1:
        raise DalError("a simulation needs at least one strategy and one seed")
    runs = list(product(choosers, range(seeds)))
    # The pool may hold the truth too, which must not become a feature.
    options |= {"label_column": label_column, "labels_optional": True}
    with open_pipeline(pool, task, **options) as (pipeline, source):
        if truth is pool or (
            is_path(truth) and is_path(pool) and resolved(truth) == resolved(pool)
        ):
            known = own_truth(source, label_column, task == "regress")
        else:
            known = read_truth(
                truth, source, options.get("id_column"), label_column, task == "regress"
            )
        plan = _Plan(known, _totals(budget, n, start, int(np.isfinite(known).sum())), start, model)
        results = _run_all([(choosers[name], seed) for name, seed in runs], pipeline, plan)
    points = [
        (name, seed, total, score)
        for (name, seed), (_, scores) in zip(runs, results, strict=True)
        for total, score in zip(plan.totals, scores, strict=True)
    ]
    measure = "rmse" if task == "regress" else "accuracy"
    curves = pd.DataFrame(points, columns=["strategy", "seed", "labels", measure])
    labelled = {run: result[0] for run, result in zip(runs, results, strict=True)}
    return Replay(curves, labelled, source.columns)


def _totals(budget: int | None, n: int | Sequence[int] | None, start: int, known: int) -> list[int]:
    """The number of labels after each round."""
    if isinstance(n, Sequence):
        budget, sizes = start + sum(n), list(n)
    else:
        # With every row labelled, all strategies would end the same.
        budget = min(USUAL_BUDGET, known // 2) if budget is None else min(budget, known)
        size = max(1, budget // 10) if n is None else n
        sizes = [size] * -(-(budget - start) // max(1, size))
    if not 0 <= start < budget <= known or min(sizes) < 1:
        raise DalError(
            f"cannot go from {start:,} to {budget:,} labels in batches of {n}, "
            f"with the truth of {known:,} rows"
        )
    return [min(int(total), budget) for total in np.cumsum([start, *sizes]) if total]


def _run_all(
    runs: list[tuple[Strategy, int]], pipeline: Pipeline, plan: _Plan
) -> list[tuple[np.ndarray, list[float]]]:
    if pipeline.rows.n_rows * len(pipeline.scaling.offset) > ONE_TASK_FLOATS:
        return [_run(run, pipeline, plan) for run in runs]
    shared = Pipeline(Blocks.of(pipeline.rows.compute()), pipeline.scaling, task=pipeline.task)
    with in_this_process():
        shared.warm()
    with stage(f"Replaying {len(runs)} runs"):
        tasks = Blocks.of(runs, [1] * len(runs))
        return tasks.map(_run, Blocks.of([shared], [1]), plan).compute()


def _run(
    run: tuple[Strategy, int], pipeline: Pipeline, plan: _Plan
) -> tuple[np.ndarray, list[float]]:
    (strategy, seed), pipeline = run, copy(pipeline)
    known = np.flatnonzero(np.isfinite(plan.truth))
    rows = known[np.random.default_rng(seed).permutation(len(known))[: plan.start]]
    kind, score = (float, _rmse) if pipeline.task == "regress" else (int, _accuracy)
    scores = []

    def labels() -> dict[int, float]:
        return dict(zip(rows.tolist(), plan.truth[rows].astype(kind).tolist(), strict=True))

    for total in plan.totals:
        if wanted := total - len(rows):
            batch = pipeline.select(
                labels(), wanted, strategy=strategy, random_state=seed, candidates=known
            )
            rows = np.append(rows, batch["position"])
        predicted = pipeline.predict(labels(), plan.model, open_set=None)["predicted"]
        scores.append(score(predicted.to_numpy(float, na_value=np.nan)[known], plan.truth[known]))
    return rows, scores


def _accuracy(predicted: np.ndarray, truth: np.ndarray) -> float:
    return float((predicted == truth).mean())


def _rmse(predicted: np.ndarray, truth: np.ndarray) -> float:
    return float(standardised(predicted - truth, centred=False)[2])
