"""Fit the two tests that tell familiar rows from unfamiliar ones, and set their limits on held-out rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from pixelfit.classifiers.task import Split
from pixelfit.linalg.rows import blocks
from pixelfit.model.familiarity import Familiarity
from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.selection.folds import members, places_in_class, stratified_sample
from pixelfit.selection.groups import Grouping
from pixelfit.selection.prototypes import Prototypes, fit_prototypes
from pixelfit.targets import Targets

FLAGGED = 0.02  # of ordinary rows
FLAGGED_IN_CLASS = 0.1  # a class's own limit is eased until a test flags no more of its rows than this
# With this many held-out rows, the share that is flagged is known to a third of a point.
HELD_OUT_ROWS = 2000
HELD_OUT_IN_CLASS = 20
# Foreign images are very far away, so the distance test gets slack and leaves the false marks to the other.
DISTANCE_SLACK = 1.25
# The directions are kept if this share of held-out rows go their own class's way. By chance, half would.
MIN_AGREEMENT = 0.8
# A class whose new rows go less far than this, where its mean goes 1, is taken to go this far.
MIN_REACH = 0.1
# A centre or a direction comes from at least this many different items, so that the file gives none away.
MIN_MEMBERS = 3


class _HeldOut(NamedTuple):
    """How N rows measure against prototypes that were fitted without them."""

    y: Indices
    ordinary: NumpyArray  # flags for a sample with the classes in proportion; the rest add to rare classes
    distances: NumpyArray  # to the nearest centre
    own_distances: NumpyArray  # to the nearest of the row's own class, if that has any
    reaches: NumpyArray  # (N, C) in each class's direction, or -inf where it has none


def fit_familiarity(
    X: NumpyArray,
    targets: Targets,
    grouping: Grouping,
    splits: Sequence[Split],
    seed: int,
    first_columns: int | None = None,
) -> Familiarity:
    """Tests that 2% of held-out rows fail. Distances use only the `first_columns`, if those are given."""
    y = np.unique(targets.strata(), return_inverse=True)[1]

    def prototypes(rows: Indices, min_class: int) -> Prototypes:
        _, distinct = np.unique(grouping.copies[rows], return_index=True)
        return fit_prototypes(X, y, rows[distinct], first_columns, min_class, MIN_MEMBERS, seed)

    final = prototypes(np.arange(len(X)), MIN_MEMBERS)
    wanted = np.minimum(np.bincount(y), _held_in_class(y))
    parts: list[_HeldOut] = []
    for train, test in splits:
        # A class of three has two left in a fold, and must be measured all the same.
        parts.append(_hold_out(prototypes(train, MIN_MEMBERS - 1), X, y, test, seed))
        held = _HeldOut(*map(np.concatenate, zip(*parts, strict=True)))
        if held.ordinary.sum() >= HELD_OUT_ROWS and (np.bincount(held.y, None, len(wanted)) >= wanted).all():
            break
    return _with_limits(final, held)


def _held_in_class(y: Indices) -> int:
    """How many held-out rows to measure of each class: fewer where there are very many classes."""
    return int(np.clip(HELD_OUT_ROWS // (y.max() + 1), MIN_MEMBERS, HELD_OUT_IN_CLASS))


def _hold_out(fitted: Prototypes, X: NumpyArray, y: Indices, rows: Indices, seed: int) -> _HeldOut:
    ordinary = np.isin(np.arange(len(rows)), stratified_sample(y[rows], HELD_OUT_ROWS, seed))
    used = ordinary | (places_in_class(y[rows], seed) < _held_in_class(y))
    rows = rows[used]
    distances, own = np.empty((2, len(rows)))
    reaches = np.full((len(rows), y.max() + 1), -np.inf, np.float32)
    for part in blocks(len(rows), X.shape[1]):
        to_centres, reaches[part, fitted.direction_classes] = fitted.tests.measure(X[rows[part]])
        distances[part] = to_centres.min(axis=1)
        own[part] = to_centres.min(axis=1, initial=np.inf, where=y[rows[part], None] == fitted.centre_classes)
    return _HeldOut(y[rows], ordinary[used], distances, np.where(own < np.inf, own, distances), reaches)


def _with_limits(fitted: Prototypes, held: _HeldOut) -> Familiarity:
    tests, classes = fitted.tests, fitted.direction_classes
    own = held.reaches[np.arange(len(held.y)), held.y]
    measured = np.isfinite(own) & np.isin(held.y, classes)
    if len(classes) < 2 or np.sum(own[measured] > 0) <= MIN_AGREEMENT * max(measured.sum(), len(own) / 2):
        radius = _limit(held.distances[held.ordinary])
        radii = _eased(radius, held.own_distances, held)[fitted.centre_classes]
        return replace(tests, radii=radii, directions=tests.directions[:, :0], thresholds=np.empty(0))

    # A small class's mean is partly noise, which its new rows do not follow: measure each class by its own.
    typical = np.full(held.reaches.shape[1], np.median(own[measured]), np.float64)
    for rows in members(held.y, np.flatnonzero(measured)):
        typical[held.y[rows[0]]] = np.median(own[rows])
    typical = np.maximum(typical, MIN_REACH)
    shortfalls = -np.max(held.reaches[:, classes] / typical[classes], axis=1, initial=0)

    # One limit serves both tests, once each is measured from its median in units of its own tail.
    strangeness = np.stack([held.distances, shortfalls], axis=1)[held.ordinary]
    middle, high = np.quantile(strangeness, [0.5, 0.95], axis=0)
    unit = np.maximum(high - middle, np.finfo(np.float32).eps) * [DISTANCE_SLACK, 1]
    radius, shortfall = middle + unit * _limit(((strangeness - middle) / unit).max(axis=1))
    radii = _eased(radius, held.own_distances, held)[fitted.centre_classes]
    return replace(tests, radii=radii, thresholds=-(_eased(shortfall, shortfalls, held) * typical)[classes])


def _limit(values: NumpyArray) -> float:
    """What a new value exceeds with the chance FLAGGED. Rounding must not put an equal one above it."""
    return float(np.quantile(values, 1 - FLAGGED, method="weibull")) + 1e-4


def _eased(limit: float, values: NumpyArray, held: _HeldOut) -> NumpyArray:
    """(C,) limits: `limit`, or Student's prediction bound for a class's own `values` if that is higher."""
    limits = np.full(held.reaches.shape[1], limit)
    for rows in members(held.y, np.arange(len(values))):
        if (count := len(rows)) >= MIN_MEMBERS:
            deviations = stdtrit(count - 1, 1 - FLAGGED_IN_CLASS) * np.sqrt(1 + 1 / count)
            kept = np.minimum(values[rows], np.quantile(values[rows], 0.95, method="higher"))  # no wild row
            limits[held.y[rows[0]]] = max(limit, kept.mean() + deviations * kept.std(ddof=1))
    return limits
