"""Layers composed into a network: affine-ReLU any number of times, then affine.

`params` alternates weights and biases, [W1, b1, W2, b2, ...], and gradients come back in the same order.
"""

from collections.abc import Sequence
from typing import TypeAlias

from pixelfit.nn.layers import (
    AffineCache,
    affine_backward,
    affine_backward_params,
    affine_forward,
    relu_backward,
    relu_forward,
)
from pixelfit.runtime.arrays import Array

# The first affine layer's cache, each later (ReLU, affine) pair's, and the dropout masks.
Cache: TypeAlias = tuple[AffineCache, list[tuple[Array, AffineCache]], Sequence[Array]]


def network_forward(x: Array, params: Sequence[Array], masks: Sequence[Array] = ()) -> tuple[Array, Cache]:
    """(N, C) scores, and a cache.

    `masks` is dropout: for each hidden layer an (N, M) array of 0 where a unit is dropped and 1 / (the share
    kept) elsewhere, which leaves the expected output as it is with no masks.
    """
    out, first_cache = affine_forward(x, params[0], params[1])
    later = []
    for layer, (w, b) in enumerate(zip(params[2::2], params[3::2], strict=True)):
        out, relu_cache = relu_forward(out)
        if masks:
            out *= masks[layer]
        out, affine_cache = affine_forward(out, w, b)
        later.append((relu_cache, affine_cache))
    return out, (first_cache, later, masks)


def network_backward(dscores: Array, cache: Cache) -> list[Array]:
    """The gradient of each of `params`."""
    dout, first_cache, gradients = backward_to_first_layer(dscores, cache)
    return [*affine_backward_params(dout, first_cache), *gradients]


def backward_to_first_layer(dscores: Array, cache: Cache) -> tuple[Array, AffineCache, list[Array]]:
    """The forward steps in reverse, to the first layer: its `dout` and cache, and the others' gradients."""
    first_cache, later, masks = cache
    dout, gradients = dscores, list[Array]()
    for layer, (relu_cache, affine_cache) in reversed(list(enumerate(later))):
        dout, dw, db = affine_backward(dout, affine_cache)
        gradients = [dw, db, *gradients]
        if masks:
            dout *= masks[layer]
        dout = relu_backward(dout, relu_cache)
    return dout, first_cache, gradients
