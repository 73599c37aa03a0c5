"""Tikhonov regularisation: min Σᵢ V(f(xᵢ), yᵢ) + ridge |f|², for each column of the targets y.

f(x) = Σⱼ cⱼ k(x, xⱼ) + b, and b is not penalised. The loss V is the square, the hinge or the
logistic, which gives kernel ridge, the SVM with C = 1 / (2 ridge), or logistic regression.
"""

from dal.learn.tikhonov.fit import Solved, Tikhonov
from dal.learn.tikhonov.losses import HINGE, LOGISTIC, SQUARE, Loss, Targets

__all__ = ["HINGE", "LOGISTIC", "SQUARE", "Loss", "Solved", "Targets", "Tikhonov"]
