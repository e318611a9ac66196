"""Delimited text and JSON lines, loaded as sheets."""

import json
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from pixelfit.data.items import Request, Skipped
from pixelfit.data.tables.delimited import Row, Table, not_utf8, text_of
from pixelfit.data.tables.headings import GROUP_NAMES, KNOWN_NAMES, LABEL_NAMES, asked_names, named, plain
from pixelfit.data.tables.numbers import SEPARATOR, NumberParser, is_gap, is_number, mostly_numbers, narrowed
from pixelfit.data.tables.sheet import Column, Sheet, text_column, typed_columns
from pixelfit.linalg.rows import BLOCK_VALUES
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.errors import InputError

_TOTALS = frozenset({"total", "totals", "grandtotal", "sum"})
_VECTOR_VALUES = 8  # fewer in a cell may be a box, or a list of classes
_BLOCK_ROWS = 500  # longer lists of rows keep Python's garbage collector busy


def load_delimited(table: Table, request: Request) -> Sheet:
    """One pass over the file. Only the columns that may be names are kept as text."""
    width = len(table.columns)
    numeric = [c for c in range(width) if mostly_numbers(table.seen(c))]
    spelled = set(named(table.columns, KNOWN_NAMES | GROUP_NAMES | asked_names(request) | {"y"}))
    if not named(table.columns, LABEL_NAMES):
        spelled |= {0, width - 1}
    texts: dict[int, list[str]] = {c: [] for c in spelled.union(set(range(width)).difference(numeric))}
    # Row numbers and labels are stored apart, so that pixels beside them can stay bytes.
    apart = [c for c in numeric if c in spelled]
    numeric = apart + [c for c in numeric if c not in spelled]
    pick = itemgetter(*numeric) if len(numeric) > 1 else lambda cells: [cells[numeric[0]]]

    parser, lines, skipped = NumberParser(len(numeric)), array("q"), []
    if _holds_units(table, numeric):
        line = table.sample[0].line
        skipped.append(Skipped(f"line {line}", f"line {line} of {table.path} holds the columns' units"))
        table = replace(table, first_line=line + 1)
    singles: list[NumpyArray] = []
    bulk: list[NumpyArray] = []
    for block, is_last in _blocks(table.rows(), min(_BLOCK_ROWS, max(1, BLOCK_VALUES // width))):
        if is_last and lines and _holds_totals(block[0], texts):
            reason = f"line {block[0].line} of {table.path} holds the columns' totals"
            skipped.append(Skipped(str(len(lines)), reason))
            break
        numbers, rows = zip(*block, strict=True)
        lines.extend(numbers)
        for column, cells in texts.items():
            cells.extend(map(itemgetter(column), rows))
        if numeric:
            values = parser.parse(list(map(SEPARATOR.join, map(pick, rows))))
            singles.append(values[:, : len(apart)].copy())
            bulk.append(narrowed(values[:, len(apart) :]))
    if not lines:
        raise InputError("There is a header, but no rows below it.")

    def spell(column: int) -> list[str]:
        cells = texts.get(column) or [row.cells[column] for row in islice(table.rows(), len(lines))]
        cleaned = {cell: text_of(cell) for cell in set(cells)}
        return [cleaned[cell] for cell in cells]

    columns = {c: text_column(table.columns[c], spell(c)) for c in texts.keys() - set(numeric)}
    if numeric:
        single, matrix, faults = np.concatenate(singles), np.concatenate(bulk), parser.faults()
        for at, c in enumerate(numeric):
            stored = (narrowed(single[:, [at]]), 0) if at < len(apart) else (matrix, at - len(apart))
            columns[c] = Column(table.columns[c], len(lines), partial(spell, c), *stored, faults.get(at))
    ordered = [column for c in range(width) for column in _unpacked(columns[c])]
    return Sheet(ordered, table.path, lines, table.header is not None, tuple(skipped))


def _unpacked(column: Column) -> list[Column]:
    """A column for each number, if every cell holds a vector, as "[0.1, 0.2, ...]" or "70 80 82 ..."."""
    if column.matrix is not None or len(column.texts[0]) < 2 * _VECTOR_VALUES - 1:
        return [column]
    try:
        vectors = np.loadtxt(
            (text.strip("[]").replace(",", " ").replace("\n", " ") or "?" for text in column.texts),
            comments=None,
            ndmin=2,
        )
    except ValueError:
        return [column]
    if len(vectors) != column.length or vectors.shape[1] < _VECTOR_VALUES:
        return [column]
    return typed_columns("pixel" if column.name == "pixels" else column.heading, narrowed(vectors))


def _blocks(rows: Iterator[Row], size: int) -> Iterator[tuple[list[Row], bool]]:
    """The rows in blocks. The last row comes by itself, marked."""
    held: list[Row] = []
    while fresh := list(islice(rows, size)):
        *block, last = held + fresh
        held = [last]
        if block:
            yield block, False
    if held:
        yield held, True


def _holds_units(table: Table, numeric: Sequence[int]) -> bool:
    """Whether the first row has words or dashes above all the numbers, and nothing that names an item."""
    first, *below = (dict(enumerate(row.cells)) for row in table.sample)
    if not (table.header and len(below) > 2 and len(numeric) > 1):
        return False
    units = [first.pop(column, "").strip() for column in numeric]
    if not any(units) or any(is_number(unit) or unit.lower() in ("true", "false") for unit in units):
        return False
    return all(is_gap(cell) or cell.strip()[0] in "([" for cell in first.values())


def _holds_totals(row: Row, texts: dict[int, list[str]]) -> bool:
    return any(plain(cell) in _TOTALS and cell not in texts.get(c, ()) for c, cell in enumerate(row.cells))


def load_json_lines(path: Path) -> Sheet:
    """One object a line. A key that a line lacks is a blank cell."""
    records, lines = [], []
    try:
        with path.open(encoding="utf-8-sig") as file:
            for line, text in enumerate(file, 1):
                if text.strip():
                    records.append(_flat(_record(text, line)))
                    lines.append(line)
    except UnicodeDecodeError as error:
        raise not_utf8() from error
    keys = dict.fromkeys(key for record in records for key in record)
    if not keys:
        raise InputError("The file is empty. Expected one JSON object a line.")
    columns = [
        column for key in keys for column in typed_columns(key, [record.get(key) for record in records])
    ]
    return Sheet(columns, path, lines)


def _record(text: str, line: int) -> dict[str, Any]:
    try:
        record = json.loads(text)
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict):
        raise InputError(
            f"Line {line} is not a JSON object. Expected one on each line, "
            'as in {"image": "a.jpg", "label": "cat"}.'
        )
    return record


def _flat(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Objects inside an object become keys such as `meta.patient`."""
    flat: dict[str, Any] = {}
    for key, value in record.items():
        flat |= _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat
