"""Which rows are of no known class."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from dal.graph import Space
from dal.learn import Labelled
from dal.openset.auto import auto_novelty
from dal.openset.novelty import DEFAULT_RATE, Novelty, check_rate
from dal.openset.reach import beyond_reach, distance_to
from dal.openset.srosr import srosr_novelty
from dal.openset.wsvm import wsvm_novelty

# The array is `distance_to(space, labelled.nodes)`.
Method = Callable[[Space, Labelled, np.ndarray], Novelty]
OPEN_SET: dict[str, Method] = {"auto": auto_novelty, "wsvm": wsvm_novelty, "srosr": srosr_novelty}

# Estimators load on first use, as importing scikit-learn would cost every command a second.
_ESTIMATORS = ["Auto", "SROSR", "WSVM"]

__all__ = ["DEFAULT_RATE", "OPEN_SET", "Novelty", "beyond_reach", "check_rate", "distance_to"]
__all__ += _ESTIMATORS


def __getattr__(name: str) -> Any:
    if name in _ESTIMATORS:
        return getattr(import_module("dal.openset.estimators"), name)
    raise AttributeError(f"module 'dal.openset' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
