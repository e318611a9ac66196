"""What an extractor is, and the ones that need no weights."""

import math
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from pixelfit.data.images.depth import BYTES, Range
from pixelfit.features.description import MOST_FEATURES, VERSION, Fields, among, essentials, integer, numbers
from pixelfit.features.framing import FILTERS, LARGEST_FRAME, Framing
from pixelfit.runtime.arrays import Numbers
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
    value_range: Range = BYTES  # black and white in arrays
    white_level: int | None = None  # white in files of more than 8 bits

    dtype: ClassVar[type[np.generic]] = np.float32
    costly: ClassVar[bool] = False  # whether embedding a frame takes far longer than reading it

    @abstractmethod
    def embed(self, frames: Numbers) -> Numbers:
        """(N, D) features of (N, H, W, C) uint8 frames. Each row depends on its own frame alone."""

    def embed_with_tokens(self, frames: Numbers) -> tuple[Numbers, Numbers]:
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
        return super().describe() | {
            "framing": asdict(self.framing),
            "value_range": list(self.value_range),
            "white_level": self.white_level,
        }

    @classmethod
    def read_fields(cls, fields: Fields) -> dict[str, Any]:
        levels = fields.get("value_range", lambda v: numbers(2)(v) and 0 < v[1] - v[0] < math.inf)
        return {
            "framing": _read_framing(fields.inside("framing")),
            "value_range": tuple(levels),
            "white_level": fields.get("white_level", lambda value: value is None or integer(2**130)(value)),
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

    def graph_of(self, g: "Graph", frame: str, tokens: bool) -> tuple[str, None]:
        return g("Reshape", frame, [1, self.n_features]), None


def _read_framing(fields: Fields) -> Framing:
    height, width = (fields.get(side, integer(LARGEST_FRAME)) for side in ("height", "width"))
    stretch = fields.get("stretch", among(False, True), default=False)
    least = min(height, width) if stretch else max(height, width)
    shorter = fields.get("shorter", lambda v: v is None or (integer(2 * LARGEST_FRAME)(v) and v >= least))
    channels, resample = fields.get("channels", among(1, 3)), fields.get("resample", among(*FILTERS))
    return Framing(height, width, channels, shorter, resample, stretch)
