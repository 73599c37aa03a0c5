"""Runs many quick steps inside one task: on a cluster, each would cost more to schedule."""

import io
import pickle
from collections.abc import Callable
from typing import Any, TypeVar

import cloudpickle

from dal.blocks.collection import Blocks, persisted
from dal.blocks.run import current_client

T = TypeVar("T")

# Up to this many rows, a product with the graph takes one core less time than a cluster's barrier.
QUICK_ROWS = 300_000
# A solve holds about ten arrays of this many floats, and a task cannot spill them.
MOST_FLOATS = 12_000_000


def in_one_task(n_rows: int, work: Callable[[], T], width: Callable[[], int] = lambda: 1) -> T:
    """`work()`, on a single worker if it is small. The bits are the same either way.

    All `Blocks` that `work` holds go to that worker, and those in its result stay there. `width`
    gives the number of columns that it works on, and is called only if that matters.
    """
    if n_rows > QUICK_ROWS or not current_client() or n_rows * width() > MOST_FLOATS:
        return work()
    recipe, given = _without_blocks(work)
    task = Blocks.of([recipe], [1]).map(_run, *(blocks.listed() for blocks in given))
    shell, values = persisted(task.field(0), task.field(1))

    def left_there(number: int, sizes: list[int]) -> Blocks:
        return Blocks.of(range(len(sizes)), sizes).map(_entry, values, number)

    return _with_blocks(shell.compute()[0], left_there)


def _run(recipe: bytes, *given: list[Any]) -> tuple[bytes, list[list[Any]]]:
    work = _with_blocks(recipe, lambda number, sizes: Blocks.of(given[number], sizes))
    result, made = _without_blocks(work())
    return result, [blocks.compute() for blocks in made]


def _entry(index: int, values: list[list[Any]], number: int) -> Any:
    return values[number][index]


def _without_blocks(value: Any) -> tuple[bytes, list[Blocks]]:
    """A pickle in which each of the `Blocks` is only its number in the list, and its sizes."""
    found: dict[Blocks, int] = {}

    class Pickler(cloudpickle.Pickler):
        def persistent_id(self, part: Any) -> Any:
            if isinstance(part, Blocks):
                return found.setdefault(part, len(found)), part.sizes
            return None

    Pickler(file := io.BytesIO()).dump(value)
    return file.getvalue(), list(found)


def _with_blocks(pickled: bytes, blocks: Callable[[int, list[int]], Blocks]) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, reference: Any) -> Blocks:
            return blocks(*reference)

    return Unpickler(io.BytesIO(pickled)).load()
