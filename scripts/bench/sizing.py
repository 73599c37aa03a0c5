"""Fits the sizing guide to runs of scale.py, and checks it on a size that it was not fitted to.

python -m scripts.bench.sizing RUNS.jsonl HELD_OUT_ROWS
"""

import argparse

import numpy as np
import pandas as pd
from scipy.optimize import nnls

from scripts.bench.rounds import table

TIMES = ("first round", "next round")
SIZES = ("study GiB", "peak disk GiB", "driver GiB")


def terms(runs: pd.DataFrame, measure: str) -> pd.DataFrame:
    """n is in millions of rows, d in units of 128 columns, and w is the number of workers."""
    n, d, w = runs["rows"] / 1e6, runs["columns"] / 128, runs["workers"]
    if measure in TIMES:
        # More blocks have more border, and so cost more for each row.
        shared = {"": 1, "n ": n, "n d ": n * d, "n d ln(1 + n) ": n * d * np.log1p(n)}
        return pd.DataFrame({"": n * 0 + 1} | {f"{name}/ w": v / w for name, v in shared.items()})
    return pd.DataFrame({"": n * 0 + 1, "n": n, "n d": n * d})


def fit(runs: pd.DataFrame, measure: str) -> pd.Series:
    """The least squares of the relative errors, with no negative term."""
    design = terms(runs, measure).div(runs[measure], axis=0)
    return pd.Series(nnls(design.to_numpy(), np.ones(len(runs)))[0], design.columns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("runs")
    parser.add_argument("held_out", type=int)
    options = parser.parse_args()
    runs = pd.read_json(options.runs, lines=True)
    held = runs["rows"] == options.held_out
    lines = [("", "formula", "predicted", "measured", "error")]
    for measure in (*TIMES, *SIZES):
        factors = fit(runs[~held], measure)
        formula = " + ".join(f"{f:.3g} {term}".strip() for term, f in factors.items() if f > 0)
        predicted = (terms(runs[held], measure) @ factors).iloc[0]
        measured = runs.loc[held, measure].iloc[0]
        error = f"{predicted / measured - 1:+.0%}"
        lines.append((measure, formula, f"{predicted:.3g}", f"{measured:.3g}", error))
    table(*lines)


if __name__ == "__main__":
    main()
