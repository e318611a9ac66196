"""Layers, as pairs of functions.

`forward` returns the layer's output and a cache of what it saw. `backward` takes that cache and `dout`, the
gradient of the loss with respect to the output, and returns the gradient with respect to each input.
A gradient always has the shape of the thing that it is the gradient of.
"""

from math import prod
from typing import TypeAlias

from array_api_compat import array_namespace, device

from pixelfit.runtime.arrays import Array

AffineCache: TypeAlias = tuple[Array, Array, Array]


def affine_forward(x: Array, w: Array, b: Array) -> tuple[Array, AffineCache]:
    """xw + b, for (N, ...) inputs of D values each, (D, M) weights and (M,) biases."""
    return _flatten(x) @ w + b, (x, w, b)


def affine_backward(dout: Array, cache: AffineCache) -> tuple[Array, Array, Array]:
    """dx = dout wᵀ, then dw and db, for an (N, M) `dout`."""
    x, w, _ = cache
    dw, db = affine_backward_params(dout, cache)
    return (dout @ w.T).reshape(x.shape), dw, db


def affine_backward_params(dout: Array, cache: AffineCache) -> tuple[Array, Array]:
    """dw = xᵀ dout and db = Σ_rows dout. A first layer needs no more, since its input is not learned."""
    x, _, _ = cache
    return _flatten(x).T @ dout, dout.sum(axis=0)


def relu_forward(x: Array) -> tuple[Array, Array]:
    """max(0, x), in any shape."""
    return x.clip(min=0), x


def relu_backward(dout: Array, cache: Array) -> Array:
    """`dout` where x was positive, and 0 elsewhere."""
    return dout * (cache > 0)


def affine_relu_forward(x: Array, w: Array, b: Array) -> tuple[Array, tuple[AffineCache, Array]]:
    """The two layers in turn."""
    hidden, affine_cache = affine_forward(x, w, b)
    out, relu_cache = relu_forward(hidden)
    return out, (affine_cache, relu_cache)


def affine_relu_backward(dout: Array, cache: tuple[AffineCache, Array]) -> tuple[Array, Array, Array]:
    """The two layers in reverse."""
    affine_cache, relu_cache = cache
    return affine_backward(relu_backward(dout, relu_cache), affine_cache)


def append_ones(X: Array) -> Array:
    """The bias trick: (N, ...) becomes (N, D + 1), so that the last row of `W` acts as `b`."""
    xp = array_namespace(X)
    return xp.concat([_flatten(X), xp.ones((len(X), 1), dtype=X.dtype, device=device(X))], axis=1)


def _flatten(x: Array) -> Array:
    return x.reshape(len(x), prod(x.shape[1:]))
