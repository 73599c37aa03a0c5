"""The strategies that the others are measured against."""

from dataclasses import dataclass

import numpy as np

from dal.design.protocol import Picks, Round


@dataclass(frozen=True)
class Random:
    """Distinct rows, uniformly at random."""

    def select(self, round: Round, n: int) -> Picks:
        return Picks(round.best(round.uniform("random"), n), np.zeros(n), "random")


@dataclass(frozen=True)
class Margin:
    """The rows whose two best classes are closest. Random while all rows are equally uncertain."""

    def select(self, round: Round, n: int) -> Picks:
        uncertainty = round.beliefs.uncertainty
        nodes = round.best(uncertainty + 1e-9 * round.uniform("margin"), n)
        return Picks(nodes, uncertainty[nodes], "uncertain")
