"""Training one head: Adam on minibatches, in which each image shows a random few of its tokens."""

from collections.abc import Callable
from functools import partial

import numpy as np
from array_api_compat import array_namespace

from pixelfit.classifiers.attention.coordinates import Coordinates, draw_tokens, fit_coordinates
from pixelfit.classifiers.attention.head import Head
from pixelfit.classifiers.attention.settings import AttentionSettings, plan
from pixelfit.classifiers.minibatch import check_loss, cosine_decay, dropout_mask, dropout_noise
from pixelfit.classifiers.task import Task, weighted_rows
from pixelfit.nn.attention import attention_backward_queries, attention_forward
from pixelfit.nn.layers import affine_backward, affine_forward
from pixelfit.optim.descent import adam
from pixelfit.runtime.arrays import Array, Indices, NumpyArray, to_numpy
from pixelfit.runtime.progress import progress_bar
from pixelfit.runtime.threads import serial_blas, stop_if_cancelled

QUERY_SCALE = 0.005  # queries start almost as plain means, and differ just enough to grow apart
WEIGHT_SCALE = 1e-4  # from 0, some first gradients are mere rounding, which Adam scales up to a full step
# Multiples of the rate and of alpha for the queries, the weights and the bias. The weights learn slowly, or
# they would fit the backgrounds before the queries had found the objects.
RATE_FACTORS, ALPHA_FACTORS = (50, 1, 20), (0.03, 1, 0)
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
    rows, weights = weighted_rows(task, rows, settings.class_weight)
    random = np.random.default_rng(settings.random_state)
    put = task.compute.put
    coordinates = Coordinates(*map(put, fit_coordinates(task, rows, random)))
    guess = task.targets.take(rows).blind_guess(weights / weights.sum()).scores
    params = [put(param) for param in _initial(task.X.shape[2], settings.n_queries, guess, random)]
    states, course = [adam.init(param) for param in params], plan(settings, len(rows))

    losses: list[float] = []
    for epoch in range(1, course.epochs + 1):
        for batch in np.array_split(rows[draw_images(weights, random)], course.batches):
            stop_if_cancelled()
            tokens = put(draw_tokens(task.X, batch, settings.n_tokens, random))
            mask = put(dropout_mask(dropout_noise(len(batch), len(params[1]), random), settings.dropout))
            criterion = partial(task.targets.loss, matrix=put(task.targets.take(batch).matrix()))
            loss, gradients = backprop(tokens, mask, criterion, params, coordinates)
            losses.append(loss)
            check_loss(loss, losses[0], epoch, course.rate)

            share = _schedule((len(losses) - 0.5) / (course.epochs * course.batches))
            for i, param in enumerate(params):
                rate, alpha = share * course.rate * RATE_FACTORS[i], course.alpha * ALPHA_FACTORS[i]
                states[i] = adam.update(param, gradients[i], states[i], rate, alpha)
        if advance:
            advance(1 / course.epochs)

    arrays = _in_token_units(params, coordinates)
    if not all(np.isfinite(array).all() for array in arrays):  # no batch has seen the last step's weights
        check_loss(np.nan, losses[0], course.epochs, course.rate)
    return Head(*arrays, loss_curve=tuple(np.reshape(losses, (course.epochs, -1)).mean(axis=1).tolist()))


def draw_images(weights: NumpyArray, random: np.random.Generator) -> Indices:
    """One epoch's shuffled indices into `weights`. Each comes as often as its weight asks, give or take one.

    With equal weights, each comes once. Drawing a rare class's images more often gives the same mean gradient
    as multiplying their losses, with less noise.
    """
    ends = np.cumsum(weights / weights.mean())
    return random.permutation(np.searchsorted(ends[:-1], np.arange(len(weights)) + random.random()))


def backprop(
    tokens: Array,
    mask: Array,
    criterion: Callable[[Array], tuple[Array, Array]],
    params: list[Array],
    coordinates: Coordinates,
) -> tuple[float, list[Array]]:
    """The mean loss of (N, P, D) tokens under an (N, M·D) dropout mask, and the gradients of `params`.

    The coordinates are applied to the queries and to what they pool, so the many tokens need only a cast.
    """
    (queries, w, b), (mean, gain, whitening) = params, coordinates
    tokens = array_namespace(tokens).astype(tokens, w.dtype)

    pooled, attention_cache = attention_forward(tokens, gain[:, None] * queries)
    white = (pooled - mean).reshape(-1, len(mean)) @ whitening
    scores, affine_cache = affine_forward(white.reshape(mask.shape) * mask, w, b)
    losses, dscores = criterion(scores)

    dmasked, dw, db = affine_backward(dscores / len(tokens), affine_cache)
    dpooled = (dmasked * mask).reshape(white.shape) @ whitening.T
    dqueries = gain[:, None] * attention_backward_queries(dpooled.reshape(pooled.shape), attention_cache)
    return float(losses.mean()), [dqueries, dw, db]


def _initial(width: int, n_queries: int, guess: NumpyArray, random: np.random.Generator) -> list[NumpyArray]:
    """Queries, weights and a bias that give every image about the (C,) scores of the blind `guess`."""
    queries = QUERY_SCALE * random.standard_normal((width, n_queries), np.float32)
    w = WEIGHT_SCALE * random.standard_normal((n_queries * width, len(guess)), np.float32)
    bias = np.maximum(guess, np.log(ABSENT_SHARE)).astype(np.float32)
    return [queries, w, bias]


def _schedule(progress: float) -> float:
    """The share of the full rate, as `progress` goes from 0 to 1: a short rise, then a cosine's fall."""
    return min(progress / WARM_UP, 1) * cosine_decay(progress)


def _in_token_units(
    params: list[Array], coordinates: Coordinates
) -> tuple[NumpyArray, NumpyArray, NumpyArray]:
    """The queries, weights and bias that do to tokens as they are stored what `params` do in training."""
    (queries, w, b), (mean, gain, whitening) = map(to_numpy, params), map(to_numpy, coordinates)
    weights = whitening @ w.reshape(-1, len(mean), len(b))
    return gain[:, None] * queries, weights, b - (mean @ weights).sum(axis=0)
