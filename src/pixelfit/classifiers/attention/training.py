"""Training one head: Adam on minibatches, in which each image shows a random few of its tokens."""

from collections.abc import Callable
from dataclasses import astuple
from functools import partial
from math import cos, pi

import numpy as np
from array_api_compat import array_namespace

from pixelfit.classifiers.attention.coordinates import Coordinates, fit_coordinates
from pixelfit.classifiers.attention.head import Head
from pixelfit.classifiers.attention.settings import AttentionSettings, batches_per_epoch, epoch_count
from pixelfit.classifiers.net.training import RUNAWAY, DivergenceError
from pixelfit.classifiers.task import Task, row_weights
from pixelfit.nn.attention import attention_backward_queries, attention_forward
from pixelfit.nn.layers import affine_backward, affine_forward
from pixelfit.optim.descent import adam
from pixelfit.runtime.arrays import Array, Indices, Numbers, to_device, to_numpy
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.progress import progress_bar
from pixelfit.runtime.threads import serial_blas, stop_if_cancelled

QUERY_SCALE = 0.005  # queries start almost as plain means, and differ just enough to grow apart
WEIGHT_SCALE = 1e-4  # from 0, some first gradients are mere rounding, which Adam scales up to a full step
RATE_FACTORS = (20, 1, 20)  # for the queries, the weights and the bias
WARM_UP = 0.1  # the share of the steps over which the rate rises from 0
ABSENT_SHARE = 1e-6  # a class with no images starts as if it had this share of them


def fit(task: Task, settings: AttentionSettings) -> Head:
    """A head trained on every image."""
    with progress_bar("training the attention head", 1) as advance:
        return train(task, np.arange(len(task.X)), settings, advance)


@serial_blas()
@np.errstate(over="ignore", invalid="ignore")
def train(
    task: Task, rows: Indices, settings: AttentionSettings, advance: Callable[[float], None] | None = None
) -> Head:
    """A head trained on `rows`. `advance` is told each further share of the work that is done."""
    weights = row_weights(task, rows, settings.class_weight)
    rows, weights = rows[weights > 0], weights[weights > 0]
    if not len(rows):
        raise InputError("Every training row has a weight of zero. At least one must be positive.")
    random = np.random.default_rng(settings.random_state)
    put = partial(to_device, device=task.compute.device)
    coordinates = Coordinates(*map(put, astuple(fit_coordinates(task.X, rows, random))))
    shares = task.targets.take(rows).class_sizes(weights) / weights.sum()
    params = [put(param) for param in _initial(task.X.shape[2], settings.n_queries, shares, random)]
    states, alphas = [adam.init(param) for param in params], (settings.alpha, settings.alpha, 0.0)

    epochs, batches = epoch_count(settings, len(rows)), batches_per_epoch(len(rows))
    losses: list[float] = []
    for _ in range(epochs):
        for batch in np.array_split(rows[draw_images(weights, random)], batches):
            stop_if_cancelled()
            tokens = put(draw_tokens(task.X, batch, settings.n_tokens, random))
            matrix = put(task.targets.take(batch).matrix())
            loss, gradients = backprop(tokens, partial(task.targets.loss, matrix=matrix), params, coordinates)
            losses.append(loss)
            _check(loss < RUNAWAY * (1 + losses[0]), settings)
            rate = settings.learning_rate * _schedule((len(losses) - 0.5) / (epochs * batches))
            for i, param in enumerate(params):
                states[i] = adam.update(param, gradients[i], states[i], rate * RATE_FACTORS[i], alphas[i])
        if advance:
            advance(1 / epochs)
    arrays = _in_token_units(params, coordinates)
    _check(all(np.isfinite(array).all() for array in arrays), settings)  # no batch has seen the last step
    return Head(*arrays, loss_curve=tuple(np.reshape(losses, (epochs, batches)).mean(axis=1).tolist()))


def backprop(
    tokens: Array, loss: Callable[[Array], tuple[Array, Array]], params: list[Array], coordinates: Coordinates
) -> tuple[float, list[Array]]:
    """The mean `loss` of the scores of (N, P, D) tokens, and its gradient for each of `params`."""
    queries, w, b = params
    tokens = array_namespace(tokens).astype(tokens, w.dtype)
    count, _, width = tokens.shape

    pooled, attention_cache = attention_forward(tokens, coordinates.keys @ queries)
    values = (pooled - coordinates.mean).reshape(-1, width) @ coordinates.values
    scores, affine_cache = affine_forward(values.reshape(count, -1), w, b)
    losses, dscores = loss(scores)

    dvalues, dw, db = affine_backward(dscores / count, affine_cache)
    dpooled = (dvalues.reshape(values.shape) @ coordinates.values.T).reshape(pooled.shape)
    dqueries = coordinates.keys.T @ attention_backward_queries(dpooled, attention_cache)
    return float(losses.mean()), [dqueries, dw, db]


def draw_images(weights: Numbers, random: np.random.Generator) -> Indices:
    """One epoch's shuffled indices into `weights`. Each comes as often as its weight asks, give or take one.

    With equal weights, each comes once. To draw a rare class's image often, and not weigh it heavily in the
    one batch that holds it, gives the same mean gradient with far less noise.
    """
    ends = np.cumsum(weights / weights.mean())
    return random.permutation(np.searchsorted(ends[:-1], np.arange(len(weights)) + random.random()))


def draw_tokens(X: Numbers, batch: Indices, count: int, random: np.random.Generator) -> Numbers:
    """At most `count` different tokens of each of the images `X[batch]`. Only those are read."""
    patches = random.random((len(batch), X.shape[1]), np.float32).argsort(axis=1)[:, :count]
    return X[batch[:, None], patches]


def _initial(width: int, n_queries: int, shares: Numbers, random: np.random.Generator) -> list[Numbers]:
    """Queries, weights and a bias that give every image each class at about its share of the images."""
    queries = QUERY_SCALE * random.standard_normal((width, n_queries), np.float32)
    w = WEIGHT_SCALE * random.standard_normal((n_queries * width, len(shares)), np.float32)
    bias = np.log(np.maximum(shares, ABSENT_SHARE)).astype(np.float32)
    return [queries, w, bias]


def _schedule(progress: float) -> float:
    """The share of the full rate, as `progress` goes from 0 to 1: a short rise, then a cosine's fall."""
    return min(progress / WARM_UP, 1) * (1 + cos(pi * progress)) / 2


def _in_token_units(params: list[Array], coordinates: Coordinates) -> tuple[Numbers, Numbers, Numbers]:
    queries, w, b = params
    weights = coordinates.values @ w.reshape(queries.shape[1], -1, len(b))
    bias = b - (coordinates.mean @ weights).sum(axis=0)
    return to_numpy(coordinates.keys @ queries), to_numpy(weights), to_numpy(bias)


def _check(sound: bool, settings: AttentionSettings) -> None:
    if not sound:
        raise DivergenceError(
            "Training the attention head diverged: the loss grew without bound. "
            f"Lower learning_rate, which is {settings.learning_rate:.3g}, tenfold or more."
        )
