"""`Backbone.embed` as ONNX operators, around a copy of the backbone's own graph."""

from pathlib import Path

import numpy as np
import onnx
from onnx import compose, helper, inliner, version_converter

from pixelfit.features.backbone import Backbone
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.graph import OPSET, Graph
from pixelfit.runtime.unsigned import make_unsigned

PREFIX = "backbone/"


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
    g.nodes += network.graph.node
    g.constants += network.graph.initializer
    g.opsets |= {opset.domain: opset.version for opset in network.opset_import}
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
    make_unsigned(network)  # the file must be right on any CPU
    return compose.add_prefix(network, PREFIX, inplace=True)
