"""The loss and gradients of one minibatch."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pixelfit.classifiers.minibatch import dropout_mask, dropout_noise
from pixelfit.classifiers.net.examples import Examples
from pixelfit.classifiers.net.settings import NetSettings
from pixelfit.nn import network_forward
from pixelfit.nn.layers import AffineCache, affine_backward_params
from pixelfit.nn.network import backward_to_first_layer
from pixelfit.runtime.arrays import Array, Indices, to_numpy
from pixelfit.runtime.threads import map_threads

# Threads share a batch in shards. The cut depends only on the batch's size, so that the number of threads
# cannot change the order of a sum, and with it the result.
SHARD_ROWS = 100  # with fewer, a matrix product spends its time reading the weights


class Shard(NamedTuple):
    """What some rows of a batch contribute to it. Each row counts by its weight."""

    loss: float  # summed over the rows
    right: float  # how many of them were classified rightly
    dout: Array  # of the first layer
    cache: AffineCache
    later: list[Array]  # the gradients of the other layers' parameters

    def gradient(self, index: int, part: slice) -> Array:
        """This shard's term in the gradient of the batch's mean loss, for `params[index][part]`.

        The first layer's can be far larger than any cache, so each part is made only when it is to be used.
        """
        if index > 1:
            return self.later[index - 2][part]
        x, w, b = self.cache
        if index == 1:
            return self.dout[:, part].sum(axis=0)
        return affine_backward_params(self.dout, (x[:, part], w[part], b))[0]


def backprop(
    examples: Examples,
    batch: Indices,
    params: list[Array],
    settings: NetSettings,
    random: np.random.Generator,
    threaded: bool,
) -> list[Shard]:
    """Run the examples at the positions `batch` forward through `params`, and their loss backward."""
    put = examples.task.compute.put
    noise = [
        dropout_noise(len(batch), units, random) for units in settings.hidden_layer_sizes if settings.dropout
    ]

    def run(part: slice) -> Shard:
        positions = batch[part]
        targets, weights = examples.targets.take(positions), put(examples.weights[positions])
        masks = [put(dropout_mask(layer[part], settings.dropout)) for layer in noise]

        scores, cache = network_forward(examples.inputs(positions), params, masks)
        loss = targets.loss if settings.loss == "softmax" else targets.hinge
        losses, dscores = loss(scores, put(targets.matrix()))
        right = examples.weights[positions][targets.is_right(targets.decide(to_numpy(scores)))].sum()
        backward = backward_to_first_layer(dscores * (weights / len(batch))[:, None], cache)
        return Shard(float(weights @ losses), float(right), *backward)

    if not threaded or len(batch) < 2 * SHARD_ROWS:
        return [run(slice(None))]
    count = 2 if len(batch) < 4 * SHARD_ROWS else 4
    edges = [len(batch) * i // count for i in range(count + 1)]
    return map_threads(run, [slice(*ends) for ends in pairwise(edges)])
