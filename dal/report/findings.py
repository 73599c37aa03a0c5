"""What the model makes of a study, as of one commit: all that the page needs computed."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dal.blocks.draws import uniform
from dal.pipeline import Pipeline
from dal.pipeline.fit import Fit
from dal.progress import stage
from dal.report.embedding import embed
from dal.study.history import History
from dal.study.segments import Segments

# The most rows that each layer of the map shows.
CAPS = {"pool": 4000, "labelled": 1500, "selected": 1000, "novel": 500}
SUSPECTS_SHOWN, KEPT_SHOWN = 10, 2


@dataclass(frozen=True, eq=False)
class Layer:
    """`rows` has `id, label, predicted, point` for some of the `total` rows of one kind."""

    rows: pd.DataFrame
    total: int


@dataclass(frozen=True, eq=False)
class Findings:
    layers: dict[str, Layer]
    sizes: dict[Any, int]
    suspects: list[dict[str, Any]]
    n_suspects: int


def examine(
    pipeline: Pipeline, predictions: pd.DataFrame, history: History, segments: Segments
) -> Findings:
    labels = history.labels
    table = predictions.drop(index=history.excluded)
    members = {
        "pool": table.index.to_numpy(),
        "labelled": np.fromiter(labels, np.int64),
        "selected": history.pending,
        "novel": table.index[table["novel"]].to_numpy(),
    }
    shown = {kind: _sample(rows, kind) for kind, rows in members.items()}
    positions = np.unique(np.concatenate(list(shown.values())))
    # Through the pipeline, which rebuilds the smoothed features if they are damaged.
    points = pipeline.with_fit(lambda fit: _placed(fit, positions), labels, "auto")
    drawn = points.join(table[["label", "predicted"]]).assign(id=segments.list_ids(positions))
    suspects = _suspects(pipeline, labels)
    return Findings(
        layers={kind: Layer(drawn.loc[shown[kind]], len(members[kind])) for kind in CAPS},
        sizes=table["predicted"].value_counts().to_dict(),
        suspects=_described(suspects[:SUSPECTS_SHOWN], labels, segments),
        n_suspects=len(suspects),
    )


def _sample(positions: np.ndarray, kind: str) -> np.ndarray:
    """Draws are keyed by row, so tomorrow's map shows mostly the same rows."""
    if len(positions) <= CAPS[kind]:
        return positions
    draws = uniform(0, f"map of {kind} rows", positions)
    return np.sort(positions[np.argpartition(draws, CAPS[kind])[: CAPS[kind]]])


def _placed(fit: Fit, positions: np.ndarray) -> pd.DataFrame:
    nodes, node_of = np.unique(fit.space.layout.node_of_row[positions], return_inverse=True)
    rows = fit.space.smoothed.take(nodes)
    with stage("Drawing the map"):
        return pd.DataFrame({"point": embed(rows)[node_of]}, index=positions)


def _suspects(pipeline: Pipeline, labels: dict[int, Any]) -> list[dict[str, Any]]:
    """The labels against which the others favour another class, worst first."""
    counts = Counter(labels.values())
    if len(counts) < 2:
        return []
    ranked = pipeline.suspects(labels, len(labels))
    # No other label could support the only one of its class.
    doubted = ranked[ranked["gain"] > 0.5].to_dict("records")
    return [row for row in doubted if counts[labels[row["position"]]] > 1]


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
