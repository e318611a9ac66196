"""Users' text stays text, in a terminal and in a spreadsheet."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pixelfit.runtime.arrays import NumpyArray

# Controls, line separators, direction overrides, and the surrogates that stand for undecodable file names.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# What a spreadsheet would run, behind any apostrophes. A signed number is only a number.
_FORMULA = re.compile(r"'*(?![+-]\d+(\.\d+)?\Z)[=+\-@\t\r]")


def printable(text: str) -> str:
    """`text` with every character that could drive a terminal spelled out, as in `\\x1b`."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def quote_cell(text: str) -> str:
    """`text` as a CSV cell: a leading apostrophe stops a spreadsheet from running it as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unquote_cell(cell: str) -> str:
    """Undo `quote_cell`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def counted(count: int, noun: str) -> str:
    """A count with its noun, as in "1 class" or "1,200 images"."""
    ending = "" if count == 1 else "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{ending}"


def listed(names: Sequence[str], most: int = 5) -> str:
    """The first few of `names`, and how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def quoted(names: Sequence[str], most: int = 5) -> str:
    """As `listed`, for names that users chose: each is in quotes, so that a comma or a space in one shows."""
    shown = [f'"{name[:80]}"' for name in names[:most]]
    return listed([*shown, *names[most:]], most)


def label_names(labels: "NumpyArray") -> list[str]:
    """Labels of any type as text, by which they are matched and shown. 3 and 3.0 are one class."""
    whole = labels.dtype.kind == "f" and bool((labels == labels.round()).all())
    return [str(int(label) if whole else label) for label in labels.tolist()]
