"""An extractor in an exported file, with signed int8 weights on the CPUs that get them right.

Unsigned weights give the same sums everywhere. Signed ones are twice as fast with VNNI, but their sums
saturate on plain AVX2 and round differently on Arm with SME. So the file holds the unsigned weights once,
and a branch for each kind, and a small product decides between them wherever it runs.
"""

from copy import deepcopy

import numpy as np
from onnx import TensorProto

from pixelfit.export.branches import either
from pixelfit.features.extractor import ImageExtractor
from pixelfit.runtime.graph import Graph
from pixelfit.runtime.unsigned import QUANTISED

TRIAL_ROWS, TRIAL_WIDTH = 16, 64  # enough for the kernels that a backbone's products get


def embed(g: Graph, extractor: ImageExtractor, frame: str, tokens: bool) -> tuple[str, str | None]:
    """What `extractor.graph_of` gives."""
    unsigned = g.branch()
    values = [value for value in extractor.graph_of(unsigned, frame, tokens) if value]
    signed = _with_signed_weights(unsigned, g.branch())
    g.opsets |= unsigned.opsets
    g.constants += unsigned.constants
    unsigned.constants.clear()
    if signed is None:
        g.nodes += unsigned.nodes
    else:
        dtypes = [extractor.dtype, np.int8][: len(values)]
        values = either(g, _signed_sums_agree(g, frame), (signed, values), (unsigned, values), dtypes)
    return values[0], values[1] if tokens else None


def _with_signed_weights(network: Graph, copy: Graph) -> Graph | None:
    """`copy`, filled with the nodes of `network`. None if that has no product with uint8 weights."""
    unsigned = {tensor.name for tensor in network.constants if tensor.data_type == TensorProto.UINT8}
    for node in map(deepcopy, network.nodes):
        places = () if node.op_type == "DequantizeLinear" else QUANTISED.get(node.op_type, ())
        if places and all(place < len(node.input) and node.input[place] in unsigned for place in places):
            for place in places:  # the weights and their zero point, less 128: worked out once, on loading
                node.input[place] = copy.cast(copy("BitwiseXor", node.input[place], np.uint8(128)), np.int8)
        copy.nodes.append(node)
    return copy if len(copy.nodes) > len(network.nodes) else None


def _signed_sums_agree(g: Graph, frame: str) -> str:
    """Whether one product comes out the same with both kinds of weights."""
    random = np.random.default_rng(0)
    x = random.random((TRIAL_ROWS, TRIAL_WIDTH), np.float32) * random.random((TRIAL_ROWS, 1), np.float32)
    w = random.integers(-127, 128, (TRIAL_WIDTH, TRIAL_WIDTH))
    x[0], w[:, 0] = 1, 127  # the largest sum
    # A product of constants alone would be worked out on loading, by another kernel than the network's.
    nothing = g("Mul", g.cast(g("Gather", g("Reshape", frame, [-1]), 0), np.float32), np.float32(0))
    rows, scales = g("Add", x, nothing), np.ones(TRIAL_WIDTH, np.float32)
    signed, unsigned = (
        g("com.microsoft.DynamicQuantizeMatMul", rows, (w + zero).astype(zero.dtype), scales, zero)
        for zero in (np.int8(0), np.uint8(128))
    )
    return g("Equal", g("ReduceMax", g("Abs", g("Sub", signed, unsigned)), keepdims=0), np.float32(0))
