"""Pictures of recordings: a web page, a Perfetto trace or a Graphviz graph."""

from ringprint.report.writing import Report, write_report

__all__ = ["Report", "write_report"]
