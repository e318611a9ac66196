"""A user's own ONNX image encoder."""

import json
import math
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pixelfit.features.backbone import TOKEN_POOLS, Backbone, Trace, normalise_in_graph
from pixelfit.features.cache import key_of, remembered_hash, user_cache
from pixelfit.features.description import Fields, among, is_text
from pixelfit.features.framing import Framing
from pixelfit.features.preprocessor import CONFIG_FILE, preprocessing, read_processor
from pixelfit.features.tokens import quantise, quantise_in_graph
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.errors import InputError

if TYPE_CHECKING:
    from pixelfit.runtime.graph import Graph

INPUT_TYPES = ("tensor(float)", "tensor(float16)", "tensor(double)", "tensor(uint8)")
LEADING_TOKENS = (0, 1, 2, 5)  # none, a class token, DeiT's two, and a class token with four registers
LARGEST_TOKENS = 1 << 20  # values for one image: ten times DINOv2's. Finer maps would fill the disk.


@dataclass(frozen=True, kw_only=True)
class Encoder(Backbone):
    """It runs as it is, in whatever precision it was saved."""

    output: str
    channels_last: bool = False  # in its input
    map_channels_last: bool = False  # in its output, if that is a feature map

    kind = "onnx"
    pools = (*TOKEN_POOLS, "spatial", "none")  # also the mean over a feature map, and a vector as it is

    def output_for(self, frame: NumpyArray) -> NumpyArray:
        """The network's output for one (H, W, C) frame, without its batch axis."""
        source = self.session().get_inputs()[0]
        x = (frame - np.array(self.mean, np.float32)) / np.array(self.deviation, np.float32)
        x = x if self.channels_last else x.transpose(2, 0, 1)
        dtype = source.type.removeprefix("tensor(").removesuffix(")")
        count = source.shape[0] if isinstance(source.shape[0], int) else 1  # some take a fixed number
        batch = np.repeat(x[None].astype("float32" if dtype == "float" else dtype), max(1, count), axis=0)
        return np.asarray(self.run(batch, [self.output])[0], np.float32)

    def embed_frame(self, frame: NumpyArray, tokens: bool) -> list[NumpyArray]:
        return self._pooled(self.output_for(frame), tokens)

    def _pooled(self, output: NumpyArray, tokens: bool) -> list[NumpyArray]:
        if self.pool == "none":
            return [output.ravel()]
        if self.pool == "spatial":
            cells = self.cells(output)
            output = cells.reshape(-1, cells.shape[-1])
            features = output.mean(axis=0)
        else:
            parts = [output[0] if part == "cls" else output[1:].mean(axis=0) for part in self.pool.split("+")]
            features = np.concatenate(parts)
        return [features, quantise(output[-self.tokens[0] :])] if tokens and self.tokens else [features]

    def cells(self, output: NumpyArray) -> NumpyArray:
        """The (h, w, T) values of each patch: none, if the output's rows have no known places."""
        if self.pool == "spatial":
            return output if self.map_channels_last else np.moveaxis(output, 0, -1)
        # The patches come last, after any class token and registers.
        for leading in () if self.pool == "none" else LEADING_TOKENS:
            if grid := self.grid_of(len(output) - leading):
                return output[leading:].reshape(*grid, -1)
        return np.empty((0, 0, 0))

    @property
    def can_trace(self) -> bool:
        blank = np.zeros(self.framing.shape, np.uint8)
        return math.prod(self.cells(self.output_for(blank)).shape[:2]) > 1

    def trace(self, frame: NumpyArray) -> Trace:
        """The network is closed to us, so a class token is taken to move as the patches' mean does."""
        output = self.output_for(frame)
        (features, *tokens), cells = self._pooled(output, tokens=True), self.cells(output)
        change = (cells.mean(axis=(0, 1)) - cells) / (math.prod(cells.shape[:2]) - 1)
        without = features + np.tile(change, len(self.pool.split("+")))
        return Trace(features, without, tokens[0] if tokens else None)

    def graph_of(self, g: "Graph", frame: str, tokens: bool) -> tuple[str, str | None]:
        from pixelfit.features.splice import load_network, network_input, splice

        network = load_network(self.graph(), self.name)
        source, end = network_input(network).type.tensor_type, np.iinfo(np.int64).max
        x = normalise_in_graph(g, frame, self)
        x = x if self.channels_last else g("Transpose", x, perm=[2, 0, 1])
        x = g("Cast", g("Expand", x, [max(1, source.shape.dim[0].dim_value), 1, 1, 1]), to=source.elem_type)
        output = features = g.cast(g("Gather", splice(g, network, x)[self.output], 0), np.float32)
        if self.pool == "spatial":
            cells = output if self.map_channels_last else g("Transpose", output, perm=[1, 2, 0])
            output = g("Reshape", cells, [-1, self.columns])
            features = g("ReduceMean", output, [0])
        elif self.pool != "none":
            first, rest = g("Slice", output, [0], [1]), g("Slice", output, [1], [end])
            parts = [first if part == "cls" else g("ReduceMean", rest, [0]) for part in self.pool.split("+")]
            features = g("Concat", *parts, axis=1)
        features = g("Reshape", features, [1, self.columns])
        if not (tokens and self.tokens):
            return features, None
        patches = g("Unsqueeze", g("Slice", output, [-self.tokens[0]], [end]), [0])
        return features, quantise_in_graph(g, patches, self.tokens[1])

    def describe(self) -> dict[str, Any]:
        return super().describe() | {
            "output": self.output,
            "channels_last": self.channels_last,
            "map_channels_last": self.map_channels_last,
        }

    @classmethod
    def read_fields(cls, fields: Fields) -> dict[str, Any]:
        channels_last = fields.get("channels_last", among(False, True))
        return super().read_fields(fields) | {
            "output": fields.get("output", is_text),
            "channels_last": channels_last,
            # Version 1 took a feature map to be laid out as the input is.
            "map_channels_last": fields.get("map_channels_last", among(False, True), default=channels_last),
        }

    def weight_files(self) -> list[Path]:
        return encoder_files(self.graph())

    def graph(self) -> Path:
        self.check_weights()
        if not (self.path and self.path.is_file()):
            raise self.wrong_weights(None)
        return self.path

    def hash_at(self, path: Path) -> str:
        return encoder_hash(path)

    def check_weights(self) -> None:
        if self.path and self.path.is_file() and (found := encoder_hash(self.path)) != self.sha256:
            raise self.wrong_weights(found)


