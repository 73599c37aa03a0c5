"""Labels that regression needs to reach the error of 500 random ones, under the same model.

    python -m scripts.bench.regression [--seeds N] [--strategies NAME ...] [TABLE ...]

A seed holds out a quarter of a table. Those rows are never picked or aimed at, and the error is
measured on them alone.
"""

import argparse
from itertools import product

import numpy as np
import pandas as pd

from dal.pipeline.functions import open_pipeline
from dal.simulate import savings
from scripts.bench.tables import REPORTED, load_table

BUDGET, BATCH, HELD_OUT = 500, 50, 0.25


def run(name: str, strategy: str, seed: int) -> list[dict[str, object]]:
    X, y = load_table(name)
    order = np.random.default_rng(seed).permutation(len(y))
    test, pool = np.split(order, [int(HELD_OUT * len(y))])
    labels, points = {}, []
    with open_pipeline(X, "regress") as (pipeline, _):
        while len(labels) < BUDGET:
            batch = pipeline.select(
                labels, BATCH, strategy=strategy, random_state=seed, candidates=pool, targets=pool
            )
            labels |= {row: y[row] for row in batch["position"].tolist()}
            table = pipeline.predict(labels, open_set=None).iloc[test]
            errors = (table["predicted"] - y[test]).abs()
            points.append(
                {"table": name, "strategy": strategy, "seed": seed, "labels": len(labels)}
                | {"rmse": np.sqrt((errors**2).mean()), "mae": errors.mean()}
                | {"covered": (errors < 1.96 * table["std"]).mean()}
            )
    return points


def print_table(curves: pd.DataFrame) -> None:
    print(f"| table | strategy | RMSE at {BUDGET} | labels needed | saving | by MAE | covered |")
    print("|---|---|---|---|---|---|---|")
    for name, runs in curves.groupby("table", sort=False):
        by_mae = savings(runs.assign(rmse=runs["mae"]))["saving"]
        covered = runs.groupby(["strategy", "labels"])["covered"].mean()
        for strategy, rmse, needed, saving in savings(runs).itertuples():
            low, high = covered[strategy].min(), covered[strategy].max()
            print(
                f"| {name} | {strategy} | {rmse:.4g} | {needed:.0f} | {saving:.2f} "
                f"| {by_mae[strategy]:.2f} | {low:.1%} to {high:.1%} |"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=REPORTED)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--strategies", nargs="+", default=["auto"], help="besides random")
    parser.add_argument("--out", help="a CSV file for the curves")
    arguments = parser.parse_args()
    runs = product(arguments.tables, [*arguments.strategies, "random"], range(arguments.seeds))
    curves = pd.DataFrame([point for one in runs for point in run(*one)])
    if arguments.out:
        curves.to_csv(arguments.out, index=False)
    print_table(curves)


if __name__ == "__main__":
    main()
