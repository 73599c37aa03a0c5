"""Where derived arrays are kept between their uses."""

from collections.abc import Callable
from contextlib import AbstractContextManager

import numpy as np

from dal.blocks import Blocks, HeldMail, Mail

Arrays = dict[str, np.ndarray]
# Sends outboxes that hold about this many floats in all.
Post = Callable[[Blocks, int], Mail]
Build = Callable[[Post], AbstractContextManager[Blocks]]
# Blocks of up to this many floats in all are held in memory instead of being read for each pass.
HELD_FLOATS = 160 << 20


class Shelf:
    """Keeps things in memory, for as long as the caller does. A study's cache keeps them on disk.

    A name must tell apart everything that can be built from the shelf's inputs.
    """

    def within(self, *inputs: str | np.ndarray) -> "Shelf":
        """The shelf for things that also depend on these inputs."""
        return self

    def has(self, name: str) -> bool:
        return False

    def blocks(self, name: str, build: Build, keep: bool = False) -> Blocks:
        """The blocks that `build` gives, each an array or a dict of them.

        With `keep`, those that are built now also stay in memory, which saves reading them back.
        """
        with build(HeldMail) as blocks:
            return blocks.persist()

    def arrays(self, name: str, build: Callable[[], Arrays]) -> Arrays:
        """A few scalars a row, on the driver."""
        return build()


def fits_in_memory(blocks: Blocks, n_columns: int) -> bool:
    return blocks.n_rows * n_columns <= HELD_FLOATS


def held(blocks: Blocks, n_columns: int) -> Blocks:
    return blocks.persist() if fits_in_memory(blocks, n_columns) else blocks
