"""Writing an ONNX graph as a sequence of calls."""

from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

OPSET = 18


class Graph:
    """Nodes and constants under construction. A value is its name; anything else becomes a constant."""

    def __init__(self, prefix: str) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.opsets = {"": OPSET}
        self._names = (f"{prefix}{number}" for number in count())

    def name(self) -> str:
        """A name that no value has yet."""
        return next(self._names)

    def branch(self) -> "Graph":
        """A graph to go inside one of this one's operators, whose values it may read."""
        return Graph(f"{self.name()}/")

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """The output of an operator that has one."""
        return self.several(1, operator, *inputs, **attributes)[0]

    def several(self, outputs: int, operator: str, *inputs: Any, **attributes: Any) -> list[str]:
        """The outputs of `operator`, which may start with its domain, as in "com.microsoft.Gelu"."""
        domain, _, name = operator.rpartition(".")
        values = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        results = [self.name() for _ in range(outputs)]
        self.opsets.setdefault(domain, 1)
        self.nodes.append(helper.make_node(name, values, results, domain=domain, **attributes))
        return results

    def constant(self, value: Any) -> str:
        """Python's integers become int64, and its floats double."""
        self.constants.append(numpy_helper.from_array(np.asarray(value), self.name()))
        return self.constants[-1].name

    def cast(self, value: str, dtype: Any) -> str:
        """`value` in a NumPy dtype."""
        return self("Cast", value, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def close(self, source: ValueInfoProto, outputs: Mapping[str, ValueInfoProto]) -> GraphProto:
        """The graph from `source` to the values that are the keys of `outputs`, each named by its port."""
        ends = [helper.make_node("Identity", [value], [output.name]) for value, output in outputs.items()]
        ports = list(outputs.values())
        return helper.make_graph([*self.nodes, *ends], ports[0].name, [source], ports, self.constants)

    def finish(self, source: ValueInfoProto, outputs: Mapping[str, ValueInfoProto]) -> ModelProto:
        """As `close`, for a graph that is a whole model."""
        opsets = [helper.make_opsetid(domain, version) for domain, version in self.opsets.items()]
        return helper.make_model(
            self.close(source, outputs),
            opset_imports=opsets,
            ir_version=helper.find_min_ir_version_for(opsets, ignore_unknown=True),
            producer_name="pixelfit",
        )


def port(name: str, dtype: Any, shape: Sequence[int | str]) -> ValueInfoProto:
    """An input or an output of a model."""
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
