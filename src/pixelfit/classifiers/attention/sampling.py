"""Random draws of images, and of their tokens."""

import numpy as np

from pixelfit.runtime.arrays import Indices, Numbers


def draw_images(weights: Numbers, random: np.random.Generator) -> Indices:
    """One epoch's shuffled indices into `weights`. Each comes as often as its weight asks, give or take one.

    With equal weights, each comes once. Drawing a rare class's images more often gives the same mean gradient
    as multiplying their losses, with less noise.
    """
    ends = np.cumsum(weights / weights.mean())
    return random.permutation(np.searchsorted(ends[:-1], np.arange(len(weights)) + random.random()))


def draw_tokens(X: Numbers, rows: Indices, count: int, random: np.random.Generator) -> Numbers:
    """At most `count` different tokens of each of the images `X[rows]`. Only those are read from disk."""
    patches = random.random((len(rows), X.shape[1])).argsort(axis=1)[:, :count]
    return X[rows[:, None], patches]
