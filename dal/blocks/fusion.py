"""Nests a task inside the only one that uses it.

On a cluster a task costs milliseconds, and its result may have to cross the network.
"""

from collections import Counter
from typing import Any

from dask.optimization import cull
from dask.task_spec import DataNode, Task, TaskRef

Graph = dict[Any, Any]


def fused(graph: Graph, keys: list[Any]) -> Graph:
    """What `keys` need. Arguments in a list, as of a sum, are left to run in parallel."""
    graph, inputs = cull(graph, keys)
    uses = Counter([*keys, *(key for needed in inputs.values() for key in needed)])
    nested = {
        key
        for task in graph.values()
        for key in _used_once_directly(task)
        if uses[key] == 1 and _may_be_nested(graph[key])
    }

    def expand(arg: Any) -> Any:
        return rebuilt(graph[arg.key]) if type(arg) is TaskRef and arg.key in nested else arg

    def rebuilt(task: Any) -> Any:
        if not _is_plain(task):
            return task
        return Task(task.key, task.func, *map(expand, task.args), _data_producer=task.data_producer)

    return {key: rebuilt(task) for key, task in graph.items() if key not in nested}


def _may_be_nested(task: Any) -> bool:
    """A task that is to wait in the scheduler's queue must stay one of its own."""
    return type(task) is DataNode or (type(task) is Task and not task.data_producer)


def _is_plain(task: Any) -> bool:
    return type(task) is Task and not task.kwargs


def _used_once_directly(task: Any) -> set[Any]:
    args = task.args if _is_plain(task) else ()
    direct = Counter(arg.key for arg in args if type(arg) is TaskRef)
    once = {key for key, count in direct.items() if count == 1}
    return once.difference(*(arg.dependencies for arg in args if isinstance(arg, Task)))
