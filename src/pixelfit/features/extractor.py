"""What an extractor is, and the ones that need no weights."""

import math
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import numpy as np

from pixelfit.data.images.depth import BYTES, Range
from pixelfit.features.framing import Framing
from pixelfit.runtime.arrays import Numbers

VERSION = 1  # of descriptions. A change to the features that one stands for needs a new version.
CELL_SIDE = 8  # pixels in a cell of `hog`, as in Dalal and Triggs
FEWEST_CELLS = 4  # along a side: smaller images get smaller cells


class Extractor(ABC):
    """A fixed, picklable way to make a vector of an item."""

    @property
    @abstractmethod
    def name(self) -> str:
        """As `--features` spells it."""

    @property
    @abstractmethod
    def n_features(self) -> int:
        """The length of its vectors."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """JSON from which `restore_extractor` makes it again."""


@dataclass(frozen=True)
class Vectors(Extractor):
    """Rows that were vectors from the start."""

    columns: int

    @property
    def name(self) -> str:
        return "vectors"

    @property
    def n_features(self) -> int:
        return self.columns

    def describe(self) -> dict[str, Any]:
        return {"version": VERSION, "kind": "vectors", "name": self.name, "n_features": self.columns}


@dataclass(frozen=True, kw_only=True)
class ImageExtractor(Extractor):
    """Frames a picture, then embeds the frame."""

    framing: Framing
    value_range: Range = BYTES  # black and white in arrays
    white_level: int | None = None  # white in files of more than 8 bits

    kind: ClassVar[str]
    dtype: ClassVar[type[np.generic]] = np.float32
    costly: ClassVar[bool] = False  # whether embedding a frame takes far longer than reading it

    @property
    def name(self) -> str:
        return self.kind

    @abstractmethod
    def embed(self, frames: Numbers) -> Numbers:
        """(N, D) features of (N, H, W, C) uint8 frames. Each row depends on its own frame alone."""

    def prepare(self) -> None:
        """Do what is slow and may fail, such as a download, before the work is shared out."""

    def describe(self) -> dict[str, Any]:
        return {
            "version": VERSION,
            "kind": self.kind,
            "name": self.name,
            "n_features": self.n_features,
            "framing": asdict(self.framing),
            "value_range": list(self.value_range),
            "white_level": self.white_level,
        }

    def identity(self) -> dict[str, Any]:
        """Every setting that changes the features of a picture."""
        return essentials(self.describe())


class Pixels(ImageExtractor):
    """The frame itself, flattened."""

    kind = "pixels"
    dtype = np.uint8

    @property
    def n_features(self) -> int:
        return math.prod(self.framing.shape)

    def embed(self, frames: Numbers) -> Numbers:
        return frames.reshape(len(frames), self.n_features)


class Hog(ImageExtractor):
    """Gradient histograms and colour statistics."""

    kind = "hog"

    @property
    def n_features(self) -> int:
        return hog_width(*self.framing.shape)

    def embed(self, frames: Numbers) -> Numbers:
        from pixelfit.features.hog import hog  # imports Numba

        return hog(frames)


def hog_cells(side: int) -> int:
    """How many cells share a side of an image."""
    return max(FEWEST_CELLS, side // CELL_SIDE)


def hog_width(height: int, width: int, channels: int) -> int:
    """36 values for each block of 2 × 2 cells, and a mean and a deviation for each cell and channel."""
    rows, columns = hog_cells(height), hog_cells(width)
    return 36 * (rows - 1) * (columns - 1) + 2 * channels * rows * columns


def essentials(description: dict[str, Any]) -> dict[str, Any]:
    """A description without where its weights lay, what they were called, and the units of its arrays."""
    return {key: value for key, value in description.items() if key not in ("path", "name", "value_range")}
