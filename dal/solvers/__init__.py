"""Iterative solvers over a product callable. Every result says whether it converged."""

from dal.solvers.cg import Solution, conjugate_gradients
from dal.solvers.preconditioner import Level, Preconditioner

__all__ = ["Level", "Preconditioner", "Solution", "conjugate_gradients"]
