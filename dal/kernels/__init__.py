"""Kernel blocks, and features whose inner products approximate them."""

from dal.kernels.rbf import rbf

__all__ = ["rbf"]
