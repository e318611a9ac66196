"""A table's columns in memory, the same whether they came from text, JSON lines, Parquet or a data frame."""

import json
import os
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import groupby
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from pixelfit.data.items import Skipped
from pixelfit.data.tables.headings import plain, words
from pixelfit.data.tables.numbers import NOT_A_NUMBER, NumberParser, mostly_numbers
from pixelfit.runtime.arrays import Indices, NumpyArray

# A column's role is judged from 20 runs of 500 rows, so a million rows cost no more than ten thousand.
_RUNS, _RUN_ROWS = 20, 500
_GLANCE = 64  # rows enough to tell numbers from words, and whole numbers from fractions
_YES = frozenset({"1", "true", "yes", "y", "x", "✓"})
_NO = frozenset({"0", "false", "no", "n"})


@dataclass(frozen=True, eq=False)
class Column:
    """One column. Its cells are spelled out only when asked for, since most columns are only numbers."""

    heading: str
    length: int
    spell: Callable[[], list[str]]
    matrix: NumpyArray | None = None  # (N, K) numbers with NaN for gaps, shared with other columns
    place: int = 0  # in `matrix`
    fault: tuple[int, str, str] | None = None  # a cell that is no number: its row, its text, and why
    holds_classes: bool = False  # whether the file itself says so

    @cached_property
    def texts(self) -> list[str]:
        """Every cell, with "" for a blank."""
        return self.spell()

    @property
    def name(self) -> str:
        return plain(self.heading)

    @property
    def words(self) -> frozenset[str]:
        return frozenset(words(self.heading))

    @property
    def numbers(self) -> NumpyArray | None:
        """Every cell, if each is a number or a gap."""
        return None if self.matrix is None or self.fault else self.matrix[:, self.place]

    @cached_property
    def is_fractional(self) -> bool:
        """Whether it holds numbers that are not whole, as measurements do and names do not."""
        if self.numbers is None or self.numbers.dtype.kind != "f":
            return False
        samples = (self.numbers[:_GLANCE], self.numbers[:: max(1, self.length // _GLANCE)])
        return any((np.abs(sample - np.round(sample)) > 0).any() for sample in samples)

    @cached_property
    def _distinct(self) -> tuple[list[str], Indices]:
        rows = sampled_rows(self.length)
        if self.numbers is None:
            cells = [self.texts[row] for row in rows.tolist()]
            values = sorted(set(cells) - {""})
            code = {value: index for index, value in enumerate(values)} | {"": -1}
            return values, np.array([code[cell] for cell in cells], np.intp)
        numbers, codes = self.numbers[rows], np.full(len(rows), -1, np.intp)
        distinct, codes[~np.isnan(numbers)] = np.unique(numbers[~np.isnan(numbers)], return_inverse=True)
        return [str(value).removesuffix(".0") for value in distinct.tolist()], codes

    @property
    def values(self) -> list[str]:
        """The distinct cells of the sampled rows, in order, without the blank."""
        return self._distinct[0]

    @property
    def codes(self) -> Indices:
        """For each sampled row, its cell's place in `values`, or -1 for a blank."""
        return self._distinct[1]

    @property
    def rows_per_value(self) -> float:
        return float((self.codes >= 0).sum()) / max(1, len(self.values))

    @cached_property
    def is_blank(self) -> bool:
        return self.matrix is None and not any(self.texts)

    @cached_property
    def flags(self) -> NumpyArray | None:
        """Every cell as 1, 0, -1 or NaN, if the column holds nothing but yes and no in some spelling."""
        if self.numbers is not None:
            if self.is_fractional or self.numbers[:_GLANCE].max() > 1:
                return None
            only_flags = (np.isin(self.numbers, (-1, 0, 1)) | np.isnan(self.numbers)).all()
            return self.numbers.astype(np.float32) if only_flags else None
        if not self.values or not {value.lower() for value in self.values} <= _YES | _NO:
            return None
        meaning = dict.fromkeys(_YES, 1.0) | dict.fromkeys(_NO, 0.0) | {"": np.nan}
        cells = [meaning.get(text.lower()) for text in self.texts]
        return None if None in cells else np.array(cells, np.float32)


@dataclass(frozen=True, eq=False)
class Sheet:
    """Columns of one length, and where they came from."""

    columns: Sequence[Column]
    path: Path | None = None  # None for a data frame
    lines: Sequence[int] | None = None  # of each row, in a file of text
    has_header: bool = True  # without one, the headings are "1", "2" and so on
    skipped: tuple[Skipped, ...] = ()

    def __len__(self) -> int:
        return self.columns[0].length

    @property
    def headings(self) -> list[str]:
        return [column.heading for column in self.columns]

    def where(self, row: int) -> str:
        """A row, as a message names it."""
        return f"row {row} (counting from 0)" if self.lines is None else f"line {self.lines[row]}"


@lru_cache(maxsize=4)
def sampled_rows(length: int) -> Indices:
    """The rows that a column's role is judged from. Neighbours stay together, since their order tells."""
    if length <= _RUNS * _RUN_ROWS:
        return np.arange(length)
    starts = np.linspace(0, length - _RUN_ROWS, _RUNS).astype(np.intp)
    return (starts[:, None] + np.arange(_RUN_ROWS)).ravel()


def stacked(columns: Sequence[Column]) -> NumpyArray:
    """The (N, D) numbers of these columns. A whole matrix is not copied."""
    pieces = []
    for _, run in groupby(columns, key=lambda column: id(column.matrix)):
        first, *rest = run
        assert first.matrix is not None
        places = [column.place for column in (first, *rest)]
        whole = places == list(range(first.matrix.shape[1]))
        pieces.append(first.matrix if whole else first.matrix.take(places, axis=1))
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces, axis=1)


def text_column(heading: str, texts: list[str]) -> Column:
    """A column of text, with its numbers too if that is what most of its cells are."""
    filled = [text for text in texts if text]
    if not mostly_numbers(filled[:: max(1, len(filled) // _GLANCE)]):
        return Column(heading, len(texts), lambda: texts)
    parser = NumberParser(1)
    return Column(heading, len(texts), lambda: texts, parser.parse(texts), 0, parser.faults().get(0))


def matrix_columns(headings: Sequence[str], matrix: NumpyArray) -> list[Column]:
    """A column for each one of an (N, K) array of numbers."""

    def spell(place: int) -> list[str]:
        return list(map(_text, matrix[:, place].tolist()))

    faults = {}
    if matrix.dtype.kind == "f":
        for place in np.flatnonzero(np.isinf(matrix).any(axis=0)).tolist():
            faults[place] = (int(np.isinf(matrix[:, place]).argmax()), "inf", NOT_A_NUMBER)
    numbers = matrix.view(np.uint8) if matrix.dtype == bool else matrix
    return [
        Column(heading, len(matrix), partial(spell, place), numbers, place, faults.get(place))
        for place, heading in enumerate(headings)
    ]


def typed_columns(heading: str, values: NumpyArray | list[Any]) -> list[Column]:
    """Python's or NumPy's values as one column or, where each is a vector, as one for each of its places."""
    if isinstance(values, np.ndarray):
        if values.dtype.kind in "biuf":
            places = [heading] if values.ndim == 1 else [f"{heading}_{n}" for n in range(values.shape[1])]
            return matrix_columns(places, values.reshape(len(values), -1))
        values = values.tolist() if values.dtype.kind in "OSU" else values.astype(str).tolist()
    if (vectors := _vectors(values)) is not None:
        return typed_columns(heading, vectors)
    if all(isinstance(value, Real) for value in values) and np.array(values).dtype != object:
        return typed_columns(heading, np.array(values))
    return [text_column(heading, list(map(_text, values)))]


def _vectors(values: Sequence[Any]) -> NumpyArray | None:
    """Lists of numbers of one length, unless they could as well be lists of a few class numbers."""
    if not all(isinstance(value, list | np.ndarray) and len(value) == len(values[0]) for value in values):
        return None
    try:
        vectors = np.array(values)
    except ValueError:
        return None
    if vectors.ndim != 2 or vectors.shape[1] < 2 or vectors.dtype.kind not in "biuf":
        return None
    repeats = (np.diff(np.sort(vectors[:_GLANCE].astype(float))) == 0).any()
    return vectors if vectors.dtype.kind == "f" or repeats or vectors.max() <= 1 else None


def _text(value: Any) -> str:
    """A value as a CSV file would hold it. A list is written as JSON."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value.strip())
    if isinstance(value, list | tuple | set | np.ndarray):
        return json.dumps(list(map(_text, value)), ensure_ascii=False)
    if isinstance(value, bytes | os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, float) and value.is_integer():  # whole numbers turn into floats beside a gap
        return str(int(value))
    return "" if re.fullmatch("None|nan|<NA>|NaT", text := str(value)) else text
