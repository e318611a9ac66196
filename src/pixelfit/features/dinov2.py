"""DINOv2 (Oquab et al. 2023), from the hub or from a folder of its weights."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pixelfit.features import hub
from pixelfit.features.backbone import TOKEN_POOLS, Backbone, Trace, normalise_in_graph
from pixelfit.features.cache import key_of, remembered_hash, user_cache
from pixelfit.features.description import VERSION, Fields, among, integer
from pixelfit.features.preprocessor import CONFIG_FILE, preprocessing, read_json
from pixelfit.features.pretrained import BACKBONES, DEFAULT_BACKBONE, Shape, name_of_weights
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.errors import InputError

if TYPE_CHECKING:
    from pixelfit.runtime.graph import Graph

PRECISIONS = ("int8", "float32")
# The pooling that reads several blocks, and what it keeps of each. The last block's `cls+mean` comes first.
BLOCKS, BLOCK_PARTS = "blocks", ("cls", "mean", "deviation")
BLOCKS_READ = 4  # evenly spaced: early blocks keep the texture and colour that the last one drops
WIDEST_WITHOUT_OUTLIERS = 384  # the small network has no huge tokens; the base one has, from block 9 on
# What `preprocessor_config.json` says for every published size.
PINNED_PREPROCESSOR: dict[str, Any] = {
    "size": 256,
    "crop_size": 224,
    "image_mean": [0.485, 0.456, 0.406],
    "image_std": [0.229, 0.224, 0.225],
}


@dataclass(frozen=True, kw_only=True)
class Dinov2(Backbone):
    """Its graph is built from the weights once, and kept in the cache."""

    heads: int
    epsilon: float
    precision: str
    scale_tokens: bool = False  # see `Transformer`
    blocks: tuple[int, ...] = ()  # those that the pooling `blocks` reads, counted from 1, the last first
    tracing: bool = False  # whether its graph also gives the features `without` each patch

    kind = "dinov2"
    pools = (*TOKEN_POOLS, BLOCKS)

    @property
    def first_columns(self) -> int:
        """The last block's class token and mean patch token."""
        return 2 * self.columns // (len(BLOCK_PARTS) * len(self.blocks)) if self.blocks else self.columns

    @property
    def runs_in(self) -> str:
        """CUDA has no kernels for these int8 products."""
        return "float32" if self.device.startswith("cuda") else self.precision

    def describe(self) -> dict[str, Any]:
        return super().describe() | {
            "heads": self.heads,
            "epsilon": self.epsilon,
            "precision": self.precision,
            "scale_tokens": self.scale_tokens,
            "blocks": list(self.blocks),
        }

    @classmethod
    def read_fields(cls, fields: Fields) -> dict[str, Any]:
        return super().read_fields(fields) | {
            "heads": fields.get("heads", integer(1024)),
            "epsilon": fields.get("epsilon", lambda value: isinstance(value, float) and 0 < value < 1),
            "precision": fields.get("precision", among(*PRECISIONS)),
            "scale_tokens": fields.get("scale_tokens", among(False, True), default=False),
            "blocks": tuple(fields.get("blocks", _are_blocks, default=[])),
        }

    def embed_frame(self, frame: NumpyArray, tokens: bool) -> list[NumpyArray]:
        return self.run(frame, ["features", "tokens"] if tokens else ["features"])

    def trace(self, frame: NumpyArray) -> Trace:
        features, without, tokens = replace(self, tracing=True).run(frame, ["features", "without", "tokens"])
        grid = self.grid_of(len(without))
        assert grid
        return Trace(features, without.reshape(*grid, -1), tokens)

    def graph_of(self, g: "Graph", frame: str, tokens: bool) -> tuple[str, str | None]:
        from pixelfit.features.splice import load_network, splice

        outputs = splice(g, load_network(self.graph(), self.name), frame)
        return outputs["features"], outputs["tokens"] if tokens else None

    def hash_at(self, path: Path) -> str:
        return weights_hash(path / hub.WEIGHTS_FILE)

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"precision": self.runs_in}

    def graph_key(self) -> str:
        network = self.sha256, self.heads, self.epsilon, self.runs_in, self.scale_tokens
        reading = self.framing.shape, self.mean, self.deviation, self.pool, self.blocks
        return key_of(VERSION, network, *reading, *["tracing"] * self.tracing)

    def graph(self) -> bytes:
        """From a uint8 frame to its `features` and its `tokens`."""
        graphs, key = user_cache("graphs"), self.graph_key()
        if (graph := graphs.get(key)) is None:
            graph = self._build(self._weights_file())
            graphs.put(key, graph)
        return graph

    def check_weights(self) -> None:
        file = self._local_file()
        if file and (found := weights_hash(file)) != self.sha256:
            raise self.wrong_weights(found)

    def _local_file(self) -> Path | None:
        file = self.path and self.path / hub.WEIGHTS_FILE
        return file if file and file.is_file() else None

    def _weights_file(self) -> Path:
        self.check_weights()
        if file := self._local_file():
            return file
        if not (name := name_of_weights(self.sha256)):
            raise self.wrong_weights(None)
        return hub.fetch_weights(BACKBONES[name].weights)

    def _build(self, file: Path) -> bytes:
        from safetensors import SafetensorError
        from safetensors.numpy import load_file

        from pixelfit.features.tracing import summaries_without_each_patch
        from pixelfit.features.transformer import Transformer, summaries
        from pixelfit.runtime.graph import Graph, port

        g = Graph("dinov2/")
        try:
            weights = {
                name.removeprefix("dinov2."): tensor.astype(np.float32, copy=False)  # as a fine-tuned one has
                for name, tensor in load_file(file).items()
            }
            network = Transformer(
                weights, self.heads, self.epsilon, self.runs_in == "int8", self.scale_tokens
            )
            blocks = network.blocks(g, normalise_in_graph(g, "frame", self), *self.framing.shape[:2])
            parts = BLOCK_PARTS if self.pool == BLOCKS else self.pool.split("+")
            numbers = self.blocks or [len(blocks)]
            read = [network.final_norm(g, blocks[number - 1].tokens) for number in numbers]
            features = g("Concat", *(row for x in read for row in summaries(g, x, parts)), axis=1)
            outputs = {
                features: port("features", np.float32, [1, "columns"]),
                network.patch_tokens(g, read[0]): port("tokens", np.int8, [1, "patches", "width"]),
            }
            if self.tracing:
                without = summaries_without_each_patch(g, network, blocks, numbers, parts)
                outputs[without] = port("without", np.float32, [1, "patches", "columns"])
        except (SafetensorError, LookupError, TypeError, ValueError) as error:
            raise InputError(
                f"{file} does not hold DINOv2's weights in float32 or float16 ({error}). Copy it again."
            ) from error
        return bytes(g.finish(port("frame", np.uint8, self.framing.shape), outputs).SerializeToString())


