"""The coordinates that a head trains in. They are affine, so they fold into the fitted head's weights.

Photos of one class differ by their light, their viewpoint and their background. A head that leans on the
directions in which they differ learns the occasion, and fails on the next one. So the affine layer sees
those directions shrunk, as in linear discriminant analysis. The queries see every direction at full size,
since they must tell an object from its background.
"""

from typing import NamedTuple

import numpy as np

from pixelfit.classifiers.projection import within_class_whitening
from pixelfit.classifiers.task import Task
from pixelfit.linalg.rows import blocks
from pixelfit.runtime.arrays import Array, Indices, NumpyArray

SAMPLES = 2048  # images drawn to measure the variation, or SAMPLES_PER_CLASS a class if that is more
SAMPLES_PER_CLASS = 4
# A sample is the mean of only this many of an image's tokens, so even a class of one image varies a little.
AVERAGED_TOKENS = 48
# A direction is divided by this power of its variance within classes. At ½, all would end up the same size.
WHITENING = 0.4
FLOOR = 0.05  # this share of the mean variance is added to each, so that no faint direction is blown up


class Coordinates(NamedTuple):
    """Queries see a token as `token * gain`. The affine layer sees it as `(token − mean) @ whitening`."""

    mean: Array  # (D,)
    gain: Array  # (D,)
    whitening: Array  # (D, D)


def fit_coordinates(task: Task, rows: Indices, random: np.random.Generator) -> Coordinates:
    """The coordinates that suit `rows`. No other image has a say in them."""
    count, width = max(SAMPLES, SAMPLES_PER_CLASS * task.n_classes), task.X.shape[2]
    picked = np.sort(np.resize(random.permutation(rows), count))
    singles, means = np.empty((2, count, width), np.float32)  # of each sample: one token, and the mean of all
    for part in blocks(count, AVERAGED_TOKENS * width):
        tokens = draw_tokens(task.X, picked[part], AVERAGED_TOKENS, random)
        singles[part], means[part] = tokens[:, 0], tokens.astype(np.float32).mean(axis=1)

    mean = means.mean(axis=0)
    gain = 1 / np.maximum(singles.std(axis=0), 1)  # a deviation under one step of int8 is rounding
    whitening = within_class_whitening((means - mean) * gain, task.targets.take(picked), WHITENING, FLOOR)
    return Coordinates(mean, gain, gain[:, None] * whitening)


def draw_tokens(X: NumpyArray, rows: Indices, count: int, random: np.random.Generator) -> NumpyArray:
    """At most `count` different tokens of each of the images `X[rows]`. Only those are read from disk."""
    patches = random.random((len(rows), X.shape[1])).argsort(axis=1)[:, :count]
    return X[rows[:, None], patches]
