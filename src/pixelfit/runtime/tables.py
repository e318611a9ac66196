"""Writing CSV in which users' text stays text, in a spreadsheet and in a terminal."""

import csv
import io
import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

from pixelfit.runtime.text import printable, quote_cell

# Some spreadsheets start a new cell at a semicolon or a tab, and would run what follows. Readers drop
# padding.
_NEEDS_QUOTES = re.compile(r"[;\t\r]|^ ")


def csv_text(rows: Iterable[Sequence[Any]], for_terminal: bool = False) -> str:
    """`rows`, the first of which is the header."""

    def cell(value: Any) -> Any:
        if isinstance(value, str):
            return printable(quote_cell(value)) if for_terminal else quote_cell(value)
        return json.dumps(value) if isinstance(value, bool | dict) else value

    text = io.StringIO()
    plain = csv.writer(text, lineterminator="\n")
    quoted = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_ALL)
    for row in rows:
        cells = [value if type(value) is float else cell(value) for value in row]
        fragile = any(isinstance(value, str) and _NEEDS_QUOTES.search(value) for value in cells)
        (quoted if fragile else plain).writerow(cells)
    return text.getvalue()


def spreadsheet_bytes(text: str) -> bytes:
    """Excel reads a CSV as UTF-8 only if it starts with a byte-order mark."""
    return text.encode("ascii" if text.isascii() else "utf-8-sig", "surrogatepass")
