"""Cells of text as numbers, in any country's spelling."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from unicodedata import normalize

import numpy as np

from pixelfit.runtime.arrays import NumpyArray

_NUMBER = re.compile(r"\s*[+\-−]?(\d[\d.,]*|[.,]\d+)(e[+-]?\d+)?\s*|\s*[+-]?(nan|inf)\s*", re.IGNORECASE)
_THOUSANDS = re.compile(r"\s*[+\-−]?[1-9]\d{0,2},\d{3}\s*")
# What people, R, SAS, SQL and spreadsheets write where a measurement is missing.
_GAPS = frozenset(
    {"", "?", "-", "--", "–", "—", ".", "na", "n/a", "n.a.", "<na>", "nan", "null", "\\n", "none", "missing"}
    | {"unknown", "#n/a", "#div/0!", "#value!", "#num!", "#null!"}
)
_TRUTHS = {"true": "1", "false": "0"}
SEPARATOR = "\x1f"  # joins a row's cells for NumPy's parser

NOT_A_NUMBER = "which is not a plain, finite number. Correct it, or empty the cell"
_COMMA = (
    "where the comma could mark decimals or thousands. "
    "Write numbers with a decimal point and nothing between thousands"
)


def is_number(cell: str) -> bool:
    """Whether a cell looks like a number."""
    return bool(_NUMBER.fullmatch(cell))


def is_gap(cell: str) -> bool:
    """Whether a cell among numbers stands for a missing one."""
    return cell.strip().lower() in _GAPS


def mostly_numbers(cells: Sequence[str]) -> bool:
    """Whether these cells come from a column of numbers. True and false count as 1 and 0."""
    filled = [cell for cell in cells if not is_gap(cell)]
    return 2 * sum(is_number(cell) or cell.strip().lower() in _TRUTHS for cell in filled) > len(filled)


def narrowed(values: NumpyArray) -> NumpyArray:
    """`values` as uint8 where they allow it, which is an eighth of the memory for a table of pixels."""
    if not values.size or not (values.min() >= 0 and values.max() <= 255):
        return values
    narrow = values.astype(np.uint8)
    return narrow if (narrow == values).all() else values


@dataclass
class NumberParser:
    """Parses a table block by block. A column's first bad cell is kept, and matters only if it is used."""

    width: int
    rows_done: int = 0
    has_points: bool = False
    has_decimal_commas: bool = False
    commas: dict[int, tuple[int, str]] = field(default_factory=dict)  # by column: the row and the cell
    bad: dict[int, tuple[int, str]] = field(default_factory=dict)

    def parse(self, lines: list[str]) -> NumpyArray:
        """Rows of cells joined by `SEPARATOR`, as float64 with NaN for gaps and for bad cells."""
        values = _all_at_once(lines, self.width)
        self.has_points = self.has_points or any("." in line for line in lines)
        for row, line in enumerate(lines, self.rows_done):
            if "," in line and (self.has_points or not self.has_decimal_commas):
                self._note_commas(row, line)
        if values is None:
            values = self._cell_by_cell(lines)
        self.rows_done += len(lines)
        return values

    def faults(self) -> dict[int, tuple[int, str, str]]:
        """By column: the row, the cell, and what is wrong with it."""
        doubtful = self.commas if self.has_points or not self.has_decimal_commas else {}
        return {column: (*place, _COMMA) for column, place in doubtful.items()} | {
            column: (*place, NOT_A_NUMBER) for column, place in self.bad.items()
        }

    def _note_commas(self, row: int, line: str) -> None:
        for column, cell in enumerate(line.split(SEPARATOR)):
            if "," in cell:
                self.commas.setdefault(column, (row, cell))
                self.has_decimal_commas |= not _THOUSANDS.fullmatch(cell)

    def _cell_by_cell(self, lines: list[str]) -> NumpyArray:
        values = np.empty((len(lines), self.width))
        for row, line in enumerate(lines):
            cells = line.split(SEPARATOR, self.width - 1)
            numbers = list(map(_one_number, cells))
            if None in numbers:
                for column in (column for column, number in enumerate(numbers) if number is None):
                    self.bad.setdefault(column, (self.rows_done + row, cells[column]))
            values[row] = numbers
        return values


def _in_plain_spelling(text: str) -> str:
    return text.replace(",", ".").replace("−", "-")


def _all_at_once(lines: list[str], width: int) -> NumpyArray | None:
    """None if any cell needs a closer look."""
    if not all(map(str.strip, lines)):
        return None
    try:
        values = np.loadtxt(map(_in_plain_spelling, lines), comments=None, delimiter=SEPARATOR, ndmin=2)
    except ValueError:
        return None
    return values if values.shape == (len(lines), width) and not np.isinf(values).any() else None


def _one_number(cell: str) -> float | None:
    try:
        number = float(cell)
    except ValueError:
        if is_gap(cell):
            return np.nan
        try:
            number = float(_TRUTHS.get(cell.strip().lower()) or _in_plain_spelling(normalize("NFKC", cell)))
        except ValueError:
            return None
    return None if "_" in cell or abs(number) == np.inf else number
