"""Models whose labels are numbers."""

from collections.abc import Callable

from dal.graph import Space
from dal.learn.regression.auto import Findings, fit_auto
from dal.learn.regression.rls import fit_rls
from dal.learn.regression.values import Estimates, Measured

Regressor = Callable[[Space, Measured], Estimates]
REGRESSORS: dict[str, Regressor] = {"auto": fit_auto, "rls": fit_rls}

__all__ = ["REGRESSORS", "Estimates", "Findings", "Measured", "Regressor", "fit_auto"]
