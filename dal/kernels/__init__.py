"""Kernel blocks, and features whose inner products approximate them."""

from dal.kernels.deformation import damping, deform, roughness
from dal.kernels.features import FeatureMap, nystroem
from dal.kernels.functions import Kernel, check_kernel, check_positive, choose_kernel
from dal.kernels.products import kernel_product
from dal.kernels.rbf import rbf

__all__ = [
    "FeatureMap",
    "Kernel",
    "check_kernel",
    "check_positive",
    "choose_kernel",
    "damping",
    "deform",
    "kernel_product",
    "nystroem",
    "rbf",
    "roughness",
]
