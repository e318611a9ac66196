"""What every reader returns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pixelfit.data.lazy import Lazy
from pixelfit.linalg.rows import gather
from pixelfit.runtime.arrays import Indices, Numbers

# An image that `decode` has yet to see: a file, the contents of one, or (H, W) or (H, W, 3) samples.
Encoded: TypeAlias = Path | bytes | Numbers


class Skipped(NamedTuple):
    """An item that could not be used."""

    item: str
    reason: str


@dataclass(frozen=True)
class Part:
    """N items: the training part of a data set, its test part, or input to predict."""

    items: Sequence[str]  # a path, or an array's row number
    inputs: Numbers | Sequence[Encoded]  # (N, D) vectors, (N, H, W) or (N, H, W, 3) images, or encoded images
    labels: Numbers | None = None  # strings, where "" is unlabelled, or an array's own discrete labels
    groups: Numbers | None = None  # strings; items that share one, other than "", share a fold
    skipped: tuple[Skipped, ...] = ()
    # Once images have become vectors, what is still known of them:
    extractor: dict[str, Any] | None = None  # the description of what made the vectors
    thumbnails: Numbers | None = None  # (N, 16, 16, 3) uint8, of the whole frame
    taken: Numbers | None = None  # (N,) float64 EXIF time in seconds, or NaN
    columns: tuple[str, ...] | None = None  # a table's names for the values of each input, in order

    def __len__(self) -> int:
        return len(self.items)

    def take(self, rows: Indices) -> "Part":
        """The items at `rows`. A run of consecutive rows is a view, and a large mapped file stays on disk."""
        consecutive = len(rows) > 0 and bool((np.diff(rows) == 1).all())
        index = slice(int(rows[0]), int(rows[-1]) + 1) if consecutive else np.asarray(rows)

        def pick(values: Any) -> Any:
            if values is None:
                return None
            if isinstance(values, np.ndarray) and not consecutive:
                return gather(values, np.asarray(rows))
            return values[index] if consecutive or isinstance(values, Lazy) else [values[i] for i in rows]

        per_item = ("items", "inputs", "labels", "groups", "thumbnails", "taken")
        return replace(self, **{name: pick(getattr(self, name)) for name in per_item})


@dataclass(frozen=True)
class Dataset:
    """Items to learn from and, where the source sets some aside, items to be scored on."""

    train: Part
    test: Part | None = None


@dataclass(frozen=True)
class Request:
    """What the caller of a reader has said."""

    label_column: str | None = None
    predicting: bool = False  # labels are not needed, so doubt about them is no error
