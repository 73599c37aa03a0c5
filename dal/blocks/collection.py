"""Rows in blocks: a lazy Dask task graph with one task for each block."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add, getitem
from typing import Any, Self

import dask
import numpy as np
from dask.optimization import cull
from dask.task_spec import DataNode, List, Task, TaskRef
from dask.utils import funcname

from dal.blocks import run
from dal.blocks.inbox import Delivery, Inbox
from dal.blocks.placement import housemates, new_keys, seats, spare_keys
from dal.blocks.sizes import spans


@dataclass(frozen=True, eq=False)
class Blocks:
    """Block i stands for `sizes[i]` consecutive rows. Its value is usually an array of them.

    Tasks must be pure and must not change their arguments: Dask may run one again.
    """

    graph: run.Graph
    keys: list[Any]
    sizes: list[int]
    # A way to do `picked` that does not make the whole blocks.
    pick: Callable[["Blocks"], "Blocks"] | None = None

    @classmethod
    def of(cls, values: Sequence[Any], sizes: Sequence[int] | None = None) -> Self:
        """Blocks from values that are already here."""
        sizes = [len(value) for value in values] if sizes is None else list(sizes)
        keys = new_keys("values", sizes)
        graph = {key: DataNode(key, value) for key, value in zip(keys, values, strict=True)}
        return cls(graph, keys, sizes)

    @classmethod
    def load(cls, function: Callable[..., Any], items: Sequence[Any], sizes: Sequence[int]) -> Self:
        """Block i is `function(items[i])`."""
        keys = new_keys(funcname(function), list(sizes))
        tasks = (Task(k, run.call, function, i) for k, i in zip(keys, items, strict=True))
        return cls({task.key: task for task in tasks}, keys, list(sizes))

    @classmethod
    def from_dask(cls, array: Any) -> Self:
        """The row chunks of a two-dimensional Dask array."""
        (whole_rows,) = dask.optimize(array.rechunk({1: -1}))
        keys = [row[0] for row in whole_rows.__dask_keys__()]
        return cls(dict(whole_rows.__dask_graph__()), keys, list(whole_rows.chunks[0]))

    @classmethod
    def chain(cls, parts: Sequence["Blocks"]) -> Self:
        """The blocks of all parts, one after the other."""
        graph = {key: task for part in parts for key, task in part.graph.items()}
        return cls(graph, [k for p in parts for k in p.keys], [s for p in parts for s in p.sizes])

    @property
    def n_rows(self) -> int:
        return sum(self.sizes)

    @property
    def starts(self) -> np.ndarray:
        """The first row of each block, and then the number of rows."""
        return np.cumsum([0, *self.sizes])

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, which: slice | Sequence[int]) -> "Blocks":
        chosen = range(len(self))[which] if isinstance(which, slice) else which
        keys = [self.keys[i] for i in chosen]
        # Without the other blocks' results, which it would otherwise keep in memory.
        return Blocks(cull(self.graph, keys)[0], keys, [self.sizes[i] for i in chosen])

    def split(self, per_row: np.ndarray) -> "Blocks":
        """An array with one entry a row, cut to line up with these blocks."""
        return Blocks.of([per_row[span] for span in spans(self.sizes)])

    def each(self, per_block: Iterable[Any]) -> "Blocks":
        """One small value for each of these blocks."""
        return Blocks.of(list(per_block), self.sizes)

    def map(self, function: Callable[..., Any], *args: Any) -> "Blocks":
        """Block i is `function(block i, *args)`.

        An argument that is `Blocks` gives its block i, or its only block; one that has these rows
        in another number of blocks is resized. An `Inbox` gives what was sent to block i. Anything
        else is passed as it is.
        """
        graph, args = dict(self.graph), tuple(map(self._lined_up, args))
        for arg in args:
            if isinstance(arg, Blocks | Delivery):
                graph.update(arg.graph)
        keys = new_keys(funcname(function), self.sizes)
        for index, key in enumerate(keys):
            given = (_argument(arg, index) for arg in (self, *args))
            graph[key] = Task(key, run.call, function, *given)
        return Blocks(graph, keys, self.sizes)

    def field(self, name: Any) -> "Blocks":
        """One entry of every block's dict or tuple."""
        return self.map(getitem, name)

    def resized(self, sizes: list[int]) -> "Blocks":
        """The same rows, cut into blocks of other sizes."""
        if sizes == self.sizes:
            return self
        graph, keys, starts = dict(self.graph), new_keys("resize", sizes), self.starts
        for key, span in zip(keys, spans(sizes), strict=True):
            first, last = np.searchsorted(starts, [span.start, span.stop - 1], side="right") - 1
            sources = map(TaskRef, self.keys[first : last + 1])
            graph[key] = Task(key, _stretch, span, starts[first : last + 1], *sources)
        return Blocks(graph, keys, sizes)

    def summed(self) -> "Blocks":
        """One block: the sum of all, in block order so that rounding does not vary."""
        return self._combined("sum", reduce, add)

    def listed(self) -> "Blocks":
        """One block: the list of all."""
        return self._combined("list", list)

    def shared_out(self) -> "Blocks":
        """For long tasks: the smallest have no home, but go to the workers that finish first.

        All inputs should be ready, or those tasks may be handed out before the others are.
        """
        graph, keys = dict(self.graph), list(self.keys)
        for index, key in spare_keys(self.sizes).items():
            # Dask keeps a "producer" in its queue until some worker has room for it.
            graph[key] = Task(key, _same, TaskRef(keys[index]), _data_producer=True)
            keys[index] = key
        return Blocks(graph, keys, self.sizes)

    def persist(self) -> "Blocks":
        """Compute the blocks and keep them where they were computed."""
        return Blocks(run.persist(self.graph, self.keys), self.keys, self.sizes)

    def compute(self) -> list[Any]:
        return run.compute(self.graph, self.keys)

    def gather(self) -> np.ndarray:
        """All rows as one array. Meant for a few scalars a row."""
        return np.concatenate(self.compute())

    def total(self) -> Any:
        return self.summed().compute()[0]

    def picked(self, rows: "Blocks") -> "Blocks":
        """Block i has the rows of block i that `rows` lists for it, counted from its start."""
        return self.pick(rows) if self.pick else self.map(np.take, rows, 0)

    def beside(self, other: "Blocks") -> "Blocks":
        """The columns of both."""
        return replace(self.map(np.append, other, 1), pick=partial(_picked_beside, self, other))

    def only(self, rows: np.ndarray) -> "Blocks":
        """These rows, which rise, in the blocks that have any of them."""
        pieces = np.split(rows, np.searchsorted(rows, self.starts[1:-1]))
        local = self.each(p - start for p, start in zip(pieces, self.starts, strict=False))
        wanted = [index for index, piece in enumerate(pieces) if len(piece)] or [0]
        return replace(self.picked(local)[wanted], sizes=[len(pieces[i]) for i in wanted])

    def take(self, rows: np.ndarray) -> np.ndarray:
        """Some rows as one array, in the order asked for."""
        order = np.argsort(rows, kind="stable")
        # Blocks that are here must not travel to a cluster for the sake of a few rows.
        here = all(isinstance(self.graph[key], DataNode) for key in self.keys)
        with run.in_this_process(threads=False) if here else nullcontext():
            return self.only(rows[order])._merged().gather()[np.argsort(order)]

    def _merged(self) -> "Blocks":
        """On a cluster, a task for a few blocks of one home: for work that is quicker than one."""
        if not (client := run.current_client()):
            return self
        groups, name = housemates(self.keys, seats(client)), new_keys("merge", [1])[0][0]
        keys = [(name, index, self.keys[group.start][-1]) for index, group in enumerate(groups)]
        graph = dict(self.graph)
        for key, group in zip(keys, groups, strict=True):
            graph[key] = Task(key, _concatenate, *map(TaskRef, self.keys[group]))
        return Blocks(graph, keys, [sum(self.sizes[group]) for group in groups])

    def _combined(self, name: str, function: Callable[..., Any], *args: Any) -> "Blocks":
        (key,) = new_keys(name, [1])
        task = Task(key, function, *args, List(*map(TaskRef, self.keys)))
        return Blocks({**self.graph, key: task}, [key], [1])

    def _lined_up(self, arg: Any) -> Any:
        if isinstance(arg, Inbox):
            return arg.delivered_to(self.sizes)
        if isinstance(arg, Blocks) and len(arg) not in (1, len(self)) and arg.n_rows == self.n_rows:
            return arg.resized(self.sizes)
        return arg


