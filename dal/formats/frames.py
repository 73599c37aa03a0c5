"""A pool whose rows are frames: their places in time, and the table of their track."""

from math import isnan

import numpy as np
import pandas as pd

from dal.errors import DalError
from dal.formats.annotations import PREDICTED, STD
from dal.formats.ids import find_ids, id_texts
from dal.formats.pool import Pool


def frame_times(pool: Pool) -> np.ndarray:
    """A row that was left out keeps its step, unless its id shows it to be another frame again."""
    if lines := [bad.cause for bad in pool.left_out if bad.row is None]:
        raise DalError(f"cannot tell a bad frame's place in time: there are {lines[0]}; mend it")
    rows, n_frames = np.array([bad.row for bad in pool.left_out], np.int64), pool.rows.n_rows
    steps = np.ones(n_frames + len(rows), np.int64)
    steps[rows] = find_ids(id_texts(bad.id or "" for bad in pool.left_out), pool.ids, n_frames) < 0
    return np.delete(steps.cumsum() - 1, rows)


def annotated_cells(
    pool: Pool, outputs: list[str], frames: np.ndarray, values: np.ndarray
) -> dict[tuple[str, str], float]:
    """Each number by its id and output."""
    return {
        (str(key), name): value
        for key, row in zip(pool.ids_of(frames), values.tolist(), strict=True)
        for name, value in zip(outputs, row, strict=True)
        if not isnan(value)
    }


def track_table(
    outputs: list[str],
    annotations: tuple[np.ndarray, np.ndarray],
    estimates: np.ndarray,
    std: np.ndarray,
    batch: np.ndarray,
) -> pd.DataFrame:
    """A row for each frame. `annotations` are frames and their values."""
    given = np.full(estimates.shape, np.nan)
    given[annotations[0]] = annotations[1]
    columns = {
        form.format(name): column
        for form, values in {"{}": given, PREDICTED: estimates, STD: std}.items()
        for name, column in zip(outputs, values.T, strict=True)
    }
    overall = np.linalg.norm(std, axis=1) if outputs else np.full(len(given), np.nan)
    rank = pd.Series(np.arange(1, len(batch) + 1), batch, "Int64").reindex(range(len(given)))
    return pd.DataFrame({**columns, "std": overall, "rank": rank})