def open_dinov2(
    source: str | Path, precision: str, crop: str, pool: str | None, size: int | None, **rest: Any
) -> Dinov2:
    """The backbone of that name in the table, or the weights in that folder. Nothing is fetched or built yet.

    Without a `pool` it reads several blocks and gives tokens. Without a `size` it takes its published one.
    """
    folder = source.resolve() if isinstance(source, Path) else None
    digest = weights_hash(folder / hub.WEIGHTS_FILE) if folder else BACKBONES[str(source)].weights.sha256
    known = name_of_weights(digest)
    label = known or Path(folder or source).name
    shape = BACKBONES[known].shape if known else _read_shape(Path(source))
    where = Path(source) / CONFIG_FILE
    preprocessor = read_json(where) if not known and where.exists() else PINNED_PREPROCESSOR
    if size and size % shape.patch:
        below = max(1, size // shape.patch) * shape.patch
        raise InputError(
            f"--size is {size}, but {label} cuts its frame into patches of {shape.patch} pixels. "
            f"Give a multiple of {shape.patch}, such as {below} or {below + shape.patch}."
        )
    steps = preprocessing(preprocessor, where, crop, size=size)
    rows, columns = (side // shape.patch for side in steps["framing"].shape[:2])
    spaced = {math.ceil(shape.layers * (step + 1) / BLOCKS_READ) for step in range(BLOCKS_READ)}
    return Dinov2(
        label=label,
        sha256=digest,
        path=folder,
        pool=pool or BLOCKS,
        blocks=() if pool else tuple(sorted(spaced, reverse=True)),
        columns=shape.width * (len(pool.split("+")) if pool else len(BLOCK_PARTS) * len(spaced)),
        tokens=None if pool or rows != columns else (rows * columns, shape.width),
        scale_tokens=shape.width > WIDEST_WITHOUT_OUTLIERS,
        heads=shape.heads,
        epsilon=shape.epsilon,
        precision="float32" if rest["device"].startswith("cuda") else precision,
        **steps,
        **rest,
    )


def _read_shape(folder: Path) -> Shape:
    config = read_json(folder / "config.json")
    counts: list[Any] = [config.get(key) for key in ("hidden_size", "num_attention_heads")]
    counts += [config.get("num_hidden_layers", Shape.layers), config.get("patch_size", Shape.patch)]
    plain = config.get("hidden_act", "gelu") == "gelu" and not config.get("use_swiglu_ffn")
    if config.get("model_type") != "dinov2" or not plain or not all(map(integer(1 << 16), counts)):
        raise InputError(
            f"{folder} holds a model of type {config.get('model_type')}, not DINOv2 small, base or large "
            "without registers. Export it to ONNX and give --features FILE.onnx."
        )
    width, heads, layers, patch = map(int, counts)
    return Shape(width, heads, layers, patch, config.get("layer_norm_eps", Shape.epsilon))


def _are_blocks(value: Any) -> bool:
    return isinstance(value, list) and len(value) <= BLOCKS_READ and all(map(integer(1 << 16), value))


def weights_hash(file: Path) -> str:
    """The SHA-256 of a weights file."""
    try:
        return remembered_hash(file)
    except OSError as error:
        raise InputError(
            f"Cannot read {file}: {error.strerror}. A folder of weights holds the files of a repository "
            f"such as {BACKBONES[DEFAULT_BACKBONE].weights.repository}."
        ) from error
