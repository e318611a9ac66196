"""Fit the centres and the radius that tell familiar rows from unfamiliar ones."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.cluster.vq import kmeans2

from pixelfit.classifiers.task import Split
from pixelfit.model.familiarity import Familiarity
from pixelfit.runtime.arrays import Indices, Numbers
from pixelfit.selection.folds import stratified_sample
from pixelfit.selection.groups import Grouping
from pixelfit.targets import Targets

FLAGGED = 0.02  # of ordinary rows
MAX_CENTRES = 256
SAMPLE_ROWS = 4096
# With this many held-out distances, the share that is flagged is known to a third of a point.
HELD_OUT_ROWS = 2000
# A centre is the mean of at least this many different items, so that the file gives away none of them.
MIN_MEMBERS = 3


def fit_familiarity(
    X: Numbers,
    targets: Targets,
    grouping: Grouping,
    splits: Sequence[Split],
    seed: int,
    first_columns: int | None = None,
) -> Familiarity:
    """k-means centres, and the distance from them that 2% of held-out rows exceed."""
    y, copies = targets.strata(), grouping.copies

    def centres_of(rows: Indices) -> Familiarity:
        rows = rows[copies[rows] == rows]
        return _centres(X[rows[stratified_sample(y[rows], SAMPLE_ROWS, seed)]], seed)

    distances = np.empty(0)
    for train, test in splits:
        if len(distances) < HELD_OUT_ROWS:
            held_out = X[test[stratified_sample(y[test], HELD_OUT_ROWS, seed)]]
            distances = np.r_[distances, centres_of(train).distances(held_out)]
    radius = np.quantile(distances, 1 - FLAGGED, method="weibull")  # a new row exceeds it with that chance
    return replace(centres_of(np.arange(len(X))), radius=float(radius))


def _centres(sample: Numbers, seed: int) -> Familiarity:
    origin = sample.mean(axis=0, dtype=np.float64)
    rows = np.subtract(sample, origin, out=np.empty(sample.shape, np.float32), casting="same_kind")
    count = np.clip(len(rows) // (2 * MIN_MEMBERS), 1, MAX_CENTRES)
    start = rows[np.random.default_rng(seed).choice(len(rows), count, replace=False)]
    with warnings.catch_warnings(action="ignore"):  # of empty clusters, which are dropped with the small ones
        centres, cluster = kmeans2(rows, start, iter=4, minit="matrix", check_finite=False)
    large = np.bincount(cluster, minlength=count) >= min(MIN_MEMBERS, len(rows))
    return Familiarity(origin, centres[large], np.inf)
