"""One round, with one cache of derived arrays. It serves both the functions and a study."""

from dal.graph import Scaling
from dal.pipeline.functions import predict, select
from dal.pipeline.pipeline import Pipeline
from dal.pipeline.prepare import prepare

__all__ = ["Pipeline", "Scaling", "predict", "prepare", "select"]
