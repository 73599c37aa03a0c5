"""Replays rounds on known labels, to measure how many labels each strategy saves."""

from dal.simulate.curves import draw_curves, labels_needed, savings
from dal.simulate.runs import Replay, replay

__all__ = ["Replay", "draw_curves", "labels_needed", "replay", "savings"]
