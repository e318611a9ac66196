"""Copying a whole ONNX model into a graph that is being written."""

from pathlib import Path

import onnx
from onnx import compose, helper, inliner, version_converter
from onnx.external_data_helper import ExternalDataInfo, uses_external_data

from pixelfit.runtime.errors import InputError
from pixelfit.runtime.graph import OPSET, Graph
from pixelfit.runtime.unsigned import make_unsigned


def load_network(graph: bytes | Path, name: str) -> onnx.ModelProto:
    """A model with all its weights inside it, in our opset or a later one, that is right on any CPU."""
    try:
        network = _load_file(graph) if isinstance(graph, Path) else onnx.load_model_from_string(graph)
        if network.functions:
            network = inliner.inline_local_functions(network)
        if any(not opset.domain and opset.version < OPSET for opset in network.opset_import):
            network = version_converter.convert_version(network, OPSET)
    except Exception as error:  # onnx raises a different type from each of these
        raise InputError(
            f"{name} cannot be copied into the file ({error}). Save it with opset {OPSET} or later."
        ) from error
    make_unsigned(network)
    return network


def network_input(network: onnx.ModelProto) -> onnx.ValueInfoProto:
    """The one input that is not a constant."""
    constants = {tensor.name for tensor in network.graph.initializer}
    inputs: list[onnx.ValueInfoProto] = list(network.graph.input)
    return next(value for value in inputs if value.name not in constants)


def splice(g: Graph, network: onnx.ModelProto, source: str) -> dict[str, str]:
    """Run `network` on the value `source`. Returns the value in `g` of each of its outputs."""
    prefix = f"{g.name()}/"
    compose.add_prefix(network, prefix, inplace=True)
    g.nodes.append(helper.make_node("Identity", [source], [network_input(network).name]))
    g.nodes += network.graph.node
    g.constants += network.graph.initializer
    g.opsets |= {opset.domain: opset.version for opset in network.opset_import}
    return {output.name.removeprefix(prefix): output.name for output in network.graph.output}


def external_tensors(network: onnx.ModelProto) -> list[onnx.TensorProto]:
    """The weights that a model keeps in other files, in its graph or in any that lies inside it."""
    tensors, graphs = [], [network.graph]
    while graphs:
        graph = graphs.pop()
        attributes = [attribute for node in graph.node for attribute in node.attribute]
        tensors += [*graph.initializer, *(attribute.t for attribute in attributes)]
        graphs += [attribute.g for attribute in attributes if attribute.HasField("g")]
    return list(filter(uses_external_data, tensors))


def _load_file(path: Path) -> onnx.ModelProto:
    """onnx itself refuses weights behind a link, and every file in the Hugging Face cache is one."""
    network = onnx.load(path, load_external_data=False)
    for tensor in external_tensors(network):
        place = ExternalDataInfo(tensor)
        with (path.parent / place.location).open("rb") as file:
            file.seek(place.offset or 0)
            tensor.raw_data = file.read(place.length or -1)
        tensor.ClearField("external_data")
        tensor.ClearField("data_location")
    return network
