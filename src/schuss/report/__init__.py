"""Pages that present a model, a table or its segments. Each is one HTML file that opens offline."""

from schuss.report.description import write_description
from schuss.report.model_page import write_report
from schuss.report.segments import write_segments

__all__ = ["write_description", "write_report", "write_segments"]
