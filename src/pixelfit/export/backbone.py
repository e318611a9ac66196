"""`Backbone.embed` as ONNX operators, around a copy of the backbone's own graph."""

from pathlib import Path

import numpy as np
import onnx
from onnx import compose, helper, inliner, numpy_helper, version_converter

from pixelfit.features.backbone import Backbone
from pixelfit.features.graph import OPSET, Graph
from pixelfit.runtime.errors import InputError

PREFIX = "backbone/"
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


def backbone_features(g: Graph, frame: str, backbone: Backbone) -> str:
    """The float32 features of an (H, W, C) uint8 frame."""
    network = _load(backbone)
    constants = {tensor.name for tensor in network.graph.initializer}
    source = next(value for value in network.graph.input if value.name not in constants)
    tensor = source.type.tensor_type

    x = g("Sub", g.cast(frame, np.float32), np.array(backbone.mean, np.float32))
    x = g("Div", x, np.array(backbone.deviation, np.float32))
    x = x if backbone.channels_last else g("Transpose", x, perm=[2, 0, 1])
    x = g("Cast", g("Expand", x, [max(1, tensor.shape.dim[0].dim_value), 1, 1, 1]), to=tensor.elem_type)
    g.nodes.append(helper.make_node("Identity", [x], [source.name]))
    _splice(g, network)
    output = g.cast(g("Gather", PREFIX + backbone.output, 0), np.float32)

    if backbone.pool == "none":
        return output
    if backbone.pool == "spatial":
        return g("ReduceMean", output, [0, 1] if backbone.channels_last else [1, 2])
    first, rest = g("Slice", output, [0], [1]), g("Slice", output, [1], [np.iinfo(np.int64).max])
    parts = [first if part == "cls" else g("ReduceMean", rest, [0]) for part in backbone.pool.split("+")]
    return g("Concat", *parts, axis=1)


def _load(backbone: Backbone) -> onnx.ModelProto:
    """The backbone's graph, in our opset or a later one, with names that cannot clash with ours."""
    graph = backbone.graph()
    try:
        network = onnx.load(graph) if isinstance(graph, Path) else onnx.load_model_from_string(graph)
        if network.functions:
            network = inliner.inline_local_functions(network)
        if any(not opset.domain and opset.version < OPSET for opset in network.opset_import):
            network = version_converter.convert_version(network, OPSET)
    except Exception as error:  # onnx raises a different type from each of these
        raise InputError(
            f"{backbone.name} cannot be copied into the file ({error}). Save it with opset {OPSET} or later."
        ) from error
    return compose.add_prefix(network, PREFIX, inplace=True)


def _splice(g: Graph, network: onnx.ModelProto) -> None:
    """Copy `network` into `g`, with its int8 weights as uint8.

    The sums are the same, but uint8 × int8 saturates on AVX2 without VNNI unless the session is opened
    with a special option, and the file must be right in any session.
    """
    constants = {tensor.name: tensor for tensor in network.graph.initializer}
    signed = {name for name, tensor in constants.items() if tensor.data_type == onnx.TensorProto.INT8}

    def unsigned(values: np.ndarray) -> str:
        return g.constant((values.astype(np.int16) + 128).astype(np.uint8))

    replaced = set()
    for node in network.graph.node:
        weights, zero = QUANTISED.get(node.op_type, (0, 0))
        if not zero or node.input[weights] not in signed:
            continue
        node.input.extend([""] * (zero + 1 - len(node.input)))
        if node.input[zero] in signed:
            offset = unsigned(numpy_helper.to_array(constants[node.input[zero]]))
        elif node.input[zero]:  # computed as the graph runs, so it cannot be shifted here
            continue
        else:  # `DequantizeLinear` wants one for each scale
            scales = constants.get(node.input[1]) if node.op_type == "DequantizeLinear" else None
            offset = unsigned(np.zeros(tuple(scales.dims) if scales else ()))
        replaced |= {node.input[weights], node.input[zero]}
        node.input[zero] = offset
        node.input[weights] = unsigned(numpy_helper.to_array(constants[node.input[weights]]))
    replaced -= {name for node in network.graph.node for name in node.input}
    g.nodes += network.graph.node
    g.constants += [tensor for name, tensor in constants.items() if name not in replaced]
    g.opsets |= {opset.domain: opset.version for opset in network.opset_import}
