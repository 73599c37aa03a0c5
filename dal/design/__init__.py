"""Which rows to label next."""

from collections.abc import Callable

from dal.design.alternating import AlternatingTED
from dal.design.auto import Auto
from dal.design.baselines import Margin, Random
from dal.design.convex import MRED, AOptimal, ConvexTED
from dal.design.herding import Herding
from dal.design.protocol import Picks, Round, Strategy
from dal.design.risk import ExpectedRisk
from dal.design.ted import SequentialTED

STRATEGIES: dict[str, Callable[[], Strategy]] = {
    "auto": Auto,
    "ted": SequentialTED,
    "convex-ted": ConvexTED,
    "alternating-ted": AlternatingTED,
    "mred": MRED,
    "a-optimal": AOptimal,
    "risk": ExpectedRisk,
    "herding": Herding,
    "margin": Margin,
    "random": Random,
}
REGRESSION_STRATEGIES = {
    name: strategy for name, strategy in STRATEGIES.items() if name not in ("risk", "margin")
}

__all__ = [
    "MRED",
    "REGRESSION_STRATEGIES",
    "STRATEGIES",
    "AOptimal",
    "AlternatingTED",
    "Auto",
    "ConvexTED",
    "ExpectedRisk",
    "Herding",
    "Margin",
    "Picks",
    "Random",
    "Round",
    "SequentialTED",
    "Strategy",
]
