"""One reader a format."""

from pixelfit.data.columns import align_columns
from pixelfit.data.dataset import Dataset, Part
from pixelfit.data.sources import Source, read_dataset, read_inputs

__all__ = ["Dataset", "Part", "Source", "align_columns", "read_dataset", "read_inputs"]
