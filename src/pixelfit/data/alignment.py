"""Matching a table's columns to those of another, by their headings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from pixelfit.data.feature_table import Block, FeatureTable
from pixelfit.data.items import Items
from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.text import quoted


@dataclass(frozen=True, eq=False)
class TableBlock(Block):
    """A table's features, and the numeric columns that were left out of them.

    Cells decide what is left out, so a small test table may leave out a column that a model needs.
    """

    spare: Mapping[str, NumpyArray] = field(default_factory=dict)
    faults: Mapping[str, str] = field(default_factory=dict)  # by heading, why a column is not numbers

    def take(self, rows: Indices) -> "TableBlock":
        taken = super().take(rows)
        assert isinstance(taken, TableBlock)
        return replace(taken, spare={name: cells[rows] for name, cells in self.usable_spare.items()})

    @property
    def usable_spare(self) -> dict[str, NumpyArray]:
        """Nothing, once the rows of other tables have been added."""
        return {name: cells for name, cells in self.spare.items() if len(cells) == len(self.rows)}


def headings_of(items: Items) -> tuple[str, ...] | None:
    """The names of the columns, if the items are the rows of a table."""
    return items.source.block.headings if isinstance(items.source, FeatureTable) else None


def align_columns(items: Items, headings: Sequence[str] | None) -> Items:
    """`items` with exactly these columns, in this order. Input that names no columns is left as it is."""
    own = headings_of(items)
    if headings is None or own is None or own == tuple(headings):
        return items
    table = items.source
    assert isinstance(table, FeatureTable)
    spare = {}
    if isinstance(table.block, TableBlock):
        spare = table.block.usable_spare
        if fault := next(filter(None, map(table.block.faults.get, headings)), None):
            raise InputError(fault)
    extra = [name for name in headings if name not in own and name in spare]
    position = {name: index for index, name in enumerate((*own, *extra))}
    if missing := [name for name in headings if name not in position]:
        raise InputError(f"The table lacks the columns {quoted(missing, 10)}. It has: {quoted(own, 10)}.")
    if len(set(own)) < len(own) or len(set(headings)) < len(headings):
        raise InputError("The table's columns are in another order, and some share a name. Rename them.")
    rows = (
        np.column_stack([table.block.rows, *(spare[name] for name in extra)]) if extra else table.block.rows
    )
    gaps = table.block.gaps or any(np.isnan(spare[name]).any() for name in extra)
    rows = rows.take([position[name] for name in headings], axis=1)
    block = replace(table.block, rows=rows, headings=tuple(headings), gaps=gaps)
    return replace(items, source=replace(table, blocks={block.name: block}))
