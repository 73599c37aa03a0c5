"""Iterative solvers over a product callable. Every result says whether it converged."""

from dal.solvers.cg import Solution, conjugate_gradients
from dal.solvers.lobpcg import Eigenpairs, least_eigenpairs
from dal.solvers.preconditioner import Level, Preconditioner, inverse_factor

__all__ = [
    "Eigenpairs",
    "Level",
    "Preconditioner",
    "Solution",
    "conjugate_gradients",
    "inverse_factor",
    "least_eigenpairs",
]
