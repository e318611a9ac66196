"""The loss and gradients of one minibatch."""

from functools import partial
from typing import NamedTuple

import numpy as np

from pixelfit.classifiers.net.examples import Examples
from pixelfit.classifiers.net.settings import LOSSES, NetSettings
from pixelfit.nn import network_backward, network_forward, one_hot
from pixelfit.runtime.arrays import Array, Indices, Numbers, to_device
from pixelfit.runtime.threads import map_threads

# A batch is cut into shards for the threads by its shape alone, so that their number cannot change a sum.
SHARD_ROWS = 100  # with fewer, a matrix product spends its time reading the weights
SHARD_PRODUCTS = 1 << 24  # rows × weights; less work than this costs more to hand over than to do
NOISE_LEVELS = 1 << 16


class Shard(NamedTuple):
    """What some rows of a batch contribute to it. Each row counts by its weight."""

    loss: float  # summed over the rows
    right: float  # how many of them were classified rightly
    gradients: list[Array]  # summed over the shards, these are the gradients of the batch's mean loss


def backprop(
    examples: Examples,
    batch: Indices,
    params: list[Array],
    settings: NetSettings,
    random: np.random.Generator,
) -> list[Shard]:
    """Run the examples at the positions `batch` forward through `params`, and their loss backward."""
    put = partial(to_device, device=examples.task.device)
    noise = [_noise(len(batch), units, random) for units in settings.hidden_layer_sizes if settings.dropout]

    def run(part: slice) -> Shard:
        positions = batch[part]
        y, weights = put(examples.y[positions]), put(examples.weights[positions])
        masks = [put(_mask(layer[part], settings.dropout)) for layer in noise]

        scores, cache = network_forward(examples.inputs(positions), params, masks)
        losses, dscores = LOSSES[settings.loss](scores, one_hot(y, scores))
        gradients = network_backward(dscores * (weights / len(batch))[:, None], cache)
        return Shard(float(weights @ losses), float(weights[scores.argmax(axis=1) == y].sum()), gradients)

    size = sum(w.shape[0] * w.shape[1] for w in params[::2])
    most = min(len(batch) // SHARD_ROWS, len(batch) * size // SHARD_PRODUCTS)
    if most < 2 or examples.task.device != "cpu":
        return [run(slice(None))]
    count = 2 if most < 4 else 4
    return map_threads(
        run, [slice(len(batch) * i // count, len(batch) * (i + 1) // count) for i in range(count)]
    )


def _noise(rows: int, units: int, random: np.random.Generator) -> Numbers:
    """(rows, units) random uint16, cut four at a time from the generator's raw output."""
    return random.bit_generator.random_raw((rows, -(-units // 4))).view(np.uint16)[:, :units]


def _mask(noise: Numbers, dropout: float) -> Numbers:
    dropped = int(dropout * NOISE_LEVELS)
    mask = (noise >= dropped).astype(np.float32)
    mask *= NOISE_LEVELS / (NOISE_LEVELS - dropped)
    return mask
