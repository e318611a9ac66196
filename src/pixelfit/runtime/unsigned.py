"""int8 weights as uint8. The sums are the same, but uint8 × int8 saturates on AVX2 without VNNI."""

import numpy as np
from onnx import ModelProto, TensorProto, numpy_helper

from pixelfit.runtime.arrays import NumpyArray

# Where each quantised operator takes its weights, and their zero point.
QUANTISED = {
    "DequantizeLinear": (0, 2),
    "DynamicQuantizeMatMul": (1, 3),
    "MatMulInteger": (1, 3),
    "MatMulIntegerToFloat": (1, 5),
    "QAttention": (1, 7),
    "QGemm": (3, 5),
    "QLinearConv": (3, 5),
    "QLinearMatMul": (3, 5),
}


def make_unsigned(model: ModelProto) -> None:
    """Add 128 to each quantised operator's int8 weights and to their zero point, in place."""
    graph = model.graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    signed = {name for name, tensor in constants.items() if tensor.data_type == TensorProto.INT8}

    def unsigned(values: NumpyArray) -> str:
        name = f"unsigned/{len(graph.initializer)}"
        graph.initializer.append(numpy_helper.from_array(np.asarray(values + np.int16(128), np.uint8), name))
        return name

    replaced = set()
    for node in graph.node:
        weights, zero = QUANTISED.get(node.op_type, (0, 0))
        if not zero or node.input[weights] not in signed:
            continue
        node.input.extend([""] * (zero + 1 - len(node.input)))
        if node.input[zero] in signed:
            offset = numpy_helper.to_array(constants[node.input[zero]])
        elif node.input[zero]:  # computed as the graph runs, so it cannot be shifted here
            continue
        else:  # `DequantizeLinear` wants one for each scale
            scales = constants.get(node.input[1]) if node.op_type == "DequantizeLinear" else None
            offset = np.zeros(tuple(scales.dims) if scales else (), np.int8)
        replaced |= {node.input[weights], node.input[zero]}
        node.input[zero] = unsigned(offset)
        node.input[weights] = unsigned(numpy_helper.to_array(constants[node.input[weights]]))
    replaced -= {name for node in graph.node for name in node.input}
    for listing in (graph.initializer, graph.input):  # old files list their constants as inputs too
        for place in reversed(range(len(listing))):
            if listing[place].name in replaced:
                del listing[place]
