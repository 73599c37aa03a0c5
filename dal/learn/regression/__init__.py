"""Models whose labels are numbers."""

from collections.abc import Callable

from dal.graph import Space
from dal.learn.regression.process import estimate_all
from dal.learn.regression.rls import fit_rls
from dal.learn.regression.values import Estimates, Measured

Regressor = Callable[[Space, Measured], Estimates]
REGRESSORS: dict[str, Regressor] = {"auto": estimate_all, "rls": fit_rls}

__all__ = ["REGRESSORS", "Estimates", "Measured", "Regressor"]
