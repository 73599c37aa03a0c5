"""Pictures of a study: one self-contained HTML page."""

from dal.report.page import write_report

__all__ = ["write_report"]
