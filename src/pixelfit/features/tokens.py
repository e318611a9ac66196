"""Patch tokens in int8, on a scale that is the same for every image.

Each token is brought to mean 0 and deviation 1, as a layer norm does before its gain, and then counted in
steps of a fixed size.
"""

import math
from typing import TYPE_CHECKING

import numpy as np

from pixelfit.runtime.arrays import NumpyArray

if TYPE_CHECKING:
    from pixelfit.runtime.graph import Graph

# A normalised token of D values has length √D. DINOv2's largest outlier takes 0.55 of that, on four sets.
LARGEST_SHARE = 0.6
LEAST_REACH = 8  # deviations that int8 covers in a narrow token, where one value may take up all the length
EPSILON = 1e-6


def quantise(tokens: NumpyArray) -> NumpyArray:
    """(P, D) int8 of (P, D) float32 tokens."""
    centred = tokens - tokens.mean(axis=1, keepdims=True)
    normalised = centred / np.sqrt(centred.var(axis=1, keepdims=True) + EPSILON)
    return np.asarray(np.rint(normalised * _steps(tokens.shape[1])).clip(-128, 127), np.int8)


def quantise_in_graph(g: "Graph", tokens: str, width: int) -> str:
    """`quantise` as ONNX operators, for (..., width) tokens."""
    scaled = g("LayerNormalization", tokens, np.full(width, _steps(width), np.float32), epsilon=EPSILON)
    return g("QuantizeLinear", scaled, np.float32(1), np.int8(0))


def _steps(width: int) -> float:
    """How many steps of int8 make one deviation."""
    return 127 / max(LARGEST_SHARE * math.sqrt(width), LEAST_REACH)
