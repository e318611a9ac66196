"""How strong a penalty suits the data."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from pixelfit.classifiers.linear.settings import LinearSettings
from pixelfit.classifiers.strays import find_strays
from pixelfit.classifiers.task import Split, Task
from pixelfit.linalg.rows import moments
from pixelfit.neighbors.subset import Subset
from pixelfit.runtime.arrays import Indices, NumpyArray

# The weakest penalties take the most passes, and mostly help when there are few rows of good features. So two
# more of them are tried only up to this many rows × columns × classes, where they cost about a second.
SMALL_TASK = 1 << 25
SAMPLE_ROWS = 512


def scale_alpha(variances: NumpyArray, count: float) -> float:
    """The total variance over 10·N. Read as a Gaussian prior, that penalty gives scores a variance of 10."""
    return (float(variances.sum()) or 1.0) / (10 * count)


def scale_alpha_of(task: Task, rows: Indices) -> float:
    """`alpha="scale"` for `rows`. A weight counts as that many rows, but one below 1 still counts as one."""
    if task.sample_weight is None:
        return scale_alpha(_variances_without_strays(task, rows), len(rows))
    rows = rows[task.sample_weight[rows] > 0]
    count = float(max(task.sample_weight[rows].sum(), len(rows)))
    return scale_alpha(_variances_without_strays(task, rows, task.sample_weight), count)


def _variances_without_strays(task: Task, rows: Indices, weights: NumpyArray | None = None) -> NumpyArray:
    def variances_of(rows: Indices) -> NumpyArray:
        return moments(task.X, rows, None if weights is None else weights[rows])[1]

    variances = variances_of(rows)
    strays = find_strays(task, rows, variances).positions
    return variances_of(np.delete(rows, strays)) if len(strays) else variances


def default_grid(
    loss: Literal["softmax", "svm"], task: Task, splits: Sequence[Split], seed: int
) -> list[LinearSettings]:
    """Alphas from strong to weak, chosen without looking at the labels."""
    centre = scale_alpha(_usual_variances(task), len(task.X)) * (10 if loss == "svm" else 1)
    weakest = -3 if loss == "softmax" and task.X.size * task.n_classes <= SMALL_TASK else -1
    return [LinearSettings(loss, centre * 4.0**power) for power in range(4, weakest - 1, -1)]


def _usual_variances(task: Task) -> NumpyArray:
    """Each column's variance, or that of the 95% most usual rows if the others hold nine tenths of it.

    A code for missing values, such as −9999, may fill too many cells for their rows to count as strays.
    """
    variances = _variances_without_strays(task, np.arange(len(task.X)))
    sample = Subset(task.X).sample(SAMPLE_ROWS).read(np.float64)
    distances = np.abs(sample - np.median(sample, axis=0)).sum(axis=1)
    usual = sample[distances <= np.quantile(distances, 0.95)].var(axis=0)
    return np.asarray(usual) if 0 < 10 * usual.sum() < variances.sum() else variances
