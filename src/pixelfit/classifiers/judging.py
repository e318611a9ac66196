"""From a candidate's scores on held-out items to one figure. `train`, `SearchCV` and `probe` all judge so."""

import numpy as np

from pixelfit.runtime.arrays import NumpyArray
from pixelfit.targets import Targets


def mark(held_out: Targets, scores: NumpyArray) -> NumpyArray | None:
    """The (2, N) marks for and against the answers that `scores` give, or None if the candidate diverged."""
    return None if np.isnan(scores).any() else held_out.marks(held_out.decide(scores))


def share_right(marks: NumpyArray | None, weights: NumpyArray | None = None) -> float:
    """The share of the weighted marks that are for the answers. It is NaN for a candidate that diverged."""
    if marks is None:
        return np.nan
    right, wrong = marks.sum(axis=1) if weights is None else marks @ weights
    return float(right / (right + wrong)) if right + wrong else 1.0
