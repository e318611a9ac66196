"""Delimited text, as people and spreadsheets save it: finding the delimiter, the header and the rows."""

import csv
import unicodedata
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

from pixelfit.data.images.containers import has_image_suffix
from pixelfit.data.items import Request
from pixelfit.data.tables.headings import IMAGE_NAMES, LABEL_NAMES, asked_names, plain
from pixelfit.data.tables.numbers import is_gap, is_number, mostly_numbers
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.text import unquote_cell

_DELIMITERS = "\t;|,"  # a tie goes to the earlier, since commas also turn up inside cells
_WIDEST_LIST = 8  # words in a name and its label. A wider table is not read twice to measure its lines
_SAMPLE_ROWS = 60  # several times the longest title, and still instant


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
    label_has_spaces: bool = False  # in a list parted by spaces, all that follows the name is one cell

    def rows(self) -> Iterator[Row]:
        """Every row of data, with exactly one cell a column."""
        width = len(self.columns)
        for row in _records(self.path, self.delimiter):
            if row.line < self.first_line or (self.header and row.cells == self.header.cells):
                continue
            if self.label_has_spaces:
                row = _with_one_label(row)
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


def open_table(path: Path, request: Request) -> Table:
    """Work out the layout of a delimited file from its first rows."""
    delimiter = _delimiter(path)
    with closing(_records(path, delimiter)) as records:
        rows = list(islice(records, _SAMPLE_ROWS))
    if not rows:
        raise InputError("The file is empty. Expected a header, then one row an item.")
    if "\0" in "".join(rows[0].cells):
        raise not_utf8()

    width = _agreement(rows)[0]
    known = LABEL_NAMES | IMAGE_NAMES | asked_names(request)
    header = _header(rows, width, known)
    columns = [text_of(cell) for cell in header.cells]
    sample = tuple(row for row in rows if row.line > header.line)
    table = Table(path, delimiter, tuple(columns), header, header.line + 1, sample)
    if _is_data(header, sample, known):
        return _without_headings(table, max(width, len(columns)))
    if not sample:
        raise InputError("There is a header, but no rows below it.")
    # R, and lists such as CelebA's, give the rows' names no heading.
    if all(len(row.cells) == len(columns) + 1 and row.cells[-1].strip() for row in sample):
        firsts = table.seen(0)
        if len(set(firsts)) == len(firsts) > 1 and plain(columns[0]) not in IMAGE_NAMES:
            return replace(table, columns=("", *columns))
    return table


def _without_headings(table: Table, width: int) -> Table:
    """In a list parted by spaces, lines of different lengths show that a label has several words."""
    table = replace(table, columns=("",) * width).without_header()
    names_image = has_image_suffix(table.sample[0].cells[0])
    if table.delimiter != " " or (width > _WIDEST_LIST and not names_image):
        return table
    rows = (row for row in _records(table.path, " ") if row.line >= table.first_line)
    widths = {len(row.cells) for row in rows} - {1}  # a name alone is an unlabelled image
    if len(widths) < 2 or not (names_image or min(widths) == 2):
        return replace(table, columns=tuple(map(str, range(1, max(widths, default=1) + 1))))
    return replace(
        table, columns=("1", "2"), sample=tuple(map(_with_one_label, table.sample)), label_has_spaces=True
    )


def _with_one_label(row: Row) -> Row:
    return Row(row.line, [row.cells[0], " ".join(row.cells[1:])])


def text_of(cell: str) -> str:
    """What a cell says, without padding, a spreadsheet's quoting, or macOS's spelling of accents."""
    return unicodedata.normalize("NFC", unquote_cell(cell.strip()))


def _records(path: Path, delimiter: str) -> Generator[Row, None, None]:
    """The rows that are neither blank nor comments."""
    with path.open(encoding="utf-8-sig", errors="surrogatepass", newline="") as file:
        lines: Iterable[str] = map(_with_name_quoted, file) if delimiter == " " else file
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
        line = 1
        try:
            for cells in reader:
                if any(map(str.strip, cells)) and not _is_remark(cells):
                    yield Row(line, cells)
                line = reader.line_num + 1
        except UnicodeDecodeError as error:
            raise not_utf8() from error
        except csv.Error as error:
            raise _Malformed(f"Line {line} is not valid CSV: {error}. Check its double quotes.") from error


def _with_name_quoted(line: str) -> str:
    """A line of a list parted by spaces. An image's name that starts it may hold spaces itself."""
    line = line.strip()
    cells = line.split()
    if line.startswith("#") and not has_image_suffix(cells[0]):
        return ""
    if '"' in line:
        return line
    end = next((n for n, cell in enumerate(cells[:-1]) if has_image_suffix(cell)), 0)
    *_, rest = line.split(None, end + 1) or [""]
    return f'"{line.removesuffix(rest).strip()}" {rest}' if end else " ".join(cells)


