"""A few centres, and a direction for each class, that stand for the training rows."""

from typing import NamedTuple

import numpy as np

from pixelfit.linalg.spectrum import principal_axes
from pixelfit.model.familiarity import Familiarity
from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.selection.folds import members, places_in_class

SAMPLE_ROWS = 3000
SAMPLE_IN_CLASS = 8  # with very many classes, the sample grows to hold this many of each
SAMPLE_VALUES = 1 << 25  # very wide rows get a smaller sample
MAX_CENTRES = 256
CENTRE_VALUES = 1 << 20  # and fewer centres, so that the file stays small
KMEANS_ROUNDS = 4
# Narrower rows are a table's few measurements, where a class may lie between others and have no direction.
MIN_DIRECTION_WIDTH = 32
# The variation within classes is evened out along this many axes. From 32 to 256 did equally well.
WHITENED_AXES = 64


class Prototypes(NamedTuple):
    """Tests whose limits are yet to be set, and the class that each of their parts stands for."""

    tests: Familiarity
    centre_classes: Indices
    direction_classes: Indices


def fit_prototypes(
    X: NumpyArray,
    y: Indices,
    rows: Indices,
    first_columns: int | None,
    min_class: int,
    min_members: int,
    seed: int,
) -> Prototypes:
    """Those of `X[rows]`. A class needs `min_class` rows to have any, and a further centre `min_members`."""
    size = max(min(SAMPLE_ROWS, SAMPLE_VALUES // X.shape[1]), SAMPLE_IN_CLASS * (int(y.max()) + 1))
    rows = np.sort(rows[np.argsort(places_in_class(y[rows], seed), kind="stable")[:size]])  # rare ones too
    sample, y = X[rows], y[rows]
    classes = [group for group in members(y, np.arange(len(y))) if len(group) >= min_class]
    classes = classes or [np.arange(len(y))]
    labels = y[[group[0] for group in classes]]

    origin = np.mean([sample[group].mean(axis=0, dtype=np.float64) for group in classes], axis=0)
    sample, scale = _standardised(sample, origin)
    first = sample[:, :first_columns]
    share = min(MAX_CENTRES, CENTRE_VALUES // first.shape[1]) / len(first)
    centres = [_centres(first[group], int(share * len(group)), min_members, seed) for group in classes]
    directed = len(classes) > 1 and X.shape[1] >= MIN_DIRECTION_WIDTH
    directions = _directions(sample, classes) if directed else np.empty((X.shape[1], 0), np.float32)
    tests = Familiarity(origin, scale, np.concatenate(centres), np.empty(0), directions, np.empty(0))
    return Prototypes(tests, np.repeat(labels, [len(own) for own in centres]), labels[: directions.shape[1]])


def _standardised(sample: NumpyArray, origin: NumpyArray) -> tuple[NumpyArray, NumpyArray]:
    """Float32 rows whose columns no longer depend on their units, and what each column was divided by."""
    rows = np.subtract(sample, origin, out=np.empty(sample.shape, np.float32), casting="same_kind")
    span = rows.max(axis=0).astype(np.float64) - rows.min(axis=0)
    varies = span > 0
    span = np.where(varies, span, np.maximum(np.abs(origin), 1))
    rows /= span.astype(np.float32)
    # A column that is nearly always 0 has a tiny deviation, which would make its next value look wild.
    deviation = np.maximum(np.sqrt(np.einsum("nd,nd->d", rows, rows) / len(rows)), 1 / 8)
    deviation = np.where(varies, deviation, 1).astype(np.float32)
    rows /= deviation
    return rows, span * deviation


def _centres(rows: NumpyArray, count: int, min_members: int, seed: int) -> NumpyArray:
    """At most `count` k-means centres, but at least one. Those of too few rows are dropped."""
    count = max(1, min(count, len(rows) // (2 * min_members)))
    centres = rows[np.random.default_rng(seed).choice(len(rows), count, replace=False)]
    for _ in range(KMEANS_ROUNDS):
        nearest = (np.vecdot(centres, centres) - 2 * (rows @ centres.T)).argmin(axis=1)
        belongs = (nearest == np.unique(nearest)[:, None]).astype(np.float32)
        sizes = belongs.sum(axis=1)
        centres = belongs @ rows / sizes[:, None]
    return np.asarray(centres[sizes >= min(min_members, len(rows))])


def _directions(rows: NumpyArray, classes: list[Indices]) -> NumpyArray:
    """(D, C): Σ⁻¹μ for each class's mean μ, scaled so that μ itself goes as far as 1. Overwrites `rows`.

    Σ is the covariance within classes: its largest axes, and one variance for all the others.
    """
    means = np.stack([rows[group].mean(axis=0) for group in classes])
    for group, mean in zip(classes, means, strict=True):
        rows[group] -= mean
    used = np.concatenate(classes)
    count = max(1, min(WHITENED_AXES, (len(used) - len(classes)) // 2, rows.shape[1] // 2))
    within = principal_axes(rows, count, np.sort(used))
    tiny = np.finfo(np.float32).eps
    rest = max((within.total - within.variances.sum()) / (rows.shape[1] - count), tiny)
    shrinkage = 1 - rest / np.maximum(within.variances, rest)
    directions = means - (means @ within.axes * shrinkage) @ within.axes.T
    return np.asarray(directions.T / np.maximum(np.vecdot(directions, means), tiny), np.float32, order="C")
