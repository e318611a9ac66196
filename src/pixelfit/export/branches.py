"""A choice that an exported file makes as it runs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import GraphProto, helper

from pixelfit.runtime.graph import Graph


def either(
    g: Graph,
    condition: str,
    if_true: tuple[Graph, Sequence[str]],
    if_false: tuple[Graph, Sequence[str]],
    dtypes: Sequence[Any],
) -> list[str]:
    """The values of one of two branches of `g`, each given with the values that it ends in."""
    then, otherwise = (_closed(branch, values, dtypes) for branch, values in (if_true, if_false))
    return g.several(len(dtypes), "If", condition, then_branch=then, else_branch=otherwise)


def _closed(branch: Graph, values: Sequence[str], dtypes: Sequence[Any]) -> GraphProto:
    ports = [
        helper.make_tensor_value_info(
            branch("Identity", value), helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), None
        )
        for value, dtype in zip(values, dtypes, strict=True)
    ]
    return helper.make_graph(branch.nodes, branch.name(), [], ports, branch.constants)
