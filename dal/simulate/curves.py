"""Reads savings off learning curves, and draws them."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def labels_needed(curve: pd.Series, accuracy: float) -> float:
    """Where a curve of accuracy by labels first reaches `accuracy`; NaN if it never does.

    Between two rounds the curve is taken as straight. Nothing is claimed before the first.
    """
    labels, values = curve.index.to_numpy(float), curve.to_numpy()
    reached = np.flatnonzero(values >= accuracy)
    if not len(reached):
        return np.nan
    around = slice(max(0, reached[0] - 1), reached[0] + 1)
    return float(np.interp(accuracy, values[around], labels[around]))


def savings(curves: pd.DataFrame) -> pd.DataFrame:
    """By strategy: its final score, the labels that it needs for that of `random`, and the saving.

    Curves are first averaged over the seeds. The saving is the labels of `random` over its own.
    """
    measure, sign = ("rmse", -1) if "rmse" in curves else ("accuracy", 1)
    means = curves.pivot_table(measure, "labels", "strategy", sort=False)
    needed = (sign * means).apply(labels_needed, accuracy=sign * means["random"].iloc[-1])
    return pd.DataFrame(
        {measure: means.iloc[-1], "labels_needed": needed, "saving": needed["random"] / needed}
    )


def draw_curves(curves: pd.DataFrame, axes: "Axes") -> None:
    """A line for each strategy's mean, in a band from its worst seed to its best."""
    if "rmse" in curves:
        scores, title = curves["rmse"], "root mean square error on the pool"
    else:
        scores, title = 100 * curves["accuracy"], "accuracy on the pool (%)"
    for name, runs in curves.assign(score=scores).groupby("strategy", sort=False):
        band = runs.groupby("labels")["score"].agg(["mean", "min", "max"])
        (line,) = axes.plot(band.index, band["mean"], marker=".", label=name)
        low, high = band["min"], band["max"]
        axes.fill_between(band.index, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
    axes.set(xlabel="labels", ylabel=title)
    axes.grid(alpha=0.3)
