"""The durable history of rows, labels and rounds."""

from dal.study.imports import Imported
from dal.study.study import Study

__all__ = ["Imported", "Study"]