def persisted(*parts: Blocks) -> list[Blocks]:
    """`persist` for several, in one task graph."""
    done = Blocks.chain(parts).persist()
    return [done[span] for span in spans([len(part) for part in parts])]


def in_parallel(function: Callable[..., Any], items: Sequence[Any]) -> list[Any]:
    """`[function(item) for item in items]`, a task each."""
    return Blocks.load(function, items, [1] * len(items)).compute()


def _picked_beside(left: Blocks, right: Blocks, rows: Blocks) -> Blocks:
    return left.picked(rows).map(np.append, right.picked(rows), 1)


def _same(block: Any) -> Any:
    return block


def _concatenate(*blocks: np.ndarray) -> np.ndarray:
    return np.concatenate(blocks)


def _stretch(span: slice, starts: np.ndarray, *sources: Any) -> Any:
    if isinstance(sources[0], dict):
        return {name: _stretch(span, starts, *(s[name] for s in sources)) for name in sources[0]}
    placed = zip(sources, starts, strict=True)
    return np.concatenate([rows[max(0, span.start - at) : span.stop - at] for rows, at in placed])


def _argument(arg: Any, index: int) -> Any:
    if isinstance(arg, Blocks):
        return TaskRef(arg.keys[index if len(arg) > 1 else 0])
    return arg.parcels(index) if isinstance(arg, Delivery) else arg
