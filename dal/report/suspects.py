"""The labels that the page asks a person to look at again."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dal.pipeline import Pipeline
from dal.pipeline.value_fit import FEWEST_TO_COMPARE
from dal.study.history import History
from dal.study.sampling import some_of
from dal.study.segments import Segments

SHOWN, KEPT_SHOWN = 10, 2
# Checking classes takes five fits to the labels, which would soon be most of a night.
MOST_CHECKED = 1000
# The suspicion past which a label is listed: a rival class's share, or standard deviations.
RIVAL, DEVIATIONS = 0.5, 4


@dataclass(frozen=True)
class Suspects:
    """The worst of the `count` that are doubted, among the `checked` labels."""

    rows: list[dict[str, Any]]
    count: int
    checked: int


def find_suspects(pipeline: Pipeline, history: History, segments: Segments) -> Suspects:
    numeric = history.task.numeric
    labels = history.labels if numeric else _latest_and_some(history)
    doubted = (_doubted_numbers if numeric else _doubted_classes)(pipeline, labels)
    return Suspects(_described(doubted[:SHOWN], labels, segments), len(doubted), len(labels))


def _latest_and_some(history: History) -> dict[int, Any]:
    """Half are the latest. The others are drawn anew in each round, so that all get a turn."""
    rows = history.tally.votes["position"].drop_duplicates(keep="last").to_numpy()
    rows = rows[np.isin(rows, list(history.labels))]
    older, latest = np.split(rows, [max(0, len(rows) - MOST_CHECKED // 2)])
    some = some_of(older, MOST_CHECKED - len(latest), history.n_rounds, "labels to check")
    return {row: history.labels[row] for row in np.r_[some, latest].tolist()}


def _doubted_classes(pipeline: Pipeline, labels: dict[int, Any]) -> list[dict[str, Any]]:
    counts = Counter(labels.values())
    if len(counts) < 2 or len(np.unique(pipeline.space.layout.node_of_row[list(labels)])) < 2:
        return []
    ranked = pipeline.suspects(labels, len(labels))
    # No other label could support the only one of its class.
    doubted = ranked[ranked["gain"] > RIVAL].to_dict("records")
    return [row for row in doubted if counts[labels[row["position"]]] > 1]


def _doubted_numbers(pipeline: Pipeline, labels: dict[int, Any]) -> list[dict[str, Any]]:
    if len(labels) < FEWEST_TO_COMPARE:
        return []
    ranked = pipeline.with_fit(lambda fit: fit.suspects(len(labels)), labels, "auto")
    return ranked[ranked["gain"] > DEVIATIONS].to_dict("records")


def _described(
    suspects: list[dict[str, Any]], labels: dict[int, Any], segments: Segments
) -> list[dict[str, Any]]:
    positions = np.array([row["position"] for row in suspects], np.int64)
    kept = segments.with_kept(pd.DataFrame(index=range(len(positions))), positions)
    items = kept.iloc[:, :KEPT_SHOWN].to_numpy(object)
    return [
        row | {"id": key, "label": labels[row["position"]], "kept": item[pd.notna(item)].tolist()}
        for row, key, item in zip(suspects, segments.list_ids(positions), items, strict=True)
    ]
