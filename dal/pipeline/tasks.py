"""The two kinds of label, and the methods that serve each."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from dal.design import REGRESSION_STRATEGIES, STRATEGIES
from dal.errors import DalError, look_up
from dal.graph import Space
from dal.learn import MODELS
from dal.learn.regression import REGRESSORS
from dal.openset import OPEN_SET
from dal.pipeline.class_fit import ClassFit
from dal.pipeline.fit import Fit
from dal.pipeline.value_fit import ValueFit


class Task(NamedTuple):
    fit: Callable[[Space, Mapping[int, Any], str], Fit]
    methods: dict[str, Mapping[str, Any]]  # by kind, and then by name


TASKS = {
    "classify": Task(
        ClassFit, {"model": MODELS, "strategy": STRATEGIES, "open-set method": OPEN_SET}
    ),
    "regress": Task(
        ValueFit,
        {"model": REGRESSORS, "strategy": REGRESSION_STRATEGIES, "open-set method": {"auto": None}},
    ),
}


def offered(task: str, kind: str, name: str) -> Any:
    """The model, strategy or open-set method of this name, if it serves the task."""
    known = look_up("task", task, TASKS).methods[kind]
    if name not in known and name in TASKS["classify"].methods[kind]:
        raise DalError(
            f"the {kind} {name!r} needs classes; for regression, choose from {', '.join(known)}"
        )
    return look_up(kind, name, known)
