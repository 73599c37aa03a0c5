"""Measures the tracker on rendered videos. See docs/tracking.md.

python -m scripts.bench.tracking error [--tuning] [--scenes 0 1] [--seeds 3]
python -m scripts.bench.tracking selection [the same]
python -m scripts.bench.tracking length [--frames 25000 50000 100000]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics.pairwise import euclidean_distances

from dal.learn import Tracker
from scripts.bench.processes import timed
from scripts.bench.renderings import HELD_OUT, TUNING, Scene, render

FRAMES, ANNOTATED, NEW_FRAMES = 2000, 20, 500


def distance(estimate, truth):
    """The root mean square, in pixels."""
    return float(np.sqrt(((estimate - truth) ** 2).sum(axis=1).mean()))


def tracked(video, truth, frames, **parameters):
    y = np.full(truth.shape, np.nan)
    y[frames] = truth[frames]
    return Tracker(**parameters).fit(video, y)


def best_kernel_ridge(video, truth, frames):
    """The least error of any width and ridge, judged on the truth of every frame."""
    squares = euclidean_distances(video, video[frames], squared=True).astype(np.float64)
    mean, errors = truth[frames].mean(axis=0), []
    for gamma in 2 ** np.arange(-10, 6, 0.5) / np.median(squares):
        kernel = np.exp(-gamma * squares)
        for ridge in 10 ** np.arange(-9, 2, 0.5):
            system = kernel[frames] + ridge * np.eye(len(frames))
            estimate = mean + kernel @ np.linalg.solve(system, truth[frames] - mean)
            estimate[frames] = truth[frames]
            errors.append(distance(estimate, truth))
    return min(errors)


def evenly(n_frames, count):
    return ((np.arange(count) + 0.5) * n_frames / count).astype(int)


def error(scene, seed):
    video, truth = render(scene, FRAMES + NEW_FRAMES, seed)
    (video, new), (truth, new_truth) = np.split(video, [FRAMES]), np.split(truth, [FRAMES])
    frames = evenly(FRAMES, ANNOTATED)
    tracker, peer = tracked(video, truth, frames), best_kernel_ridge(video, truth, frames)
    own = distance(tracker.transduction_, truth)
    return {
        "kernel ridge": peer,
        "tracker": own,
        "ratio": own / peer,
        "within 2 std": np.mean(abs(tracker.transduction_ - truth) <= 2 * tracker.std_),
        "new sequence": distance(tracker.predict(new, consecutive=True), new_truth),
        "new frames": distance(tracker.predict(new), new_truth),
    }


def selection(scene, seed):
    video, truth = render(scene, FRAMES, seed)
    at_once = Tracker().fit(video).select(ANNOTATED)
    first = at_once[: ANNOTATED // 2]
    batches = {
        "random": np.random.default_rng(seed).choice(FRAMES, ANNOTATED, replace=False),
        "evenly spaced": evenly(FRAMES, ANNOTATED),
        "one batch": at_once,
        "two batches": np.r_[first, tracked(video, truth, first).select(ANNOTATED // 2)],
    }
    return {
        name: distance(tracked(video, truth, frames).transduction_, truth)
        for name, frames in batches.items()
    }


def length(n_frames, n_annotated):
    """The whole command, in a process of its own."""
    video, truth = render(Scene("cross", "waypoints", "textured", 0.1), n_frames, 100)
    frames = evenly(n_frames, n_annotated or n_frames // 100)
    with tempfile.TemporaryDirectory() as scratch:
        pool, marks, out = (Path(scratch, name) for name in ("v.npy", "marks.csv", "t.parquet"))
        np.save(pool, video)
        del video
        pd.DataFrame({"id": frames, "x": truth[frames, 0], "y": truth[frames, 1]}).to_csv(
            marks, index=False
        )
        cost = timed("dal", "track", pool, "--annotations", marks, "-n", 20, "--out", out)
        estimate = pd.read_parquet(out)[["predicted_x", "predicted_y"]].to_numpy()
    return {"frames": n_frames, **vars(cost), "error": distance(estimate, truth)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["error", "selection", "length"])
    parser.add_argument("--tuning", action="store_true", help="the scenes that chose the defaults")
    parser.add_argument("--scenes", type=int, nargs="+", default=range(len(HELD_OUT)))
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--frames", type=int, nargs="+", default=[25_000, 50_000, 100_000])
    parser.add_argument("--annotated", type=int, help="for length; 1%% of the frames by default")
    options = parser.parse_args()
    if options.what == "length":
        print(pd.DataFrame(length(n, options.annotated) for n in options.frames).round(2))
        return
    measure = error if options.what == "error" else selection
    scenes, first_seed = (TUNING, 0) if options.tuning else (HELD_OUT, 100)
    results = {
        (str(scenes[index]), seed): measure(scenes[index], first_seed + 10 * seed + index)
        for index in options.scenes
        for seed in range(options.seeds)
    }
    table = pd.DataFrame(results.values(), results.keys())
    print(table.round(2).to_string(), table.groupby(level=0).mean().round(2).to_string(), sep="\n")
    print("Geometric means:", np.exp(np.log(table).mean()).round(3).to_dict())


if __name__ == "__main__":
    main()