def open_encoder(
    path: Path, output: str | None, crop: str, pool: str | None, size: int | None, **rest: Any
) -> Encoder:
    """Learn what the encoder at `path` takes and gives, by running it. With a `pool` it gives no tokens."""
    digest = encoder_hash(path)
    config = path.with_name(CONFIG_FILE)
    if not config.exists() and path.absolute().parent.name == "onnx":  # as the hub lays repositories out
        config = path.absolute().parent.with_name(CONFIG_FILE)
    if not config.exists():
        raise InputError(
            f"There is no {CONFIG_FILE} beside {path}. Add one with the encoder's size and normalisation, "
            'such as {"size": 224, "image_mean": [0.5, 0.5, 0.5], "image_std": [0.5, 0.5, 0.5]}.'
        )
    encoder = Encoder(
        label=f"{path.name}:{output}" if output else path.name,
        sha256=digest,
        path=path.absolute(),
        framing=Framing(1, 1),
        mean=(),
        deviation=(),
        output="",
        pool="none",
        columns=0,
        **rest,
    )
    session = encoder.session()
    source, output = _image_input(session, path), _chosen_output(session, path, output)
    channels_last = source.shape[3] in (1, 3) and source.shape[1] not in (1, 3)
    channels = 1 if source.shape[3 if channels_last else 1] == 1 else 3
    settings = read_processor(config)
    if source.type == "tensor(uint8)":  # it takes pixels, and normalises them itself
        settings |= {"do_rescale": False, "do_normalize": False}
    steps = preprocessing(settings, config, crop, channels, size)
    encoder = replace(encoder, output=output, channels_last=channels_last, **steps)

    blank = np.zeros(encoder.framing.shape, np.uint8)
    found = encoder.output_for(blank)
    if not found.shape:
        raise InputError(f"Output {output} of {path} has no batch axis. Export it as (N, D).")
    if found.ndim == 2 and min(found.shape) > 1:
        encoder = replace(encoder, pool=pool or "cls+mean")
    elif found.ndim == 3:
        encoder = replace(encoder, pool="spatial", map_channels_last=_has_channels_last(found.shape, encoder))
    rows, columns, width = encoder.cells(found).shape
    if not pool and rows == columns > 1 and rows * columns * width <= LARGEST_TOKENS:
        encoder = replace(encoder, tokens=(rows * columns, width))
    return replace(encoder, columns=len(encoder.embed_frame(blank, tokens=False)[0]))


def _has_channels_last(shape: tuple[int, ...], encoder: Encoder) -> bool:
    """A feature map's rows and columns are the two axes in the frame's proportions.

    Where both pairs are, it is laid out as the input is.
    """
    frame = encoder.framing.height / encoder.framing.width
    front, back = (abs(math.log(rows / columns / frame)) for rows, columns in pairwise(shape))
    return encoder.channels_last if math.isclose(front, back) else front < back


def encoder_files(path: Path) -> list[Path]:
    """An ONNX file, and any others in which it keeps weights."""
    known, key = user_cache("hashes"), key_of("external files", remembered_hash(path))
    if (listed := known.get(key)) is None:
        known.put(key, listed := json.dumps(_external_files(path)).encode())
    return [path, *(path.parent / name for name in json.loads(listed))]


def encoder_hash(path: Path) -> str:
    """The SHA-256 of an ONNX file or, where it keeps weights in other files, of all their hashes."""
    try:
        digest, *others = map(remembered_hash, encoder_files(path))
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or path}: {error.strerror}.") from error
    return key_of(digest, others) if others else digest


def _external_files(path: Path) -> list[str]:
    import onnx

    from pixelfit.features.splice import external_tensors

    contents = path.read_bytes()
    try:
        tensors = external_tensors(onnx.load_model_from_string(contents))
    except Exception as error:  # protobuf's own
        raise InputError(f"{path} is not an ONNX model, or is cut off ({error}).") from error
    names = {entry.value for tensor in tensors for entry in tensor.external_data if entry.key == "location"}
    for name in names:
        if Path(name).anchor or ".." in Path(name).parts or not (path.parent / name).is_file():
            raise InputError(f"{path} keeps weights in {name}, which is not a file beside it.")
    return sorted(names)


def _image_input(session: Any, path: Path) -> Any:
    inputs = session.get_inputs()
    if len(inputs) != 1 or len(inputs[0].shape) != 4 or inputs[0].type not in INPUT_TYPES:
        found = ", ".join(f"{source.name} {source.shape}" for source in inputs) or "nothing"
        raise InputError(
            f"{path} takes {found}. An image encoder takes one input, (N, C, H, W) or (N, H, W, C): "
            "export the vision part alone."
        )
    return inputs[0]


def _chosen_output(session: Any, path: Path, wanted: str | None) -> str:
    names: list[str] = [output.name for output in session.get_outputs()]
    if wanted in names or (wanted is None and len(names) == 1):
        return wanted or names[0]
    raise InputError(f"{path} has the outputs {', '.join(names)}. Name one, as in {path}:{names[-1]}.")
