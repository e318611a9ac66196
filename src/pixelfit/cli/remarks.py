"""Lines for standard error."""

import sys
from collections.abc import Sequence

from pixelfit.data.items import Skipped
from pixelfit.runtime.text import printable


def remark(text: str) -> None:
    """Say something that is not a result."""
    print(printable(text), file=sys.stderr)


def remark_skipped(skipped: Sequence[Skipped], most: int | None = None) -> None:
    """Name each skipped item with its reason, or the first few where a file lists them all."""
    for item, reason in skipped[:most]:
        remark(f"Skipped {item}: {reason}")
    if most is not None and len(skipped) > most:
        remark(f"Skipped {len(skipped) - most:,} more, which results.json lists.")
