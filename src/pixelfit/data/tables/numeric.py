"""A table of a label and numeric columns, as Kaggle ships MNIST."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from operator import itemgetter

import numpy as np

from pixelfit.data.feature_table import Block, FeatureTable
from pixelfit.data.items import Dataset, Images, Items, Request, Skipped
from pixelfit.data.labels import text_labels
from pixelfit.data.lazy import RowNumbers
from pixelfit.data.merge import subset
from pixelfit.data.splits import split_rows
from pixelfit.data.tables.columns import (
    ID_NAMES,
    IMAGE_NAMES,
    LABEL_NAMES,
    headings,
    label_column,
    named,
    plain,
)
from pixelfit.data.tables.delimited import Row, Table, is_number, role_in, text_of
from pixelfit.linalg.rows import BLOCK_VALUES
from pixelfit.runtime.arrays import Numbers
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.progress import note

_PIXEL = re.compile(r"pixel[ _]?(\d+)|(\d+)x(\d+)", re.IGNORECASE)
_THOUSANDS = re.compile(r"\s*[+\-−]?[1-9]\d{0,2},\d{3}\s*")
_QUANTITY = re.compile(r"\W*\d")
_TOTALS = frozenset({"total", "totals", "grandtotal", "sum"})
_SEPARATOR = "\x1f"  # joins a row's numbers for NumPy's parser


def numeric_columns(table: Table) -> list[int]:
    """The columns whose first cells are mostly numbers."""
    cells = (table.seen(column) for column in range(len(table.columns)))
    return [c for c, seen in enumerate(cells) if 2 * sum(map(is_number, seen)) > len(seen)]


def read_numeric_table(table: Table, request: Request) -> Dataset:
    """Rows of vectors or, where the columns are named as pixels, of grey images."""
    group, split = table.group_column(), table.split_column()
    label, features = _choose_columns(table, request, {group, split})
    grid = _pixel_grid(table.columns, features)
    parser = _Parser(table, features if grid is None else grid.ravel().tolist())

    blocks, labels, groups, roles = [], [], [], []
    rows = table.rows()
    while block := list(islice(rows, max(1, BLOCK_VALUES // len(table.columns)))):
        blocks.append(parser.parse(block))
        last = block[-1]
        labels += [] if label is None else [text_of(row.cells[label]) for row in block]
        groups += [] if group in (None, label) else [text_of(row.cells[group or 0]) for row in block]
        roles += [] if split is None else [role_in(row, split) for row in block]
    parser.check_commas()
    if not blocks:
        raise InputError("There is a header, but no rows below it.")

    X = np.concatenate(blocks)
    names = tuple(table.columns[c] for c in features) if table.header else None
    source = FeatureTable.of(Block(X, headings=names)) if grid is None else Images(X.reshape(-1, *grid.shape))
    part = Items(RowNumbers(range(len(X))), source, text_labels(labels), text_labels(groups))
    if (
        len(part) > 1
        and _TOTALS.intersection(map(plain, last.cells))
        and (not labels or labels.count(labels[-1]) == 1)
    ):
        totals = Skipped(part.names[-1], f"line {last.line} of {table.path} holds the columns' totals")
        part, roles = (
            replace(subset(part, np.arange(len(part)) < len(part) - 1), skipped=(totals,)),
            roles[:-1],
        )
    return split_rows(part, roles or None)


def _choose_columns(table: Table, request: Request, taken: set[int | None]) -> tuple[int | None, list[int]]:
    """The label's column and the features'. A row's number or name is never a feature."""
    columns, numeric = table.columns, set(numeric_columns(table))
    taken = taken | set(named(columns, ID_NAMES | IMAGE_NAMES))
    free = [c for c in range(len(columns)) if c not in taken and table.seen(c)]
    texts = [c for c in free if c not in numeric]
    pixels = [c for c in free if _PIXEL.fullmatch(columns[c])]
    beside_pixels = sorted(set(free) - set(pixels)) if _pixel_grid(columns, pixels) is not None else []
    y = [] if named(columns, {"x"}) else named(columns, {"y"})  # beside x, it is a coordinate
    label = label_column(columns, request, texts, beside_pixels, y)

    not_features = {label, *named(columns, LABEL_NAMES), *beside_pixels}
    # Numbers in a strange spelling, as (12) or 5 kg, are refused later rather than left out here.
    features = [
        c
        for c in free
        if c not in not_features and (c in numeric or any(map(_QUANTITY.match, table.seen(c))))
    ]
    if not features:
        raise InputError(
            f"No column names images or holds features. The columns are: {headings(columns)}. "
            "Expected columns such as image and label, or a label and numbers, "
            "with commas, semicolons or tabs between them."
        )
    if label is None and not request.predicting and _pixel_grid(columns, features) is None:
        raise InputError(
            f"No column is named label. The columns are: {headings(columns)}. "
            "Choose one, by name or by number from 1, with --label-column."
        )
    unused = set(range(len(columns))) - taken - set(features) - {label}
    if unused and not request.predicting:
        note(f"{table.path}: not using the columns {headings(columns[c] for c in sorted(unused))}.")
    return label, features


