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


def savings(curves: pd.DataFrame, baseline: str = "random") -> pd.DataFrame:
    """By strategy: its final accuracy, the labels that it needs for the baseline's, the saving.

    Curves are first averaged over the seeds. The saving is the baseline's labels over its own.
    """
    means = curves.pivot_table("accuracy", "labels", "strategy", sort=False)
    needed = means.apply(labels_needed, accuracy=means[baseline].iloc[-1])
    return pd.DataFrame(
        {"accuracy": means.iloc[-1], "labels_needed": needed, "saving": needed[baseline] / needed}
    )


def draw_curves(curves: pd.DataFrame, axes: "Axes") -> None:
    """A line for each strategy's mean, in a band from its worst seed to its best."""
    for name, runs in curves.groupby("strategy", sort=False):
        percent = 100 * runs.groupby("labels")["accuracy"].agg(["mean", "min", "max"])
        (line,) = axes.plot(percent.index, percent["mean"], marker=".", label=name)
        low, high = percent["min"], percent["max"]
        axes.fill_between(percent.index, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
    axes.set(xlabel="labels", ylabel="accuracy on the pool (%)")
    axes.grid(alpha=0.3)
