"""Iterative solvers over a product callable. Every result says whether it converged."""

from dal.solvers.cg import Solution, conjugate_gradients

__all__ = ["Solution", "conjugate_gradients"]
