"""DINOv2 (Oquab et al. 2023), from the hub or from a folder of its weights."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pixelfit.features import hub
from pixelfit.features.backbone import TOKEN_POOLS, Backbone
from pixelfit.features.cache import key_of, remembered_hash, user_cache
from pixelfit.features.description import VERSION, Fields, among, integer
from pixelfit.features.preprocessor import CONFIG_FILE, preprocessing, read_json
from pixelfit.runtime.errors import InputError

NAME = "dinov2-small"
PRECISIONS = ("int8", "float32")
# What the pinned revision's two JSON files say.
PINNED_CONFIG: dict[str, Any] = {"model_type": "dinov2", "hidden_size": 384, "num_attention_heads": 6}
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

    kind = "dinov2"
    pools = TOKEN_POOLS

    @property
    def runs_in(self) -> str:
        """CUDA has no kernels for these int8 products."""
        return "float32" if self.device.startswith("cuda") else self.precision

    def describe(self) -> dict[str, Any]:
        return super().describe() | {
            "heads": self.heads,
            "epsilon": self.epsilon,
            "precision": self.precision,
        }

    @classmethod
    def read_fields(cls, fields: Fields) -> dict[str, Any]:
        return super().read_fields(fields) | {
            "heads": fields.get("heads", integer(1024)),
            "epsilon": fields.get("epsilon", lambda value: isinstance(value, float) and 0 < value < 1),
            "precision": fields.get("precision", among(*PRECISIONS)),
        }

    def hash_at(self, path: Path) -> str:
        return weights_hash(path / hub.WEIGHTS_FILE)

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"precision": self.runs_in}

    def graph_key(self) -> str:
        size = self.framing.height, self.framing.width
        return key_of(VERSION, self.sha256, self.heads, self.epsilon, self.runs_in, size)

    def graph(self) -> bytes:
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
        if self.sha256 != hub.SHA256:
            raise self.wrong_weights(None)
        return hub.fetch_weights()

    def _build(self, file: Path) -> bytes:
        from safetensors import SafetensorError
        from safetensors.numpy import load_file

        from pixelfit.features.transformer import Transformer

        try:
            weights = {
                name.removeprefix("dinov2."): tensor.astype(np.float32, copy=False)  # as a fine-tuned one has
                for name, tensor in load_file(file).items()
            }
            network = Transformer(weights, self.heads, self.epsilon, int8=self.runs_in == "int8")
            return network.graph(self.framing.height, self.framing.width)
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"{file} does not hold DINOv2's weights in float32 or float16 ({error}). Copy it again."
            ) from error


def open_dinov2(folder: Path | None, precision: str, crop: str, pool: str, **rest: Any) -> Dinov2:
    """The pinned `dinov2-small`, or the weights in `folder`. Nothing is fetched or built yet."""
    digest = hub.SHA256 if folder is None else weights_hash(folder / hub.WEIGHTS_FILE)
    config, preprocessor, where = PINNED_CONFIG, PINNED_PREPROCESSOR, folder and folder / CONFIG_FILE
    if folder and digest != hub.SHA256:
        config = read_json(folder / "config.json")
        preprocessor = read_json(where) if where and where.exists() else preprocessor
    depth, heads = config.get("hidden_size"), config.get("num_attention_heads")
    plain = config.get("hidden_act", "gelu") == "gelu" and not config.get("use_swiglu_ffn")
    if config.get("model_type") != "dinov2" or not plain or not isinstance(depth, int) or not heads:
        raise InputError(
            f"{folder} holds a model of type {config.get('model_type')}, not DINOv2 small, base or large "
            "without registers. Export it to ONNX and give --features FILE.onnx."
        )
    return Dinov2(
        label=NAME if folder is None or digest == hub.SHA256 else folder.resolve().name,
        sha256=digest,
        path=folder and folder.resolve(),
        output="last_hidden_state",
        pool=pool,
        columns=depth * len(pool.split("+")),
        heads=heads,
        epsilon=config.get("layer_norm_eps", 1e-6),
        precision="float32" if rest["device"].startswith("cuda") else precision,
        **preprocessing(preprocessor, where, crop),
        **rest,
    )


def weights_hash(file: Path) -> str:
    """The SHA-256 of a weights file."""
    try:
        return remembered_hash(file)
    except OSError as error:
        raise InputError(
            f"Cannot read {file}: {error.strerror}. A folder of weights holds the files of {hub.REPOSITORY}."
        ) from error
