"""The coordinates that a network trains in, and the way back to the units of its input.

Descent is quick when its inputs are few, uncorrelated and of like size. So columns are centred and scaled,
then turned onto their principal directions, which are partly whitened. All of that is affine, so it folds
into the first layer and the fitted network needs none of it.
"""

from dataclasses import replace
from typing import Literal

import numpy as np

from pixelfit.classifiers.projection import Projection, standardize
from pixelfit.classifiers.task import Task
from pixelfit.linalg.rows import map_rows
from pixelfit.linalg.spectrum import principal_axes
from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.runtime.threads import serial_blas

SAMPLE_ROWS = 4096  # enough to place a few hundred directions
SAMPLE_VALUES = 1 << 24  # 64 MB of float32; very wide rows are sampled more thinly
# We look for COMPONENTS directions, or for one a class if that is more, up to MAX_COMPONENTS. If rows have
# at most twice that many columns, we look at every direction.
COMPONENTS = 256
MAX_COMPONENTS = 1024
KEPT_VARIANCE = 0.99  # beyond the first COMPONENTS / 2, directions are kept until they hold this share
LOST_SHARE = 0.2  # if more of the variance or of the classes' separation lies outside, nothing is projected
ROUNDING = 1e-5  # a deviation under this share of the first direction's is float32's rounding
# Each of K directions is scaled up to at least FLOOR / K of the first one's variance. So a narrow table uses
# all its directions, however faint, while among hundreds the faint ones, which are mostly noise, stay faint.
FLOOR = 3.0
SIGNIFICANT = 6  # a direction separates the classes if it does so this many standard errors above chance


def fit_projection(
    task: Task, rows: Indices, n_components: int | Literal["auto"] | None, scaled: bool
) -> Projection:
    """The projection that suits `rows`. No other row has a say in it."""
    size = min(SAMPLE_ROWS, max(SAMPLE_VALUES // task.X.shape[1], 2 * COMPONENTS))
    if isinstance(n_components, int):
        size = max(size, 2 * n_components)
    picked = rows[np.sort(np.random.default_rng(0).permutation(len(rows))[:size])]
    columns = standardize(task.X, rows, picked)
    if not scaled:
        return replace(columns, gain=np.ones_like(columns.gain))
    if n_components is None:
        return columns
    with serial_blas():
        sample, classes = columns.of_rows(task.X, picked), task.targets.take(picked).strata()
        return replace(columns, axes=_axes(sample, classes, n_components))


def _axes(sample: NumpyArray, y: Indices, n_components: int | Literal["auto"]) -> NumpyArray | None:
    """(D, K) scaled principal directions of `sample`, or None where the columns themselves serve better."""
    (count, width), classes = sample.shape, len(np.unique(y))
    usual = max(COMPONENTS, min(classes, MAX_COMPONENTS))
    sought = n_components if n_components != "auto" else width if width <= 2 * usual else usual
    spectrum = principal_axes(sample, sought)
    if spectrum.total == 0:
        return None
    axes = spectrum.axes.astype(np.float32)
    turned = map_rows(lambda block: block @ axes, sample, None, axes.shape[1:])
    variances = turned.var(axis=0, dtype=np.float64)  # more exact than the spectrum's for faint directions
    real = variances > ROUNDING**2 * variances.max()
    axes, variances, between = axes[:, real], variances[real], _between_classes(turned[:, real], y)

    chance = (classes - 1) / (count - 1)  # the share of any direction's variance that falls between classes
    separation = between / variances - chance
    separates = separation > SIGNIFICANT * (np.sqrt(2 * chance / count) + 1 / count)
    keep = np.ones(len(variances), bool)
    if n_components == "auto":
        if len(variances) == sought < width:  # some directions were left out: check what they held
            outside = spectrum.total - variances.sum()
            missed = (_between_classes(sample, y).sum() - between.sum() - chance * outside) / variances.min()
            found = max(separation.sum(), LOST_SHARE)
            if outside > LOST_SHARE * spectrum.total or missed > LOST_SHARE * found:
                return None
        keep = separates | (np.cumsum(variances) - variances < KEPT_VARIANCE * spectrum.total)
        keep[: max(COMPONENTS // 2, classes)] = True
    gains = _whitening(variances[keep], (separation * separates)[keep], count)
    return np.ascontiguousarray(axes[:, keep] * gains, np.float32)


def _whitening(variances: NumpyArray, separation: NumpyArray, count: int) -> NumpyArray:
    """The factor for each direction, after which their variances have a mean of 1.

    Giving all the same variance would raise noise as much as signal, so each variance only becomes its square
    root. A faint direction is scaled up further if it separates the classes.
    """
    wanted = np.maximum(np.sqrt(variances / variances.max()), separation)
    if count >= 4 * len(variances):  # with fewer rows, a direction may be faint in this sample alone
        wanted = np.maximum(wanted, min(1, FLOOR / len(variances)))
    return np.asarray(np.sqrt(wanted / wanted.mean() / variances))


def _between_classes(columns: NumpyArray, y: Indices) -> NumpyArray:
    """Each column's variance between the means of the classes."""
    labels, sizes = np.unique(y, return_counts=True)
    means = np.stack([columns[y == label].mean(axis=0) for label in labels]).astype(np.float64)
    shares = sizes / len(y)
    return np.asarray(shares @ (means - shares @ means) ** 2)
