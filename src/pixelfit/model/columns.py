"""A table's columns are matched by name, never by position."""

from dataclasses import replace

import numpy as np

from pixelfit.data.dataset import Part
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.text import listed


def in_column_order(part: Part, columns: tuple[str, ...] | None) -> Part:
    """`part` with just the `columns` of the training table, in their order. Arrays have no names to match."""
    if columns is None or part.columns in (None, columns):
        return part
    place = {name: index for index, name in enumerate(part.columns or ())}
    if missing := [name for name in columns if name not in place]:
        raise InputError(f"The table lacks columns that the model was trained on: {listed(missing)}.")
    rows = np.reshape(part.inputs, (len(part), -1))[:, [place[name] for name in columns]]
    return replace(part, inputs=rows, columns=columns)