def _pixel_grid(columns: Sequence[str], features: Sequence[int]) -> Numbers | None:
    """The (H, W) column of each pixel, if `features` are named pixel0, pixel1... or 1x1, 1x2..."""
    matches = [_PIXEL.fullmatch(columns[c]) for c in features]
    places = [tuple(int(number) for number in match.groups() if number) for match in matches if match]
    if len(places) < 4 or len(set(places)) < len(features) or len(set(map(len, places))) > 1:
        return None
    side = math.isqrt(len(places))
    shape = [side, side] if len(places[0]) == 1 else [len(set(axis)) for axis in zip(*places, strict=True)]
    if math.prod(shape) != len(places):
        return None
    return np.array([column for _, column in sorted(zip(places, features, strict=True))]).reshape(shape)


@dataclass
class _Parser:
    """Turns cells into numbers, and remembers enough to tell a decimal comma from one between thousands."""

    table: Table
    features: Sequence[int]
    has_points: bool = False
    has_decimal_commas: bool = False
    first_comma: tuple[Row, int] | None = None

    def parse(self, block: Sequence[Row]) -> Numbers:
        pick = itemgetter(*self.features) if len(self.features) > 1 else lambda c: [c[self.features[0]]]
        lines = [_SEPARATOR.join(pick(row.cells)) for row in block]
        self.has_points |= any("." in line for line in lines)
        for row, line in zip(block, lines, strict=True):
            if not self.has_decimal_commas and "," in line:
                commas = [column for column in self.features if "," in row.cells[column]]
                self.first_comma = self.first_comma or (row, commas[0])
                self.has_decimal_commas = not all(_THOUSANDS.fullmatch(row.cells[c]) for c in commas)
        if (values := _numbers(lines, len(self.features))) is not None:
            return values
        row = next(
            row
            for row, line in zip(block, lines, strict=True)
            if _numbers([line], len(self.features)) is None
        )
        column = next(column for column in self.features if _numbers([row.cells[column]], 1) is None)
        raise InputError(
            f"{self._cell(row, column)}, which is not a plain, finite number. "
            "Correct it, or remove that line or that column."
        )

    def check_commas(self) -> None:
        if self.first_comma and (self.has_points or not self.has_decimal_commas):
            raise InputError(
                f"{self._cell(*self.first_comma)}, where the comma could mark decimals or thousands. "
                "Write numbers with a decimal point and nothing between thousands."
            )

    def _cell(self, row: Row, column: int) -> str:
        return f"Line {row.line} has {row.cells[column][:40]!r} in column {self.table.columns[column]!r}"


def _numbers(lines: Sequence[str], width: int) -> Numbers | None:
    """Joined cells as uint8 where they allow it, else as float64. None if any is not a finite number."""
    lines = [line.replace(",", ".").replace("−", "-") for line in lines]
    if not all(line.strip() for line in lines):
        return None
    try:
        values = np.loadtxt(lines, np.float64, comments=None, delimiter=_SEPARATOR, ndmin=2)
    except ValueError:
        return None
    if values.shape != (len(lines), width) or not np.isfinite(values).all():
        return None
    narrow = values.clip(0, 255).astype(np.uint8)
    return narrow if (narrow == values).all() else values
