"""Delimited text, as people and spreadsheets save it: finding the delimiter, the header and the rows."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from pixelfit.data.images.containers import has_image_suffix
from pixelfit.data.items import Request
from pixelfit.data.splits import role_of
from pixelfit.data.tables.columns import IMAGE_NAMES, LABEL_NAMES, SPLIT_NAMES, group_column, named, plain
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.text import unquote_cell

_DELIMITERS = "\t;|,"  # a tie goes to the earlier, since commas also turn up inside cells
_SAMPLE_ROWS = 60  # several times the longest title, and still instant
_NUMBER = re.compile(r"\s*[+\-−]?(\d[\d.,]*|[.,]\d+)(e[+-]?\d+)?\s*|\s*[+-]?(nan|inf)\s*", re.IGNORECASE)


class Row(NamedTuple):
    """One record of a table."""

    line: int
    cells: list[str]


@dataclass(frozen=True)
class Table:
    """A file's layout. Its rows stay in the file."""

    path: Path
    delimiter: str
    columns: tuple[str, ...]  # "1", "2" and so on where there is no header
    header: Row | None
    first_line: int
    sample: tuple[Row, ...]  # the first rows

    def rows(self) -> Iterator[Row]:
        """Every row of data, with exactly one cell a column."""
        width = len(self.columns)
        for row in _records(self.path, self.delimiter):
            if row.line < self.first_line or (self.header and row.cells == self.header.cells):
                continue
            if len(row.cells) != width:
                if _filled(row.cells[width:]):
                    raise InputError(
                        f"Line {row.line} has {len(row.cells)} cells, but the table has {width} columns. "
                        f"Put a cell that contains {self.delimiter!r} in double quotes."
                    )
                row = Row(row.line, (row.cells + [""] * width)[:width])
            yield row

    def seen(self, column: int) -> list[str]:
        """A column's first cells that are not blank."""
        return _filled([row.cells[column] for row in self.sample if column < len(row.cells)])

    def without_header(self) -> "Table":
        """This table, with what was taken for its header as its first row."""
        if self.header is None:
            return self
        columns = tuple(str(number + 1) for number in range(len(self.columns)))
        sample = (self.header, *self.sample)
        return replace(self, columns=columns, header=None, first_line=self.header.line, sample=sample)

    def group_column(self) -> int | None:
        """The column whose values keep rows in one fold."""
        return group_column(self.columns)

    def split_column(self) -> int | None:
        """The column that says which rows train and which are held out."""
        columns = named(self.columns, SPLIT_NAMES)
        return next((column for column in columns if any(map(role_of, self.seen(column)))), None)


def open_table(path: Path, request: Request) -> Table:
    """Work out the layout of a CSV or TSV file from its first rows."""
    samples = {delimiter: _sample(path, delimiter) for delimiter in _DELIMITERS}
    delimiter = max(_DELIMITERS, key=lambda d: _agreement(samples[d])[1])
    width, agreeing = _agreement(samples[delimiter])
    if not agreeing:
        delimiter = ","
    with closing(_records(path, delimiter)) as records:
        rows = list(islice(records, _SAMPLE_ROWS))
    if not rows:
        raise InputError("The file is empty. Expected a header, then one row an item.")
    if "\0" in "".join(rows[0].cells):
        raise _not_utf8()

    labels = LABEL_NAMES | ({plain(request.label_column or "")} - {""})
    header = _header(rows, width, labels)
    columns = [text_of(cell) for cell in header.cells]
    sample = tuple(row for row in rows if row.line > header.line)
    table = Table(path, delimiter, tuple(columns), header, header.line + 1, sample)
    if _is_data(header.cells):
        return replace(table, columns=("",) * max(width, len(columns))).without_header()
    if not sample:
        raise InputError("There is a header, but no rows below it.")
    return table


def text_of(cell: str) -> str:
    """What a cell says, without padding, a spreadsheet's quoting, or macOS's spelling of accents."""
    return unicodedata.normalize("NFC", unquote_cell(cell.strip()))


def role_in(row: Row, column: int) -> str:
    """The role that a row's split column gives it. Blank trains."""
    role = role_of(name := text_of(row.cells[column]) or "train")
    if role is None:
        raise InputError(f"Line {row.line} is in the part {name!r}. Expected train, val or test.")
    return role


def is_number(cell: str) -> bool:
    """Whether a cell looks like a number, in any country's spelling."""
    return bool(_NUMBER.fullmatch(cell))


def _records(path: Path, delimiter: str) -> Generator[Row, None, None]:
    """The rows that are neither blank nor comments."""
    with path.open(encoding="utf-8-sig", errors="surrogatepass", newline="") as file:
        reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=True)
        line = 1
        try:
            for cells in reader:
                if any(map(str.strip, cells)) and not (
                    cells[0].startswith(("#", "```")) and _is_remark(cells)
                ):
                    yield Row(line, cells)
                line = reader.line_num + 1
        except UnicodeDecodeError as error:
            raise _not_utf8() from error
        except csv.Error as error:
            raise _Malformed(f"Line {line} is not valid CSV: {error}. Check its double quotes.") from error


def _is_remark(cells: Sequence[str]) -> bool:
    return not (_filled(cells[1:]) or has_image_suffix(cells[0].strip()))


class _Malformed(InputError):
    """Perhaps only because the delimiter is the wrong one."""


def _not_utf8() -> InputError:
    return InputError(
        "The file is not UTF-8 text. It may be UTF-16 or Windows-1252, which Excel writes by default. "
        'Save it again as UTF-8: in Excel, choose "CSV UTF-8".'
    )


def _sample(path: Path, delimiter: str) -> list[Row]:
    rows = []
    with suppress(_Malformed), closing(_records(path, delimiter)) as records:
        for row in islice(records, _SAMPLE_ROWS):
            rows.append(row)
    return rows


def _agreement(rows: Sequence[Row]) -> tuple[int, int]:
    """The commonest count of cells among the rows that a delimiter splits, and how many rows it splits."""
    widths = Counter(len(row.cells) for row in reversed(rows) if len(row.cells) > 1)
    return (widths.most_common(1)[0][0], widths.total()) if widths else (1, 0)


def _header(rows: Sequence[Row], width: int, labels: frozenset[str]) -> Row:
    """The row that names the columns or, failing that, the first row of data. Titles lie above it."""
    wide = [row for row in rows if len(_filled(row.cells)) >= min(2, width)] or list(rows)
    for row in wide:
        if _lists_image(row):
            break
        if named(row.cells, labels | IMAGE_NAMES) and not _is_data(row.cells):
            return row
    fullest = Counter(len(_filled(row.cells)) for row in wide).most_common(1)[0][0]
    return next(
        row
        for row in rows
        if len(_filled(row.cells)) >= max(fullest - 1, min(2, fullest)) or _lists_image(row)
    )


def _lists_image(row: Row) -> bool:
    return any(map(has_image_suffix, _filled(row.cells)))


def _is_data(cells: Sequence[str]) -> bool:
    filled = _filled(cells)
    numbers = list(filter(is_number, filled))
    # pandas names unnamed columns 0, 1, 2 and so on.
    counting = any(numbers == [str(n + first) for n in range(len(numbers))] for first in (0, 1))
    if counting and (len(numbers) > 3 or any(plain(cell) in LABEL_NAMES for cell in filled)):
        numbers = []
    return any(map(has_image_suffix, filled)) or 2 * len(numbers) >= len(filled)


def _filled(cells: Sequence[str]) -> list[str]:
    return [text for cell in cells if (text := cell.strip())]
