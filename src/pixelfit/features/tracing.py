"""What DINOv2's features would be without each patch, from the values that its one pass has made anyway."""

import math
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from pixelfit.features.transformer import BlockValues, Transformer, patches_of, summaries
from pixelfit.runtime.graph import Graph


def summaries_without_each_patch(
    g: Graph,
    network: Transformer,
    blocks: Sequence[BlockValues],
    numbers: Sequence[int],
    parts: Sequence[str],
) -> str:
    """(1, patches, columns): the `summaries` of the blocks `numbers`, with one patch left out in each row.

    A patch leaves the mean and the deviation exactly. The class token loses what it took straight from
    that patch, by attention, in every block so far.
    """
    each = (_taken_by_class_token(g, network, block, layer) for layer, block in enumerate(blocks))
    taken = list(accumulate(each, lambda total, more: g("Add", total, more))) if "cls" in parts else []
    columns = []
    for number in numbers:
        tokens = blocks[number - 1].tokens
        rows = _moments_without(g, network.final_norm(g, tokens))
        if taken:
            rows["cls"] = network.final_norm(g, g("Sub", _first(g, tokens), taken[number - 1]))
        columns += [rows[part] for part in parts]
    return g("Concat", *columns, axis=2)


def _taken_by_class_token(g: Graph, network: Transformer, block: BlockValues, layer: int) -> str:
    """(1, patches, D): how far each patch pulls the class token, beyond where all the tokens together do."""
    depth = network.width // network.heads
    query, keys, values = (
        g("Reshape", x, [1, -1, network.heads, depth])
        for x in (_first(g, block.queries), block.keys, block.values)
    )
    matches = g("ReduceSum", g("Mul", keys, g("Div", query, np.float32(math.sqrt(depth)))), [3])
    attention = g("Softmax", matches, axis=1)  # (1, 1 + patches, heads, 1)
    mixed = g("ReduceSum", g("Mul", attention, values), [1])
    pulls = g("Reshape", g("Mul", attention, g("Sub", values, mixed)), [1, -1, network.width])
    return network.attention_output(g, patches_of(g, pulls), layer, bias=False)


def _moments_without(g: Graph, x: str) -> dict[str, str]:
    """The (1, patches, D) `mean` and `deviation` of all the patch tokens but one."""
    patches = patches_of(g, x)
    mean, deviation = summaries(g, x, ("mean", "deviation"))
    count = g.cast(g("Gather", g("Shape", patches), 1), np.float32)
    others = g("Max", g("Sub", count, np.float32(1)), np.float32(1))
    gap = g("Div", g("Sub", patches, mean), others)
    variance = g("Div", g("Mul", deviation, deviation), others)
    variance = g("Mul", g("Sub", variance, g("Mul", gap, gap)), count)
    return {"mean": g("Sub", mean, gap), "deviation": g("Sqrt", g("Relu", variance))}


def _first(g: Graph, tokens: str) -> str:
    """The (1, 1, D) class token."""
    return g("Slice", tokens, [0], [1], [1])
