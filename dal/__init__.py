"""Active learning for millions of rows: what to label next, and the labels of the rest."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that `dal --help` does not wait for NumPy and Dask.
_HOMES = {
    "select": "dal.pipeline",
    "predict": "dal.pipeline",
    "Study": "dal.study",
    "DalError": "dal.errors",
    "DalWarning": "dal.errors",
}
_PACKAGES = ("design", "errors", "kernels", "learn", "openset", "report", "simulate", "spectral")


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"dal.{name}")
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'dal' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*_HOMES, *_PACKAGES, "__version__"])
