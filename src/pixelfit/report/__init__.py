"""The HTML report."""

from pixelfit.report.contents import Report, Scored
from pixelfit.report.page import render

__all__ = ["Report", "Scored", "render"]
