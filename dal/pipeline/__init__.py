"""One round, with one cache of derived arrays. It serves both the functions and a study."""

from dal.graph import Scaling
from dal.pipeline.functions import predict, select
from dal.pipeline.pipeline import Pipeline
from dal.pipeline.prepare import prepare
from dal.pipeline.steering import check_prediction, check_request

__all__ = [
    "Pipeline",
    "Scaling",
    "check_prediction",
    "check_request",
    "predict",
    "prepare",
    "select",
]
