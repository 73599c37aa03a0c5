"""dal demo"""

import warnings
from argparse import Namespace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from dal import progress
from dal.cli.options import add_command
from dal.cli.screen import say, say_next
from dal.errors import DalWarning

if TYPE_CHECKING:
    import numpy as np

    from dal.study import Study

ROUNDS, BATCH = 5, 20
RANDOM_RUNS = 3


def register(commands: Any) -> None:
    add_command(commands, "demo", demo, "try a few rounds on handwritten digits", study=False)


def demo(options: Namespace) -> None:
    """Run real rounds on scikit-learn's digits, in a temporary folder, beside random labelling."""
    from sklearn.datasets import load_digits

    from dal.study import Study

    pool, truth = load_digits(return_X_y=True)
    say(f"{len(pool):,} handwritten digits; their known classes stand in for a labeller.")
    say(f"Accuracy of one model on all rows; random is the mean of {RANDOM_RUNS} runs.")
    print(f"\n{'labels':>6}  {'chosen by dal':>13}  {'chosen at random':>16}", flush=True)
    with TemporaryDirectory(prefix="dal-demo-") as folder, progress.listening(None):
        chosen, *others = (Study.create(Path(folder, str(i)), pool) for i in range(1 + RANDOM_RUNS))
        for number in range(1, ROUNDS + 1):
            ours = _one_round(chosen, truth, "auto", seed=0)
            runs = [_one_round(study, truth, "random", seed) for seed, study in enumerate(others)]
            print(f"{number * BATCH:>6}  {ours:>13.1%}  {sum(runs) / len(runs):>16.1%}", flush=True)
    print()
    say_next("start on your own vectors", "init", "my-study", "embeddings.npy")


def _one_round(study: "Study", truth: "np.ndarray", strategy: str, seed: int) -> float:
    batch = study.select(BATCH, strategy=strategy, random_state=seed)
    study.label({row: truth[row] for row in batch["id"]})
    # The demo shows no novelty, so it needs no note that there are too few labels for that.
    with warnings.catch_warnings(action="ignore", category=DalWarning):
        return float((study.predict()["predicted"].to_numpy() == truth).mean())
