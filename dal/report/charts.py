"""Figures by round, placed in percent of a chart's width and height."""

import numpy as np
from matplotlib.ticker import MaxNLocator

from dal.report.figures import Record
from dal.study.tasks import Task

ROUNDS_SHOWN = 60
_STEPS = [1, 2, 5, 10]


def audit_chart(audits: list[Record], task: Task) -> Record | None:
    return _chart([audit for audit in audits if audit["audited"]], task, from_zero=task.numeric)


def change_chart(changes: list[Record], task: Task) -> Record | None:
    points = [c | dict.fromkeys(("estimate", "low", "high"), c[task.change]) for c in changes]
    return _chart(points, task, from_zero=True)


def _chart(points: list[Record], task: Task, from_zero: bool) -> Record | None:
    """Each point has a `round`, and an `estimate` from `low` to `high`."""
    points = points[-ROUNDS_SHOWN:]
    if not points:
        return None
    first, last = points[0]["round"], points[-1]["round"]
    least, most = 0 if from_zero else min(p["low"] for p in points), max(p["high"] for p in points)
    levels = _amounts(most) if task.numeric else _shares(least, most)
    bottom, top, step = min(levels), max(levels), (last - first) // 8 + 1

    def across(round: int) -> float:
        return np.round(100 * (round - first + 0.5) / (last - first + 1), 2)

    def down(value: float) -> float:
        return np.round(100 * (top - value) / (top - bottom), 2)

    heights = {"y": "estimate", "top": "high", "bottom": "low"}
    return {
        "points": [
            p | {"x": across(p["round"])} | {key: down(p[name]) for key, name in heights.items()}
            for p in points
        ],
        "levels": [(text, down(level)) for level, text in levels.items()],
        "rounds": [(round, across(round)) for round in range(last, first - 1, -step)],
    }


def _shares(least: float, most: float) -> dict[float, str]:
    ticks = MaxNLocator(5, integer=True, steps=_STEPS).tick_values(100 * least, max(100 * most, 1))
    return {tick / 100: f"{tick / 100:.0%}" for tick in ticks}


def _amounts(most: float) -> dict[float, str]:
    unit = 10 ** np.floor(np.log10(most or 1))  # the locator takes a tiny range for none at all
    ticks = MaxNLocator(5, steps=_STEPS).tick_values(0, most / unit or 1)
    return {tick * unit: f"{tick * unit:.5g}" for tick in ticks}
