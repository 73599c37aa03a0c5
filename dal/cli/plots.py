"""Pictures that commands write."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from dal.errors import DalError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

KINDS = (".png", ".svg", ".pdf")


def check_plot(path: str) -> None:
    if Path(path).suffix.lower() not in KINDS:
        raise DalError(f"--plot must end in one of {', '.join(KINDS)}, which {path} does not")
    if not Path(path).parent.is_dir():
        raise DalError(f"cannot write {path}: the folder {Path(path).parent} does not exist")


@contextmanager
def plotting(path: str) -> Iterator["Axes"]:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4.5), layout="constrained")
    yield figure.subplots()
    figure.savefig(path, dpi=120)
