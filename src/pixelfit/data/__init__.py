"""From whatever a caller gives as data, to items."""

from pixelfit.data.alignment import align_columns
from pixelfit.data.items import Dataset, Items
from pixelfit.data.sources import Source, read_data, read_dataset, read_inputs

__all__ = ["Dataset", "Items", "Source", "align_columns", "read_data", "read_dataset", "read_inputs"]
