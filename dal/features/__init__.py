"""Dense features from texts and from sparse matrices."""

from dal.features.featuriser import Featuriser, featuriser_from, fit_text
from dal.features.sparse import fit_sparse

__all__ = ["Featuriser", "featuriser_from", "fit_sparse", "fit_text"]
