"""What every reader is asked, and what it returns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from pixelfit.data.feature_table import FeatureTable
from pixelfit.data.lazy import pick
from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.runtime.errors import InputError

# An image that `decode` has yet to see: a file, the contents of one, or (H, W) or (H, W, 3) samples.
Encoded: TypeAlias = Path | bytes | NumpyArray


class Origin(IntEnum):
    """Where a label came from. An accuracy is measured on the first kind alone."""

    PERSON = 0  # a person gave it, to an item that no model picked
    PICKED = 1  # a person gave it, but a model picked the item, or the label corrects a model's answer
    MODEL = 2  # a model gave it, and nobody is known to have checked it


class Skipped(NamedTuple):
    """An item that could not be used."""

    item: str
    reason: str


class ColumnRole(NamedTuple):
    """What some columns of a table were taken for."""

    file: str
    role: str  # such as "images", "labels", "groups", "split", "features" or "left out: a running number"
    columns: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Images:
    """N images whose features are yet to be made."""

    pictures: NumpyArray | Sequence[Encoded]  # one (N, H, W) or (N, H, W, C) array, or each image by itself
    bands: tuple[int, ...] | None = None  # those to use, counted from 1, of images that have many

    def __len__(self) -> int:
        return len(self.pictures)

    def take(self, rows: Indices) -> "Images":
        return replace(self, pictures=pick(self.pictures, rows))


@dataclass(frozen=True, eq=False)
class Items:
    """N items: the training part of a data set, its test part, or input to predict."""

    names: Sequence[str]  # a path, or an array's row number
    source: Images | FeatureTable
    # (N,) strings, where "" is unlabelled, or an array's own discrete labels. With several labels an item,
    # (N, C) float32: 1, 0, or NaN for unknown, so that an unlabelled item is all NaN.
    labels: NumpyArray | None = None
    groups: NumpyArray | None = None  # strings; items that share one, other than "", share a fold
    skipped: tuple[Skipped, ...] = ()
    label_names: tuple[str, ...] | None = (
        None  # of the C columns of `labels`, only with several labels an item
    )
    origins: NumpyArray | None = None  # (N,) uint8 `Origin`s; None if a person gave every label
    roles: tuple[ColumnRole, ...] = ()
    notes: tuple[str, ...] = ()  # what the reader decided or noticed, in whole sentences

    def __len__(self) -> int:
        return len(self.names)

    @property
    def items(self) -> Sequence[str]:
        """The names, as every result calls them."""
        return self.names

    @property
    def inputs(self) -> NumpyArray | Sequence[Encoded]:
        """The images, or the (N, D) vectors."""
        return self.source.pictures if isinstance(self.source, Images) else self.source.block.rows

    @property
    def has_label(self) -> NumpyArray:
        """(N,) flags. An item that is known to have none of several labels counts as labelled."""
        if self.labels is None:
            return np.zeros(len(self), bool)
        if self.label_names is not None:
            return np.asarray(~np.isnan(self.labels).all(axis=1))
        return np.asarray(self.labels != "") if self.labels.dtype.kind in "UO" else np.ones(len(self), bool)

    def refuse_skipped(self) -> None:
        """For results in an array, where a missing item would shift every later one onto the wrong input."""
        if self.skipped:
            item, reason = self.skipped[0]
            raise InputError(
                f"Cannot read {item}: {reason}. Leave it out, or use `Model.classify`, which skips it."
            )

    def take(self, rows: Indices) -> "Items":
        """The items at `rows`."""
        per_item = {
            name: pick(getattr(self, name), rows) for name in ("names", "labels", "groups", "origins")
        }
        return replace(self, source=self.source.take(rows), **per_item)


@dataclass(frozen=True)
class Dataset:
    """Items to learn from and, where the source sets some aside, items to be scored on."""

    train: Items
    test: Items | None = None

    @property
    def parts(self) -> dict[str, Items]:
        """Those that exist, by name."""
        return {"train": self.train} if self.test is None else {"train": self.train, "test": self.test}


@dataclass(frozen=True)
class Request:
    """What the caller of a reader has said. A column is given by its heading, or by its number from 1."""

    label_column: str | None = None
    image_column: str | None = None
    group_column: str | None = None
    split_column: str | None = None
    ignore_columns: tuple[str, ...] = ()
    bands: tuple[int, ...] | None = None
    multi_label: bool = False  # an item may have several labels, even where the data leaves that in doubt
    checked: bool = False  # a person has checked every label, whatever the data says of their origin
    predicting: bool = False  # labels are not needed, so doubt about them is no error

    def __post_init__(self) -> None:
        """Callers may give a column's number as a number, and a list as one string with commas."""
        for name in ("label_column", "image_column", "group_column", "split_column"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, str(value))
        object.__setattr__(self, "ignore_columns", as_list(self.ignore_columns))
        bands = as_list(self.bands)
        if bands and (len(bands) not in (1, 3) or not all(band.isdecimal() and int(band) for band in bands)):
            raise InputError(f"bands is {self.bands!r}. Give three numbers from 1 up, as in 4,3,2, or one.")
        object.__setattr__(self, "bands", tuple(map(int, bands)) or None)


def as_list(given: object) -> tuple[str, ...]:
    """An option that is a list: a string with commas, several values, one, or None."""
    values = given.split(",") if isinstance(given, str) else [] if given is None else np.ravel(given).tolist()  # type: ignore[call-overload]
    return tuple(text for value in values if (text := str(value).strip()))
