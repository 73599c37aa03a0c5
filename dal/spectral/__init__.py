"""Projections and cuts of a pool, from no labels or a few."""

from importlib import import_module
from typing import Any

# They load on first use, as importing scikit-learn would cost the commands a second.
__all__ = ["AverageGap", "KernelPCA", "NormalizedCut", "SemidefiniteCut"]


def __getattr__(name: str) -> Any:
    if name in __all__:
        return getattr(import_module("dal.spectral.estimators"), name)
    raise AttributeError(f"module 'dal.spectral' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
