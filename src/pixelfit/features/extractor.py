"""What an extractor is, and the ones that need no weights."""

import math
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from pixelfit.data.images.levels import Levels
from pixelfit.data.images.nominal import Version1Levels
from pixelfit.data.images.stored import are_bands
from pixelfit.features.description import (
    MOST_FEATURES,
    VERSION,
    Fields,
    among,
    integer,
    is_number,
    numbers,
    optional,
)
from pixelfit.features.framing import FILTERS, LARGEST_FRAME, Framing
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.errors import InputError

if TYPE_CHECKING:
    from pixelfit.runtime.graph import Graph


class Extractor(ABC):
    """A fixed, picklable way to make a vector of an item."""

    kind: ClassVar[str]
    learnt: ClassVar[bool] = False  # whether a trained network makes the features, so that near means alike

    @property
    def name(self) -> str:
        """As `--features` spells it."""
        return self.kind

    @property
    @abstractmethod
    def n_features(self) -> int:
        """The length of its vectors."""

    @property
    def first_columns(self) -> int:
        """How many leading columns are features enough by themselves: a backbone's last block, or all."""
        return self.n_features

    @property
    def token_shape(self) -> tuple[int, int] | None:
        """The patches in a frame and the values in each one's token, if it can give tokens."""
        return None

    def describe(self) -> dict[str, Any]:
        """JSON from which `restore_extractor` makes it again."""
        return {"version": VERSION, "kind": self.kind, "name": self.name, "n_features": self.n_features}

    @classmethod
    @abstractmethod
    def read_fields(cls, fields: Fields) -> dict[str, Any]:
        """The arguments that make the extractor that `describe` described."""

    def on(self, device: str) -> Self:
        """This extractor, run on `device` if it can be."""
        return self

    def weight_files(self) -> list[Path]:
        """The user's files whose contents go into an export."""
        return []

    def with_weights(self, moved: Path | None) -> Self:
        """This extractor, once its weights are checked: those at `moved`, or where they were."""
        if moved is not None:
            raise InputError(f"--weights was given, but the model uses {self.name}, which has none.")
        return self


@dataclass(frozen=True)
class Vectors(Extractor):
    """Rows that were vectors from the start."""

    columns: int

    kind = "vectors"

    @property
    def n_features(self) -> int:
        return self.columns

    @classmethod
    def read_fields(cls, fields: Fields) -> dict[str, Any]:
        return {"columns": fields.get("n_features", integer(MOST_FEATURES))}


@dataclass(frozen=True, kw_only=True)
class ImageExtractor(Extractor):
    """Frames a picture, then embeds the frame."""

    framing: Framing
    levels: Levels = field(default_factory=Levels)

    dtype: ClassVar[type[np.generic]] = np.float32
    costly: ClassVar[bool] = False  # whether embedding a frame takes far longer than reading it

    @abstractmethod
    def embed(self, frames: NumpyArray) -> NumpyArray:
        """(N, D) features of (N, H, W, C) uint8 frames. Each row depends on its own frame alone."""

    def embed_with_tokens(self, frames: NumpyArray) -> tuple[NumpyArray, NumpyArray]:
        """The features, and (N, *token_shape) int8 tokens. Only for an extractor with a `token_shape`."""
        raise NotImplementedError

    @abstractmethod
    def graph_of(self, g: "Graph", frame: str, tokens: bool) -> tuple[str, str | None]:
        """`embed` as ONNX operators on an (H, W, C) uint8 frame: (1, D) features of `dtype`.

        With `tokens`, also the (1, *token_shape) int8 tokens.
        """

    def prepare(self) -> None:
        """Do what is slow and may fail, such as a download, before the work is shared out."""

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"framing": asdict(self.framing)} | self.levels.describe()

    @classmethod
    def read_fields(cls, fields: Fields) -> dict[str, Any]:
        return {"framing": _read_framing(fields.inside("framing")), "levels": read_levels(fields)}

    def identity(self) -> dict[str, Any]:
        """Every setting that changes the features of a picture."""
        return {key: value for key, value in self.describe().items() if key not in ("path", "name")}


class Pixels(ImageExtractor):
    """The frame itself, flattened."""

    kind = "pixels"
    dtype = np.uint8

    @property
    def n_features(self) -> int:
        return math.prod(self.framing.shape)

    def embed(self, frames: NumpyArray) -> NumpyArray:
        return frames.reshape(len(frames), self.n_features)

    def graph_of(self, g: "Graph", frame: str, tokens: bool) -> tuple[str, None]:
        return g("Reshape", frame, [1, self.n_features]), None


def _read_framing(fields: Fields) -> Framing:
    height, width = (fields.get(side, integer(LARGEST_FRAME)) for side in ("height", "width"))
    stretch = fields.get("stretch", among(False, True), default=False)
    least = min(height, width) if stretch else max(height, width)
    shorter = fields.get("shorter", lambda v: v is None or (integer(2 * LARGEST_FRAME)(v) and v >= least))
    channels, resample = fields.get("channels", among(1, 3)), fields.get("resample", among(*FILTERS))
    exact = fields.get("exact", among(False, True), default=False)
    return Framing(height, width, channels, shorter, resample, stretch, exact)


def read_levels(description: Fields) -> Levels:
    """The levels that an image extractor's description holds, in either version."""

    def is_range(value: Any) -> bool:
        return numbers(2)(value) and value[0] < value[1]

    if "value_range" in description.values:
        black, white = description.get("value_range", is_range)
        return Version1Levels(
            black, white, white_level=description.get("white_level", optional(integer(2**130)))
        )
    fields = description.inside("levels")
    black = fields.get("black", is_number)
    white = fields.get("white", lambda value: is_range([black, value]))
    bands = fields.get("bands", optional(lambda value: isinstance(value, list) and are_bands(value)))
    reach, dimmest = fields.get("reach", optional(is_range)), fields.get("dimmest", optional(is_number))
    return Levels(black, white, bands and tuple(bands), reach and tuple(reach), dimmest)
