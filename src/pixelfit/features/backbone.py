"""A frozen network on ONNX Runtime: its weights, its session and its description."""

import math
import re
import threading
from abc import abstractmethod
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from pixelfit.features.description import MOST_FEATURES, Fields, among, integer, is_text, numbers, optional
from pixelfit.features.extractor import ImageExtractor
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.threads import stop_if_cancelled

if TYPE_CHECKING:
    from pixelfit.runtime.graph import Graph

TOKEN_POOLS = ("cls", "mean", "cls+mean")  # of (tokens, D) outputs
MOST_TOKEN_VALUES = 1 << 23  # for one image: DINOv2-large at the largest frame fits
OPEN_SESSIONS = 4  # the most that a process keeps

_sessions: dict[object, Any] = {}
_opening = threading.Lock()


class Trace(NamedTuple):
    """A frame's features, and how each of its h × w patches bears on them."""

    features: NumpyArray  # (D,)
    without: NumpyArray  # (h, w, D): what the features would be, were that one patch left out of them
    tokens: NumpyArray | None  # (h·w, T) int8, if the backbone gives them


@dataclass(frozen=True, kw_only=True)
class Backbone(ImageExtractor):
    """What DINOv2 and a user's encoder share."""

    label: str
    sha256: str  # of the weights
    path: Path | None  # where they lie, if not on the hub
    mean: tuple[float, ...]  # of each channel, in grey levels
    deviation: tuple[float, ...]
    pool: str
    columns: int
    tokens: tuple[int, int] | None = None  # patches, and the values in each
    device: str = "cpu"

    costly: ClassVar[bool] = True
    learnt: ClassVar[bool] = True
    pools: ClassVar[tuple[str, ...]]

    @property
    def name(self) -> str:
        return self.label

    @property
    def n_features(self) -> int:
        return self.columns

    @property
    def token_shape(self) -> tuple[int, int] | None:
        return self.tokens

    def graph_key(self) -> str:
        """Equal for backbones that run one graph."""
        return self.sha256

    @abstractmethod
    def graph(self) -> bytes | Path:
        """The ONNX model, from weights that have been checked."""

    @abstractmethod
    def embed_frame(self, frame: NumpyArray, tokens: bool) -> list[NumpyArray]:
        """The (D,) features of one (H, W, C) frame, followed by its int8 tokens if they are asked for."""

    @property
    def can_trace(self) -> bool:
        """Whether its features come from patches whose places are known."""
        return True

    @abstractmethod
    def trace(self, frame: NumpyArray) -> Trace:
        """One pass over an (H, W, C) frame, which follows each patch into the features."""

    def grid_of(self, patches: int) -> tuple[int, int] | None:
        """The rows and columns of so many square patches, if they can tile the frame."""
        height, width = self.framing.shape[:2]
        grids = ((height // side, width // side) for side in range(1, min(height, width) + 1))
        return next((grid for grid in grids if math.prod(grid) == patches), None)

    @abstractmethod
    def check_weights(self) -> None:
        """Refuse weights at `path` that are not the ones described."""

    @abstractmethod
    def hash_at(self, path: Path) -> str:
        """The SHA-256 of the weights that lie at `path`."""

    def with_weights(self, moved: Path | None) -> Self:
        if moved is None:
            self.check_weights()
            return self
        backbone = replace(self, path=moved)
        if (found := self.hash_at(moved)) != self.sha256:
            raise backbone.wrong_weights(found)
        return backbone

    def on(self, device: str) -> Self:
        return replace(self, device=device)

    def prepare(self) -> None:
        self.session()

    def session(self) -> Any:
        """This process's one session for these weights."""
        from pixelfit.runtime.onnx import open_session

        key = self.graph_key(), self.device
        with _opening:
            if key not in _sessions:
                graph = self.graph()
                try:
                    _sessions[key] = open_session(graph, self.device)
                except InputError:
                    raise
                except Exception as error:  # ONNX Runtime's errors share no narrower type
                    raise InputError(f"ONNX Runtime cannot load {self.name}: {error}") from error
                if len(_sessions) > OPEN_SESSIONS:
                    del _sessions[next(iter(_sessions))]
            return _sessions[key]

    def run(self, batch: NumpyArray, outputs: list[str]) -> list[NumpyArray]:
        """These outputs of the network, for the first item of `batch`."""
        session = self.session()
        try:
            return [values[0] for values in session.run(outputs, {session.get_inputs()[0].name: batch})]
        except Exception as error:
            raise InputError(f"{self.name} cannot run on images of shape {batch.shape}: {error}") from error

    def embed(self, frames: NumpyArray) -> NumpyArray:
        features = np.empty((len(frames), self.columns), np.float32)
        self._fill(frames, features)
        return features

    def embed_with_tokens(self, frames: NumpyArray) -> tuple[NumpyArray, NumpyArray]:
        assert self.tokens
        features = np.empty((len(frames), self.columns), np.float32)
        tokens = np.empty((len(frames), *self.tokens), np.int8)
        self._fill(frames, features, tokens)
        return features, tokens

    def _fill(self, frames: NumpyArray, *tables: NumpyArray) -> None:
        """Write each frame's features into the first table, and its tokens into the second, if any."""
        for row, frame in enumerate(frames):
            stop_if_cancelled()
            for table, values in zip(tables, self.embed_frame(frame, len(tables) > 1), strict=True):
                if values.shape != table[row].shape or not np.isfinite(values).all():
                    raise InputError(
                        f"{self.name} did not give {table[row].size:,} finite values for an image. "
                        "Check its weights and its normalisation."
                    )
                table[row] = values

    def describe(self) -> dict[str, Any]:
        return super().describe() | {
            "sha256": self.sha256,
            "path": self.path and str(self.path),
            "mean": list(self.mean),
            "deviation": list(self.deviation),
            "tokens": self.tokens and list(self.tokens),
            "pool": self.pool,
        }

    @classmethod
    def read_fields(cls, fields: Fields) -> dict[str, Any]:
        shared = super().read_fields(fields)
        per_channel = numbers(shared["framing"].channels)
        path = fields.get("path", optional(is_text))
        tokens = fields.get("tokens", optional(_is_token_shape), default=None)
        return shared | {
            "label": fields.get("name", is_text),
            "sha256": fields.get("sha256", lambda v: is_text(v) and bool(re.fullmatch("[0-9a-f]{64}", v))),
            # Merely looking at a Windows network path would connect to the host that it names.
            "path": Path(path) if path and not re.match(r"[\\/][\\/?]", path) else None,
            "mean": tuple(fields.get("mean", per_channel)),
            "deviation": tuple(fields.get("deviation", lambda value: per_channel(value) and all(value))),
            "tokens": tokens and tuple(tokens),
            "pool": fields.get("pool", among(*cls.pools)),
            "columns": fields.get("n_features", integer(MOST_FEATURES)),
        }

    def wrong_weights(self, found: str | None) -> InputError:
        """The refusal of weights whose hash is `found`, or that are missing."""
        there = f"holds other weights (SHA-256 {found[:12]}…)" if found else "is not there"
        return InputError(
            f"The model needs the weights of {self.name} with SHA-256 {self.sha256[:12]}…, but "
            f"{self.path or 'their file'} {there}. Say where they are with --weights, or train again."
        )


def normalise_in_graph(g: "Graph", frame: str, backbone: Backbone) -> str:
    """The (H, W, C) float32 values that `backbone` expects, of a uint8 frame."""
    # In whole lines of pixels: over three channels at a time, ONNX Runtime takes twenty times as long.
    height, width, _ = shape = backbone.framing.shape
    mean, deviation = (np.tile(np.array(v, np.float32), width) for v in (backbone.mean, backbone.deviation))
    lines = g.cast(g("Reshape", frame, [height, -1]), np.float32)
    return g("Reshape", g("Div", g("Sub", lines, mean), deviation), shape)


def _is_token_shape(value: Any) -> bool:
    are_counts = numbers(2)(value) and all(map(integer(MOST_TOKEN_VALUES), value))
    return are_counts and value[0] * value[1] <= MOST_TOKEN_VALUES
