"""Attention pooling: a layer that turns an image's P patch tokens into M weighted means of them.

Each of M learnt queries scores every token, and a softmax over the patches turns its scores into weights.
For one image, with (P, D) tokens `T` and (D, M) queries `Q`:

    A = softmax_over_P(TQ)        out = AᵀT

The code holds Aᵀ, in which each query's weights are a row, as each image's scores are in `losses`.
"""

from typing import TypeAlias

from array_api_compat import array_namespace

from pixelfit.nn.losses import log_softmax
from pixelfit.runtime.arrays import Array

AttentionCache: TypeAlias = tuple[Array, Array, Array]


def attention_weights(tokens: Array, queries: Array) -> Array:
    """(N, M, P): how much each query attends to each of (N, P, D) tokens. Each row sums to 1."""
    return array_namespace(tokens).exp(log_softmax(queries.T @ tokens.mT))


def attention_forward(tokens: Array, queries: Array) -> tuple[Array, AttentionCache]:
    """(N, M, D): each query's weighted mean of (N, P, D) tokens, for (D, M) queries."""
    weights = attention_weights(tokens, queries)
    return weights @ tokens, (tokens, queries, weights)


def attention_backward(dout: Array, cache: AttentionCache) -> tuple[Array, Array]:
    """dT and dQ. A token reaches the output in two ways: it is averaged, and it is scored."""
    _, queries, weights = cache
    dtokens = weights.mT @ dout + _scores_backward(dout, cache).mT @ queries.T
    return dtokens, attention_backward_queries(dout, cache)


def attention_backward_queries(dout: Array, cache: AttentionCache) -> Array:
    """dQ = Tᵀ dscores, summed over the images. Tokens that are not learned need no more."""
    tokens, _, _ = cache
    return (_scores_backward(dout, cache) @ tokens).sum(axis=0).T


def _scores_backward(dout: Array, cache: AttentionCache) -> Array:
    """Back through the mean, G = T doutᵀ, and then through the softmax, dscores = A ∘ (G − Σ_P A ∘ G)."""
    tokens, _, weights = cache
    dweights = dout @ tokens.mT
    return weights * (dweights - (weights * dweights).sum(axis=-1, keepdims=True))
