"""Runs many quick steps inside one task: on a cluster, each would cost more to schedule."""

import io
import pickle
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import cloudpickle

from dal.blocks.collection import Blocks, persisted
from dal.blocks.placement import seats
from dal.blocks.run import current_client
from dal.blocks.sizes import even_spans

T = TypeVar("T")

# Up to this many rows, a product with the graph takes one core less time than a cluster's barrier.
QUICK_ROWS = 300_000
# A solve holds about ten arrays of this many floats, and a task cannot spill them.
MOST_FLOATS = 12_000_000


def in_one_task(n_rows: int, work: Callable[[], T], width: Callable[[], int] = lambda: 1) -> T:
    """`work()`, on a single worker if it is small. The bits are the same either way.

    `width` gives the number of columns that it works on, and is called only if that matters.
    """
    if n_rows > QUICK_ROWS or not current_client() or n_rows * width() > MOST_FLOATS:
        return work()
    return a_task_each([work])[0]


def column_shares(n_rows: int, width: int) -> list[slice]:
    """A run of columns for each of the cluster's threads, or more if one could not hold them."""
    threads = max(1, len(seats(current_client())))
    return even_spans(width, max(1, min(MOST_FLOATS // n_rows, -(-width // threads))))


def a_task_each(works: Sequence[Callable[[], T]]) -> list[T]:
    """The results of works that hold equally many `Blocks`.

    All of those go to the work's worker, and those in its result stay there.
    """
    recipes, given = zip(*map(_without_blocks, works), strict=True)
    inputs = (Blocks.chain([b.listed() for b in same]) for same in zip(*given, strict=True))
    tasks = Blocks.of(recipes, [1] * len(recipes)).map(_run, *inputs)
    shells, values = persisted(tasks.field(0), tasks.field(1))
    return [
        _with_blocks(shell, partial(_left_in, values[[index]]))
        for index, shell in enumerate(shells.compute())
    ]


def _left_in(values: Blocks, number: int, sizes: list[int]) -> Blocks:
    return Blocks.of(range(len(sizes)), sizes).map(_entry, values, number)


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
