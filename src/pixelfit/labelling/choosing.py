"""Which photos are most worth a person's time."""

from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from pixelfit.labelling.snapshot import Snapshot
from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.runtime.threads import use_threads
from pixelfit.selection.folds import members

# The least sure photos are much alike, so this many times the number wanted are clustered, and each cluster
# gives one. docs/labelling.md has the trials.
SHORTLIST = 8
MOST_CLUSTERED = 3000  # a sample of this many places the centres, in a tenth of a second
STEPS = 20  # of k-means

_libraries = cache(ThreadpoolController)  # finding them takes longer than clustering a shortlist


def suggest(state: Snapshot, count: int) -> Indices:
    """Photos near the model's boundaries that are unlike each other or, with no model yet, typical ones."""
    photos = state.open
    if state.model is not None:
        photos = photos[np.argsort(state.model.margins(photos), kind="stable")[: SHORTLIST * count]]
    typical = np.array([found[0] for found in clusters(state.embedded.X, photos, count, state.seed)], np.intp)
    # Copies of one photo make a single cluster, so there may be too few.
    return np.concatenate([typical, photos[~np.isin(photos, typical)]])[:count]


def clusters(X: NumpyArray, photos: Indices, count: int, seed: int) -> list[Indices]:
    """At most `count` sets of `photos` that are alike. The largest is first, and its most typical photo."""
    if not len(photos):
        return []
    from sklearn.cluster import KMeans  # half of all the importing, which the first photos need not wait for

    sample = X[np.random.default_rng(seed).permutation(photos)[: max(MOST_CLUSTERED, count)]]
    distinct = len(np.unique(sample.sum(axis=1)))
    with use_threads(1), _libraries().limit(limits=1, user_api="openmp"):  # the embedding may have the cores
        means = KMeans(min(count, distinct), n_init=1, max_iter=STEPS, random_state=seed).fit(sample)
        vectors, centres = X[photos], means.cluster_centers_
        squares = np.vecdot(centres, centres) - 2 * (vectors @ centres.T)
    distances = squares.min(axis=1) + np.vecdot(vectors, vectors)
    found = members(squares.argmin(axis=1), np.argsort(distances, kind="stable"))
    return [photos[places] for places in sorted(found, key=len, reverse=True)]
