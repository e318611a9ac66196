"""DINOv2's vision transformer as an ONNX graph, straight from its weights."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pixelfit.features.tokens import quantise_in_graph
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.graph import Graph

TINY = np.float32(1e-12)  # keeps a scale positive where the weights are all zero


class BlockValues(NamedTuple):
    """The (1, 1 + patches, D) values of one block, in a graph."""

    tokens: str  # what it gives
    queries: str  # and what its attention reads
    keys: str
    values: str


@dataclass(frozen=True)
class Transformer:
    """Weights, under the names that transformers gives them, and how to run them."""

    weights: Mapping[str, NumpyArray]
    heads: int
    epsilon: float
    int8: bool
    scale_tokens: bool  # whether each token has an int8 scale of its own where the MLP narrows again

    def blocks(self, g: Graph, image: str, height: int, width: int) -> list[BlockValues]:
        """Each block's values, for one normalised (H, W, 3) image.

        An int8 product takes one scale for all its input, so with two images in a call the features of
        each would depend on the other.
        """
        x, outputs = self._tokens(g, image, height, width), []
        for layer in range(sum(name.endswith(".norm1.weight") for name in self.weights)):
            name = f"encoder.layer.{layer}"
            roles = [f"{name}.attention.attention.{role}" for role in ("query", "key", "value")]
            read = self._normalise_and_project(g, x, f"{name}.norm1", roles)
            mixed = g("com.microsoft.MultiHeadAttention", *read, num_heads=self.heads)
            x = g("Add", x, self.attention_output(g, mixed, layer))
            x = g("Add", x, self._mlp(g, x, name))
            outputs.append(BlockValues(x, *read))
        return outputs

    def attention_output(self, g: Graph, mixed: str, layer: int, bias: bool = True) -> str:
        """What the heads' `mixed` values add to the tokens, in the block `layer`, counted from 0."""
        name = f"encoder.layer.{layer}"
        w, b = self._scaled(f"{name}.attention.output.dense", f"{name}.layer_scale1")
        return self._affine(g, mixed, w, b if bias else np.zeros_like(b))

    @property
    def width(self) -> int:
        """The values in a token."""
        return len(self.weights["layernorm.weight"])

    def final_norm(self, g: Graph, block: str) -> str:
        """A block's tokens, normalised as the last block's are before they leave the network."""
        return g("LayerNormalization", block, *self._pair("layernorm"), epsilon=self.epsilon)

    def patch_tokens(self, g: Graph, x: str) -> str:
        """(1, patches, D) int8 of what `final_norm` gives, less its gain, which would widen the outliers."""
        gain, shift = self._pair("layernorm")
        plain = g("Div", g("Sub", patches_of(g, x), shift), np.where(gain == 0, np.float32(1), gain))
        return quantise_in_graph(g, plain, len(gain))

    def _tokens(self, g: Graph, image: str, height: int, width: int) -> str:
        """The class token and each patch's, with their positions added."""
        w, b = self._pair("embeddings.patch_embeddings.projection")
        depth, patch = len(w), w.shape[-1]
        rows, columns = height // patch, width // patch
        # Two simple transposes are quicker than one that does it all.
        patches = g("Transpose", g("Reshape", image, [rows, patch, columns, patch * 3]), perm=[0, 2, 1, 3])
        patches = g("Transpose", g("Reshape", patches, [rows * columns, -1, 3]), perm=[0, 2, 1])
        patches = g("Reshape", patches, [1, rows * columns, -1])

        positions = self.weights["embeddings.position_embeddings"][0]
        side = math.isqrt(len(positions) - 1)
        grid = positions[1:].T.reshape(1, depth, side, side)
        grid = g("Resize", grid, "", "", [1, depth, rows, columns], mode="cubic")  # torch's bicubic
        grid = g("Transpose", g("Reshape", grid, [1, depth, -1]), perm=[0, 2, 1])

        x = g("Add", g("MatMul", patches, w.reshape(depth, -1).T), g("Add", grid, b))
        return g("Concat", self.weights["embeddings.cls_token"] + positions[0], x, axis=1)

    def _mlp(self, g: Graph, x: str, layer: str) -> str:
        (hidden,) = self._normalise_and_project(g, x, f"{layer}.norm2", [f"{layer}.mlp.fc1"])
        hidden = g("com.microsoft.Gelu", hidden)
        w, b = self._scaled(f"{layer}.mlp.fc2", f"{layer}.layer_scale2")
        if not (self.int8 and self.scale_tokens):
            return self._affine(g, hidden, w, b)
        # In the larger networks a few tokens reach 40 times the others here, which one scale would erase.
        peak = g("Max", g("ReduceMax", hidden, [2]), np.float32(1))
        return g("Add", g("Mul", self._affine(g, g("Div", hidden, peak), w, np.zeros_like(b)), peak), b)

    def _normalise_and_project(self, g: Graph, x: str, norm: str, names: list[str]) -> list[str]:
        """A layer norm and the affine layers that read it.

        A channel's scale can sit in the norm's gain or in the weights. Split evenly, as in SmoothQuant,
        no channel takes up the whole int8 range on either side.
        """
        gain, shift = self._pair(norm)
        layers = [self._pair(name) for name in names]
        reach = np.linalg.norm(np.concatenate([w for w, _ in layers]), axis=0)
        share = np.sqrt((np.abs(gain) + TINY) / (reach + TINY))
        x = g("LayerNormalization", x, gain / share, epsilon=self.epsilon)
        return [self._affine(g, x, w * share, b + (w * shift).sum(axis=1)) for w, b in layers]

    def _scaled(self, name: str, layer_scale: str) -> tuple[NumpyArray, NumpyArray]:
        """An affine layer's weights and bias, times the layer scale that follows it."""
        (w, b), scale = self._pair(name), self.weights[f"{layer_scale}.lambda1"]
        return w * scale[:, None], b * scale

    def _affine(self, g: Graph, x: str, w: NumpyArray, b: NumpyArray) -> str:
        """`x wᵀ + b`. In int8 each output has a scale of its own."""
        if not self.int8:
            return g("Add", g("MatMul", x, w.T), b)
        step = np.maximum(np.abs(w).max(axis=1), TINY) / 127
        return g("com.microsoft.DynamicQuantizeMatMul", x, np.rint(w.T / step).astype(np.int8), step, "", b)

    def _pair(self, name: str) -> tuple[NumpyArray, NumpyArray]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]


def summaries(g: Graph, x: str, parts: Sequence[str]) -> list[str]:
    """A (1, D) row for each part: the class token `cls`, or the patch tokens' `mean` or `deviation`."""
    patches = g("Squeeze", patches_of(g, x), [0])
    mean = g("ReduceMean", patches, [0])
    rows = {"cls": g("Gather", x, 0, axis=1), "mean": mean}
    if "deviation" in parts:
        centred = g("Sub", patches, mean)
        rows["deviation"] = g("Sqrt", g("ReduceMean", g("Mul", centred, centred), [0]))
    return [rows[part] for part in parts]


def patches_of(g: Graph, tokens: str) -> str:
    """All tokens but the class token."""
    return g("Slice", tokens, [1], [np.iinfo(np.int64).max], [1])
