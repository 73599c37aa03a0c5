"""Which rows to label next."""

from collections.abc import Callable

from dal.design.auto import Auto
from dal.design.baselines import Margin, Random
from dal.design.protocol import Picks, Round, Strategy
from dal.design.risk import ExpectedRisk

STRATEGIES: dict[str, Callable[[], Strategy]] = {
    "auto": Auto,
    "risk": ExpectedRisk,
    "margin": Margin,
    "random": Random,
}

__all__ = ["STRATEGIES", "Auto", "ExpectedRisk", "Margin", "Picks", "Random", "Round", "Strategy"]
