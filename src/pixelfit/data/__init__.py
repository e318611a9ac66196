"""One reader a format."""

from pixelfit.data.dataset import Dataset, Part
from pixelfit.data.sources import Source, read_dataset, read_inputs
from pixelfit.data.tables.columns import align_columns

__all__ = ["Dataset", "Part", "Source", "align_columns", "read_dataset", "read_inputs"]
