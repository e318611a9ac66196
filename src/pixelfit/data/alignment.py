"""Matching a table's columns to those of another, by their headings."""

from collections.abc import Sequence
from dataclasses import replace

from pixelfit.data.feature_table import FeatureTable
from pixelfit.data.items import Items
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.text import quoted


def headings_of(items: Items) -> tuple[str, ...] | None:
    """The names of the columns, if the items are the rows of a table."""
    return items.source.block.headings if isinstance(items.source, FeatureTable) else None


def align_columns(items: Items, headings: Sequence[str] | None) -> Items:
    """`items` with exactly these columns, in this order. Input that names no columns is left as it is."""
    own = headings_of(items)
    if headings is None or own is None or own == tuple(headings):
        return items
    position = {name: index for index, name in enumerate(own)}
    if missing := [name for name in headings if name not in position]:
        raise InputError(f"The table lacks the columns {quoted(missing, 10)}. It has: {quoted(own, 10)}.")
    if len(position) < len(own) or len(set(headings)) < len(headings):
        raise InputError("The table's columns are in another order, and some share a name. Rename them.")
    table = items.source
    assert isinstance(table, FeatureTable)
    rows = table.block.rows.take([position[name] for name in headings], axis=1)
    block = replace(table.block, rows=rows, headings=tuple(headings))
    return replace(items, source=replace(table, blocks={block.name: block}))
