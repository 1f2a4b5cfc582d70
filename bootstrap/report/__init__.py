"""One self-contained page that says how good a model is, and what to fix."""

from bootstrap.report.data import ReportData
from bootstrap.report.page import write_report

__all__ = ["ReportData", "write_report"]
