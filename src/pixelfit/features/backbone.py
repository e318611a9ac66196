"""A frozen network on ONNX Runtime: normalise a frame, run it, pool what comes out."""

import re
import threading
from abc import abstractmethod
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from pixelfit.features.description import MOST_FEATURES, Fields, among, integer, is_text, numbers
from pixelfit.features.extractor import ImageExtractor
from pixelfit.runtime.arrays import Numbers
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.threads import stop_if_cancelled

TOKEN_POOLS = ("cls", "mean", "cls+mean")  # of (tokens, D) outputs
POOLS = (*TOKEN_POOLS, "spatial", "none")  # also the mean over a feature map, and a vector as it is
OPEN_SESSIONS = 4  # the most that a process keeps

_sessions: dict[object, Any] = {}
_opening = threading.Lock()


@dataclass(frozen=True, kw_only=True)
class Backbone(ImageExtractor):
    """What DINOv2 and a user's encoder share."""

    label: str
    sha256: str  # of the weights
    path: Path | None  # where they lie, if not on the hub
    mean: tuple[float, ...]  # of each channel, in grey levels
    deviation: tuple[float, ...]
    channels_last: bool = False
    output: str
    pool: str
    columns: int
    device: str = "cpu"

    costly: ClassVar[bool] = True
    learnt: ClassVar[bool] = True
    pools: ClassVar[tuple[str, ...]] = POOLS

    @property
    def name(self) -> str:
        return self.label

    @property
    def n_features(self) -> int:
        return self.columns

    def graph_key(self) -> str:
        """Equal for backbones that run one graph."""
        return self.sha256

    @abstractmethod
    def graph(self) -> bytes | Path:
        """The ONNX model, from weights that have been checked."""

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

    def run(self, frame: Numbers) -> Numbers:
        """The network's output for one (H, W, C) frame, without its batch axis."""
        session = self.session()
        source = session.get_inputs()[0]
        image = frame if self.channels_last else frame.transpose(2, 0, 1)
        shape = (1, 1, -1) if self.channels_last else (-1, 1, 1)
        x = image.astype(np.float32, order="C")
        x -= np.array(self.mean, np.float32).reshape(shape)
        x /= np.array(self.deviation, np.float32).reshape(shape)
        batch = np.repeat(x[None].astype(input_type(source), copy=False), batch_size(source), axis=0)
        try:
            return np.asarray(session.run([self.output], {source.name: batch})[0][0], np.float32)
        except Exception as error:
            raise InputError(f"{self.name} cannot run on images of shape {batch.shape}: {error}") from error

    def pooled(self, output: Numbers) -> Numbers:
        """One vector of what `run` gives."""
        if self.pool == "spatial":
            return np.asarray(output.mean(axis=(0, 1) if self.channels_last else (1, 2)))
        if self.pool == "none":
            return output.ravel()
        return np.concatenate(
            [output[0] if part == "cls" else output[1:].mean(axis=0) for part in self.pool.split("+")]
        )

    def embed(self, frames: Numbers) -> Numbers:
        features = np.empty((len(frames), self.columns), np.float32)
        for row, frame in zip(features, frames, strict=True):
            stop_if_cancelled()
            vector = self.pooled(self.run(frame))
            if vector.shape != row.shape or not np.isfinite(vector).all():
                raise InputError(
                    f"{self.name} did not give {self.columns:,} finite values for an image. "
                    "Check its weights and its normalisation."
                )
            row[:] = vector
        return features

    def describe(self) -> dict[str, Any]:
        return super().describe() | {
            "sha256": self.sha256,
            "path": self.path and str(self.path),
            "mean": list(self.mean),
            "deviation": list(self.deviation),
            "channels_last": self.channels_last,
            "output": self.output,
            "pool": self.pool,
        }

    @classmethod
    def read_fields(cls, fields: Fields) -> dict[str, Any]:
        shared = super().read_fields(fields)
        per_channel = numbers(shared["framing"].channels)
        path = fields.get("path", lambda value: value is None or is_text(value))
        return shared | {
            "label": fields.get("name", is_text),
            "sha256": fields.get("sha256", lambda v: is_text(v) and bool(re.fullmatch("[0-9a-f]{64}", v))),
            # Merely looking at a Windows network path would connect to the host that it names.
            "path": Path(path) if path and not re.match(r"[\\/][\\/?]", path) else None,
            "mean": tuple(fields.get("mean", per_channel)),
            "deviation": tuple(fields.get("deviation", lambda value: per_channel(value) and all(value))),
            "channels_last": fields.get("channels_last", among(False, True)),
            "output": fields.get("output", is_text),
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


def input_type(source: Any) -> np.dtype[Any]:
    """The dtype of a session's input."""
    name = source.type.removeprefix("tensor(").removesuffix(")")
    return np.dtype("float32" if name == "float" else name)


def batch_size(source: Any) -> int:
    """One image, unless the input was exported for a fixed number."""
    return source.shape[0] if isinstance(source.shape[0], int) and source.shape[0] > 0 else 1
