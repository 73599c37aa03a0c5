"""Fits the default regression model, and asks it about every node."""

from dataclasses import dataclass

import numpy as np

from dal.blocks import Blocks, evenly_spaced
from dal.graph import Space
from dal.learn.regression.columns import column_units
from dal.learn.regression.covariance import Covariance
from dal.learn.regression.evidence import Settings
from dal.learn.regression.process import Process, fit_process, foreseeable
from dal.learn.regression.values import Estimates, Measured, standardised
from dal.learn.regression.warp import wild
from dal.progress import stage

SAMPLE_ROWS, SAMPLE_FLOATS = 4000, 4 << 20
# On a large pool the variances come from fewer directions, at about this many products in all.
VARIANCE_PRODUCTS, FEWEST_DIRECTIONS = 2e11, 256
# Even a wild label stays finite when it is standardised.
WILDEST = 1e100


@dataclass(frozen=True, eq=False)
class Findings(Estimates):
    """Arrays only, so that they can be cached."""

    magnification: np.ndarray  # for each node; see `Process`
    # For each label, what the others say of it: the mean, the standard deviation and the surprise.
    left_out: np.ndarray
    units: np.ndarray
    relevance: np.ndarray
    shape: np.ndarray

    @property
    def covariance(self) -> Covariance:
        return Covariance(self.units, self.relevance, self.shape)


def fit_auto(space: Space, measured: Measured) -> Findings:
    """While no two labels differ nothing says how far a guess may be off, so `std` is NaN."""
    n_nodes, values = space.layout.n_nodes, measured.values
    size = min(SAMPLE_ROWS, SAMPLE_FLOATS // space.n_columns)
    sample = space.features.take(evenly_spaced(n_nodes, size))
    rows = space.features.take(measured.nodes)
    settings = Settings.prior(*column_units(sample, rows))
    if len(np.unique(values)) < 2:
        mean, std = np.full(n_nodes, values[0] if len(values) else np.nan), np.full(n_nodes, np.nan)
        left_out = np.outer(values, [1, np.nan, 0])
        return Findings(mean, std, np.ones(n_nodes), left_out, **vars(settings.covariance))
    trusted = ~wild(values)
    trusted |= foreseeable(settings, rows, ~trusted)
    _, centre, unit = standardised(values[trusted])
    with np.errstate(over="ignore"):
        labels = (values / unit - centre / unit).clip(-WILDEST, WILDEST)
    with stage("Fitting the model", passes=3):
        process, left = fit_process(settings, rows, labels, trusted)
    with stage("Scoring every row"):
        rank = int(VARIANCE_PRODUCTS / (n_nodes * len(process.posterior.landmarks)))
        shared = Blocks.of([process.cut_to(max(rank, FEWEST_DIRECTIONS), sample)], [1])
        mean, std, magnification = space.features.map(_ask, shared).gather().T
    alone, spread = process.unwarped(*left)
    left_out = np.c_[centre + unit * alone, unit * spread, process.surprise(labels, left)]
    covariance = vars(process.posterior.covariance)
    return Findings(centre + unit * mean, unit * std, magnification.copy(), left_out, **covariance)


def _ask(rows: np.ndarray, process: Process) -> np.ndarray:
    return process(rows)
