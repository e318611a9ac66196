"""95% intervals for one class's figures. Items of one group may all fare alike, so the groups are counted."""

import numpy as np

from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.selection.estimate import Interval, wilson


def share_interval(flags: NumpyArray, groups: Indices) -> Interval | None:
    """The share of `flags` that are set, or None if there are none."""
    return _interval(float(flags.mean()), _effective_count(groups)) if len(flags) else None


def auc_interval(has: NumpyArray, scores: NumpyArray, groups: Indices) -> Interval | None:
    """The area under the ROC curve: the chance that an item that `has` the class outscores another.

    Its variance is the larger of two. DeLong's, summed by group (Obuchowski 1997), assumes nothing about the
    scores, but is 0 for a perfect ranking of however few items. Newcombe's (2006) goes by the counts alone.
    """
    if has.all() or not has.any():
        return None
    own, others = scores[has], scores[~has]
    wins, losses = _share_below(own, others), 1 - _share_below(others, own)
    auc = float(wins.mean())

    m, n = _effective_count(groups[has]), _effective_count(groups[~has])
    count = m * n / (1 + ((m + n) / 2 - 1) * ((1 - auc) / (2 - auc) + auc / (1 + auc)))
    influence = np.empty(len(has))
    influence[has], influence[~has] = (wins - auc) / len(own), (losses - auc) / len(others)
    variance = float(np.square(np.bincount(groups, influence)).sum())
    return _interval(auc, min(count, auc * (1 - auc) / variance) if variance else count)


def _share_below(values: NumpyArray, rivals: NumpyArray) -> NumpyArray:
    """For each value, the share of `rivals` below it. A tie counts half."""
    rivals = np.sort(rivals)
    below = np.searchsorted(rivals, values, "left") + np.searchsorted(rivals, values, "right")
    return np.asarray(below / (2 * len(rivals)))


def _effective_count(groups: Indices) -> float:
    """How many groups of equal size would make a mean as uncertain as these do (Kish's effective size)."""
    sizes = np.bincount(groups).astype(np.float64)
    return float(sizes.sum() ** 2 / np.square(sizes).sum())


def _interval(share: float, count: float) -> Interval:
    low, high = wilson(share, count)
    return Interval(share, min(low, share), max(high, share))
