"""Pictures that commands write."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dal.cli.screen import one_line
from dal.errors import DalError

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    from matplotlib.axes import Axes

KINDS = (".png", ".svg", ".pdf")
# Of tab20: the strong ones first, and no grey, which is for the other groups.
COLOURS = [0, 2, 4, 6, 8, 10, 12, 16, 18, 1, 3, 5, 7, 9, 11, 13, 17, 19]
OTHERS = (0.7, 0.7, 0.7, 1)


def check_plot(path: str) -> None:
    from dal.formats import check_writable

    if Path(path).suffix.lower() not in KINDS:
        raise DalError(f"--plot must end in one of {', '.join(KINDS)}, which {path} does not")
    check_writable(path, KINDS)


@contextmanager
def plotting(path: str) -> Iterator["Axes"]:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    from dal.formats.writing import replacing

    # A user's "$5 to $9" is no formula.
    with rc_context({"text.parse_math": False}):
        figure = Figure(figsize=(7, 4.5), layout="constrained")
        yield figure.subplots()
        with replacing(path) as file:
            figure.savefig(file, format=Path(path).suffix[1:].lower(), dpi=120)


def scatter_by(axes: "Axes", points: "np.ndarray", column: "pd.Series | None") -> None:
    """Points in the plane, coloured by a column of classes or of measurements, if it is either."""
    import pandas as pd

    if column is not None and (filled := column[column.notna() & (column != "")]).size:
        numbers = pd.to_numeric(column, errors="coerce")
        if filled.nunique() > len(COLOURS) and 2 * numbers.count() > len(filled):
            x, y = points[:, :2].T
            dots = axes.scatter(x, y, c=numbers, plotnonfinite=True, **_style(points))
            dots.set_cmap(dots.cmap.with_extremes(bad=OTHERS))
            axes.figure.colorbar(dots, label=one_line(column.name)[:30])
            return
        if filled.nunique() <= max(len(COLOURS), len(filled) / 2):
            scatter(axes, points, filled.reindex(column.index))
            return
    axes.scatter(*points[:, :2].T, **_style(points))


def scatter(axes: "Axes", points: "np.ndarray", groups: "pd.Series") -> None:
    """Points in the plane, with a colour for each of the commonest groups."""
    import numpy as np
    from matplotlib import colormaps
    from matplotlib.lines import Line2D

    named = groups.value_counts().index[: len(COLOURS)].sort_values(key=_as_sorted)
    palette = np.vstack([colormaps["tab20"](COLOURS[: len(named)]), OTHERS])
    places = named.get_indexer(groups)
    axes.scatter(points[:, 0], points[:, 1], c=palette[places], **_style(points))
    names = [one_line(name)[:30] for name in named] + ["others"] * bool((places < 0).any())
    dots = [Line2D([], [], marker="o", linestyle="", color=c) for c in palette[: len(names)]]
    title = one_line(groups.name)[:30]
    axes.figure.legend(dots, names, title=title, loc="outside right upper", fontsize=8)


def _style(points: "np.ndarray") -> dict[str, Any]:
    size = min(max(12_000 / len(points), 3), 20)
    return {"s": size, "linewidths": 0, "alpha": 0.8, "rasterized": True}


def _as_sorted(names: "pd.Index") -> "pd.Index":
    return names if names.dtype.kind in "iuf" else names.map(str)
