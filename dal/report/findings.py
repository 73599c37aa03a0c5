"""What the model makes of a study, as of one commit: all that the page needs computed."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dal.blocks import even_spans
from dal.pipeline import Pipeline
from dal.pipeline.fit import Fit
from dal.progress import stage
from dal.report.bands import Bands
from dal.report.embedding import embed
from dal.report.suspects import Suspects, find_suspects
from dal.study.history import History
from dal.study.sampling import at_random, some_of
from dal.study.segments import Segments

# The most rows that each layer of the map shows.
CAPS = {"pool": 4000, "labelled": 1500, "selected": 1000, "novel": 500}
ROWS_AT_ONCE = 1 << 20


@dataclass(frozen=True, eq=False)
class Layer:
    """`rows` has `id, label, group, point` for some of the `total` rows of one kind."""

    rows: pd.DataFrame
    total: int


@dataclass(frozen=True, eq=False)
class Findings:
    """A row's group is its predicted class, or the number of its predicted value's band."""

    layers: dict[str, Layer]
    sizes: Counter[Any]
    bands: Bands | None
    suspects: Suspects


def examine(
    pipeline: Pipeline, options: tuple[str, str, float], history: History, segments: Segments
) -> Findings:
    """`options` are the model, the open-set method and the rate of false alarms."""
    model, open_set, rate = options

    def survey(fit: Fit) -> Any:
        shown, totals = _samples(fit, fit.novel(open_set, rate)[0], history)
        positions = np.unique(np.concatenate(list(shown.values())))
        guesses, bands = fit.table(positions)["predicted"].set_axis(positions), None
        if history.task.numeric and history.labels:
            bands = Bands.around(guesses[shown["pool"]].to_numpy())
        drawn = _placed(fit, positions).assign(
            id=segments.list_ids(positions),
            label=pd.Series(map(history.labels.get, positions.tolist()), positions, object),
            group=bands.of(guesses) if bands else guesses,
        )
        layers = {kind: Layer(drawn.loc[shown[kind]], totals[kind]) for kind in CAPS}
        return layers, _sizes(fit, bands, history.excluded), bands

    # Through the pipeline, which rebuilds whatever turns out to be damaged.
    layers, sizes, bands = pipeline.with_fit(survey, history.labels, model)
    return Findings(layers, sizes, bands, find_suspects(pipeline, history, segments))


def _samples(
    fit: Fit, is_novel: np.ndarray, history: History
) -> tuple[dict[str, np.ndarray], dict[str, int]]:
    """For each layer, the rows to show, and how many it has in all."""
    novel = is_novel[fit.space.layout.node_of_row]
    novel[fit.positions] = novel[history.excluded] = False
    kinds = {"labelled": fit.positions, "selected": history.pending, "novel": np.flatnonzero(novel)}
    shown = {k: some_of(rows, CAPS[k], 0, f"map of {k} rows") for k, rows in kinds.items()}
    shown["pool"] = at_random(len(novel), CAPS["pool"], 0, "map of pool rows", history.excluded)
    totals = {kind: len(rows) for kind, rows in kinds.items()}
    return shown, totals | {"pool": len(novel) - len(history.excluded)}


def _placed(fit: Fit, positions: np.ndarray) -> pd.DataFrame:
    nodes, node_of = np.unique(fit.space.layout.node_of_row[positions], return_inverse=True)
    rows = fit.space.smoothed.take(nodes)
    with stage("Drawing the map"):
        return pd.DataFrame({"point": embed(rows)[node_of]}, index=positions)


def _sizes(fit: Fit, bands: Bands | None, excluded: np.ndarray) -> Counter[Any]:
    def counted(rows: np.ndarray | slice) -> dict[Any, int]:
        guesses = fit.table(rows)["predicted"]
        return (bands.of(guesses) if bands else guesses).value_counts().to_dict()

    sizes: Counter[Any] = Counter()
    for span in even_spans(len(fit.space.layout.node_of_row), ROWS_AT_ONCE):
        sizes.update(counted(span))
    sizes.subtract(counted(excluded))
    return sizes
