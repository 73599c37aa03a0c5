"""Turns a study's numbers into what the template draws. Places are in percent, or in map units."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import to_hex

from dal.report.bands import Bands
from dal.report.findings import Layer

PALETTE = (
    *("#3b78c3", "#ee8a1e", "#3da152", "#9260c4", "#21b0c4", "#a56a4a", "#e673b8", "#b3b022"),
    *("#1f7468", "#8fb4f0", "#f0c24b", "#8fd081", "#5b4a9e", "#f2a58e", "#6d7d24", "#c9a6e8"),
)
GREY = "#9aa3ad"
WIDTH, HEIGHT, MARGIN = 1000, 720, 28
# The room that a class's name takes on a narrow map: for each character, and for its line.
NAME_LENGTH, CHARACTER, LINE = 14, 20, 56

Record = dict[str, Any]


def class_rows(status: Record, sizes: dict[Any, int]) -> list[Record]:
    """Largest first. The first few get a colour."""
    names = sorted(status["classes"], key=lambda name: (-sizes[name], str(name)))
    return [
        {
            "group": name,
            "name": name,
            "colour": PALETTE[rank] if rank < len(PALETTE) else GREY,
            "labels": status["classes"][name],
            "rows": sizes[name],
            "bar": 100 * sizes[name] / sizes[names[0]],
            "round": status["found"][name]["round"],
        }
        for rank, name in enumerate(names)
    ]


def band_rows(bands: Bands, labels: dict[int, Any], sizes: Counter[int]) -> list[Record]:
    """Lowest first."""
    names, given = bands.names(), Counter(bands.of(pd.Series(labels.values())))
    # Without the two ends of the scale, which vanish on a dark and on a light page.
    colours = colormaps["viridis"](np.linspace(0.12, 0.94, len(names)))
    return [
        {
            "group": band,
            "name": name,
            "colour": to_hex(colours[band]),
            "labels": given[band],
            "rows": sizes[band],
            "bar": 100 * sizes[band] / max(sizes.values()),
        }
        for band, name in enumerate(names)
    ]


def pool_map(layers: dict[str, Layer], groups: list[Record], named: bool) -> Record:
    colours = {row["group"]: row["colour"] for row in groups}
    placed = {kind: _on_canvas(layer.rows, colours) for kind, layer in layers.items()}
    pool = placed.pop("pool")
    dots, order = dict(list(pool.groupby("colour"))), (GREY, *colours.values())
    return {
        "width": WIDTH,
        "height": HEIGHT,
        "dots": {c: dots[c][["x", "y"]].to_numpy().tolist() for c in order if c in dots},
        "marks": {kind: rows.to_dict("records") for kind, rows in placed.items()},
        "names": _names(groups[: len(PALETTE)], placed["labelled"]) if named else [],
    }


def _on_canvas(rows: pd.DataFrame, colours: dict[Any, str]) -> pd.DataFrame:
    points = rows["point"].to_numpy(complex)
    return rows.assign(
        x=np.rint(MARGIN + (WIDTH - 2 * MARGIN) * points.real).astype(int),
        y=np.rint(MARGIN + (HEIGHT - 2 * MARGIN) * points.imag).astype(int),
        colour=[colours.get(name, GREY) for name in rows["group"].tolist()],
    )


def _names(classes: list[Record], labelled: pd.DataFrame) -> list[Record]:
    """Each name goes where its labels are densest, unless a larger class's name is there."""
    names: list[Record] = []
    for row in classes:
        marks = labelled[labelled["colour"] == row["colour"]]
        if marks.empty:
            continue
        points = (marks["x"] + 1j * marks["y"]).to_numpy()
        near = np.abs(points[:, None] - points) < 2 * LINE
        centre = points[near[near.sum(axis=1).argmax()]].mean()
        half = CHARACTER * (min(len(str(row["name"])), NAME_LENGTH) + 1) / 2
        x, y = np.clip(centre.real, half, WIDTH - half), centre.imag
        if all(abs(x - n["x"]) > half + n["half"] or abs(y - n["y"]) > LINE for n in names):
            names.append(row | {"x": x, "y": y, "half": half})
    return names


def stage_times(timings: pd.DataFrame) -> Record:
    """The latest timed round, beside each stage's median over the rounds that ran it."""
    seconds = timings.groupby(["round", "stage"], sort=False)["seconds"].sum()
    round, usual = timings["round"].max(), seconds.groupby("stage").median()
    latest = seconds.loc[round].sort_values(ascending=False)
    longest = max(latest.max(), 1e-9)
    stages = [
        {"name": name, "seconds": taken, "median": usual[name], "bar": 100 * taken / longest}
        for name, taken in latest.items()
    ]
    return {"round": round, "total": latest.sum(), "stages": stages}
