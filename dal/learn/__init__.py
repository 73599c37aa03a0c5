"""Models that learn from a few labels and many unlabelled rows."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

from dal.graph import Space
from dal.learn.auto import fit_auto
from dal.learn.harmonic import fit_harmonic
from dal.learn.kernel_models import fit_kernel_mean
from dal.learn.manifold import fit_manifold
from dal.learn.poisson import fit_poisson
from dal.learn.scores import Guesses, Labelled
from dal.learn.tikhonov import HINGE, LOGISTIC, SQUARE
from dal.learn.tikhonov.classifier import fit_classes

Model = Callable[[Space, Labelled], Guesses]
MODELS: dict[str, Model] = {
    "auto": fit_auto,
    "harmonic": fit_harmonic,
    "poisson": fit_poisson,
    "laprls": partial(fit_manifold, SQUARE),
    "lapsvm": partial(fit_manifold, HINGE),
    "rls": partial(fit_classes, SQUARE),
    "svm": partial(fit_classes, HINGE),
    "logistic": partial(fit_classes, LOGISTIC),
    "kernel-mean": fit_kernel_mean,
}
WITHOUT_GRAPH = ("rls", "svm", "logistic", "kernel-mean")

# Estimators load on first use, as importing scikit-learn would cost every command a second.
_ESTIMATORS = {
    **dict.fromkeys(("Auto", "Harmonic", "Poisson"), "graph_estimators"),
    **dict.fromkeys(("KernelMean", "LapRLS", "LapSVM"), "kernel_estimators"),
    **dict.fromkeys(("RLS", "SVM", "Logistic", "RLSRegressor"), "tikhonov_estimators"),
    "Tracker": "tracking.estimator",
}

__all__ = ["MODELS", "WITHOUT_GRAPH", "Guesses", "Labelled", "Model"]
__all__ += _ESTIMATORS


def __getattr__(name: str) -> Any:
    if name in _ESTIMATORS:
        return getattr(import_module(f"dal.learn.{_ESTIMATORS[name]}"), name)
    raise AttributeError(f"module 'dal.learn' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
