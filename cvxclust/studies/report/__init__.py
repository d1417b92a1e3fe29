"""One self-contained HTML page for the result of ``cluster`` or ``rank``."""

from cvxclust.studies.report.page import Report, make_report

__all__ = ["Report", "make_report"]
