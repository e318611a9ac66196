"""A table's own numbers as the inputs: vectors or, as Kaggle ships MNIST, the pixels of grey images."""

import math
from collections.abc import Sequence

import numpy as np

from pixelfit.data.alignment import TableBlock
from pixelfit.data.feature_table import Block, FeatureTable
from pixelfit.data.items import Images
from pixelfit.data.tables.assignment import Roles
from pixelfit.data.tables.headings import PIXEL, shown
from pixelfit.data.tables.numbers import NOT_A_NUMBER, is_gap, is_number
from pixelfit.data.tables.sheet import Column, Sheet, stacked
from pixelfit.linalg.rows import blocks
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.text import quoted


def numeric_source(roles: Roles) -> Images | FeatureTable:
    """The columns of features. A blank cell is NaN."""
    sheet, features = roles.sheet, roles.taken["features"]
    if not features:
        raise InputError(
            f"No column names images or holds features. The columns are: {shown(sheet.headings)}. "
            "Expected columns such as image and label, or a label and numbers, with commas, semicolons, "
            "tabs or spaces between them. Name a column of images with --image-column."
        )
    faults = {column.heading: _fault(sheet, column) for column in features if column.numbers is None}
    sound = [column for column in features if column.numbers is not None]
    # A model may not need the faulty columns of its input, so they are refused only once it asks for them.
    if faults and not (roles.request.predicting and sheet.has_header and sound):
        raise InputError(next(iter(faults.values())))
    features = sound
    if (grid := _pixel_grid(features)) is not None:
        pixels = stacked([features[place] for place in grid.ravel().tolist()])
        if not _has_gaps(pixels):
            return Images(pixels.reshape(-1, *grid.shape))
        roles.notes.append("Some pixels are blank, so the rows were read as vectors, not as images.")
    X = stacked(features)
    if not sheet.has_header:
        return FeatureTable.of(Block(X, gaps=_has_gaps(X)))
    unused = {column for role, columns in roles.taken.items() if role != "features" for column in columns}
    spare = {c.heading: _spare_numbers(c) for c in unused if c.numbers is not None or c.is_blank}
    headings = tuple(column.heading for column in features)
    return FeatureTable.of(TableBlock(X, headings=headings, gaps=_has_gaps(X), spare=spare, faults=faults))


def _spare_numbers(column: Column) -> NumpyArray:
    return np.full(column.length, np.nan, np.float32) if column.numbers is None else column.numbers.copy()


def _has_gaps(X: NumpyArray) -> bool:
    return X.dtype.kind == "f" and any(np.isnan(X[rows]).any() for rows in blocks(len(X), X.shape[1]))


def _fault(sheet: Sheet, column: Column) -> str:
    """Which cell keeps a column from being numbers, and what to do."""
    if column.fault:
        row, cell, why = column.fault
    else:
        row = next((n for n, text in enumerate(column.texts) if not (is_number(text) or is_gap(text))), 0)
        cell, why = column.texts[row], NOT_A_NUMBER
    return (
        f"{sheet.where(row).capitalize()} has {quoted([cell])} in column {quoted([column.heading])}, {why}, "
        "or leave the column out with --ignore-columns."
    )


def _pixel_grid(features: Sequence[Column]) -> NumpyArray | None:
    """The (H, W) place of each pixel in `features`, if they are named pixel0, pixel1... or 1x1, 1x2..."""
    matches = [PIXEL.fullmatch(column.heading) for column in features]
    places = [tuple(int(number) for number in match.groups() if number) for match in matches if match]
    if len(places) < 4 or len(set(places)) < len(features) or len(set(map(len, places))) > 1:
        return None
    side = math.isqrt(len(places))
    shape = [side, side] if len(places[0]) == 1 else [len(set(axis)) for axis in zip(*places, strict=True)]
    if math.prod(shape) != len(places):
        return None
    return np.array(sorted(range(len(places)), key=places.__getitem__)).reshape(shape)
