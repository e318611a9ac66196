"""The few rows that hold an absurd value, such as a −9999 or a 1e9, and would set the scale of all others."""

from typing import NamedTuple

import numpy as np

from pixelfit.classifiers.task import Task
from pixelfit.linalg.rows import blocks, take
from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.runtime.threads import map_threads

SAMPLE_ROWS = 128  # enough to place a column's usual range to within a fifth
# A stray is this many times as far out as the rows at the 99th percentile. The furthest rows of
# scikit-learn's tables and of DINOv2's features are under 3 times as far.
ABSURD = 20
FEWEST_ROWS = 10  # with fewer, nothing is usual


class Strays(NamedTuple):
    """Rows with an absurd value."""

    positions: Indices  # among the rows that were searched, in rising order
    mended: NumpyArray  # those rows, with a modest value in place of each absurd one

    def among(self, positions: Indices) -> tuple[NumpyArray, NumpyArray]:
        """A mask of the `positions` that are strays, and their mended rows."""
        found = np.isin(positions, self.positions)
        return found, self.mended[np.searchsorted(self.positions, positions[found])]


def find_strays(
    task: Task, rows: Indices, variances: NumpyArray | None = None, times: float = ABSURD
) -> Strays:
    """Those of `rows` that lie `times` as far out as the rest: at most two, or one in a hundred.

    The columns' `variances`, if they are at hand, mostly show without a pass that no row has inflated them.
    """
    X = task.X
    none = Strays(np.empty(0, np.intp), X[:0])
    if X.itemsize == 1 or len(rows) < FEWEST_ROWS:  # a byte has no room for an absurd value
        return none
    dtype = np.result_type(X, np.float32)
    picked = np.sort(np.random.default_rng(0).choice(rows, min(len(rows), SAMPLE_ROWS), replace=False))
    low, high = np.sort(X[picked].T.astype(dtype, order="C"))[:, [2, -3]].T
    centre, span = low / 2 + high / 2, high - low
    if not span.any():
        return none
    span[span == 0] = span.max()  # a column that is nearly always blank may hold what any other does
    if variances is not None and (np.sqrt(variances) <= span / 2).all():
        return none

    def furthest(part: slice) -> NumpyArray:
        """How far out each row's furthest value is, in spans."""
        distances = np.subtract(take(X, rows, part), centre, dtype=dtype)
        with np.errstate(over="ignore"):
            distances /= span
        return np.asarray(np.abs(distances, out=distances).max(axis=1))

    distances = np.concatenate(map_threads(furthest, blocks(len(rows), X.shape[1])))
    limit = times * max(float(np.sort(distances)[-1 - max(2, len(rows) // 100)]), 0.5)
    positions = np.flatnonzero(distances > limit)
    if not len(positions):
        return none
    values = X[rows[positions]].astype(dtype)
    absurd = abs(values - centre) > limit * span
    # One or two absurd values in a column are taken as missing, and get the mean of the row's class. More may
    # be what marks a rare class, so they stay outside the usual range, but only just.
    stand_ins, missing = values.clip(low - span, high + span), absurd.sum(axis=0) <= 2
    classes, others = task.targets.take(rows).strata(), np.delete(np.arange(len(rows)), positions)
    for stray in np.flatnonzero((absurd & missing).any(axis=1)):
        alike = rows[others[classes[others] == classes[positions[stray]]][:SAMPLE_ROWS]]
        stand_ins[stray, missing] = (X[alike].mean(axis=0, dtype=float) if len(alike) else centre)[missing]
    return Strays(positions, np.where(absurd, stand_ins, values))