def _is_remark(cells: Sequence[str]) -> bool:
    return cells[0].startswith(("#", "```")) and not (
        _filled(cells[1:]) or has_image_suffix(cells[0].strip())
    )


class _Malformed(InputError):
    """Perhaps only because the delimiter is the wrong one."""


def not_utf8() -> InputError:
    """The refusal of a file in another encoding."""
    return InputError(
        "The file is not UTF-8 text. It may be UTF-16 or Windows-1252, which Excel writes by default. "
        'Save it again as UTF-8: in Excel, choose "CSV UTF-8".'
    )


def _delimiter(path: Path) -> str:
    """The one that parts the most rows. Spaces part a list only where nothing else does."""
    samples = {delimiter: _sample(path, delimiter) for delimiter in _DELIMITERS}
    delimiter = max(_DELIMITERS, key=lambda d: _agreement(samples[d])[1])
    rows, parted = samples[delimiter], _agreement(samples[delimiter])[1]
    spaced = _sample(path, " ")
    lists_images = bool(spaced) and len(spaced[-1].cells) > 1 and has_image_suffix(spaced[-1].cells[0])
    if 2 * parted > len(rows) and not (lists_images and not _lists_image(rows[-1])):
        return delimiter
    # A line that ends in an image's name is that name alone, unless a class comes first: "3 a.jpg".
    cut = [
        r for r in spaced if len(r.cells) > 1 and (not has_image_suffix(r.cells[-1]) or is_number(r.cells[0]))
    ]
    if 2 * len(cut) > len(spaced):
        return " "
    return delimiter if parted else ","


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


def _header(rows: Sequence[Row], width: int, known: frozenset[str]) -> Row:
    """The row that names the columns or, failing that, the first row of data. Titles lie above it."""
    wide = [row for row in rows if len(_filled(row.cells)) >= min(2, width)] or list(rows)
    for row in wide:
        if _lists_image(row):
            break
        if len(row.cells) >= width - 1 and _has_known_heading(row, wide, known):
            return row
    fullest = Counter(len(_filled(row.cells)) for row in wide).most_common(1)[0][0]
    gappy = len({len(_filled(row.cells)) for row in wide[1:]}) > 1
    return next(
        row
        for row in rows
        if len(_filled(row.cells)) >= max(fullest - 1, min(2, fullest))
        or _lists_image(row)
        or (gappy and len(row.cells) == width and any(map(is_number, row.cells)))
    )


def _lists_image(row: Row) -> bool:
    return any(map(has_image_suffix, _filled(row.cells)))


def _has_known_heading(row: Row, rows: Sequence[Row], known: frozenset[str]) -> bool:
    """A class may be named "target" or "photo" too, but then it turns up again in its column."""
    others = [other.cells for other in rows if other.cells != row.cells]
    return any(
        plain(cell) in known and [cell] not in (cells[column : column + 1] for cells in others)
        for column, cell in enumerate(row.cells)
    )


def _is_data(row: Row, below: Sequence[Row], known: frozenset[str]) -> bool:
    """Whether `row` is like the rows below it, rather than their headings."""
    if _lists_image(row):
        return True
    if _has_known_heading(row, below, known):
        return False
    filled = [cell for cell in row.cells if not is_gap(cell)]
    if 2 * sum(map(is_number, filled)) < len(filled):
        return _repeats_below(row, below)
    for column, cell in enumerate(row.cells):
        under = [other.cells[column] for other in below if column < len(other.cells)]
        if len(under) > 3 and not (is_number(cell) or is_gap(cell)) and all(map(is_number, under)):
            return False
    # Wavelengths, years, and the 0, 1, 2... that pandas gives unnamed columns, run in order.
    return not (_in_order(row.cells) and not any(_in_order(other.cells) for other in below[:3]))


def _repeats_below(row: Row, below: Sequence[Row]) -> bool:
    """Whether a row of mostly words has numbers above all numbers, and a word that its column repeats."""
    others = [
        other.cells for other in below if other.cells != row.cells and len(other.cells) == len(row.cells)
    ]
    columns = list(zip(row.cells, *others, strict=True))
    fits = all(is_number(cell) == mostly_numbers(under) for cell, *under in columns if _filled(under))
    return fits and any(cell.strip() and cell in under for cell, *under in columns)


def _in_order(cells: Sequence[str]) -> bool:
    try:
        numbers = [float(cell.replace(",", ".")) for cell in cells if is_number(cell)]
    except ValueError:
        return False
    steps = [after - before for before, after in pairwise(numbers)]
    enough = len(steps) >= 7 or (len(steps) >= 3 and len(set(steps)) == 1)  # fewer fall in order by chance
    return enough and (min(steps) > 0 or max(steps) < 0)


def _filled(cells: Sequence[str]) -> list[str]:
    return [text for cell in cells if (text := cell.strip())]
