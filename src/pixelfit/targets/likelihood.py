"""How well scores serve as probabilities, once they are on the scale that suits them best."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from pixelfit.runtime.arrays import NumpyArray
from pixelfit.targets.targets import Targets

# Few numbers are fitted, so this many scores settle them.
SAMPLE_SCORES, FEWEST_ROWS = 500_000, 1000
# Bounds on log(temperature / the scores' spread). Past the upper, scores with no skill would lose their
# order.
COLDEST, HOTTEST = -7.0, 3.0


class Scaled(NamedTuple):
    """The temperature that scores should be divided by, and their mean loss once they are."""

    temperature: float
    loss: float


@dataclass(frozen=True)
class Sample:
    """Some held-out rows: finite scores with a spread of 1, and targets a little short of certainty."""

    scores: NumpyArray  # (n, C)
    matrix: NumpyArray  # (n, C)
    weights: NumpyArray  # (n,), which sum to 1
    spread: float  # what the scores were divided by


def sample_of(scores: NumpyArray, targets: Targets, weights: NumpyArray | None = None) -> Sample:
    """Targets follow Laplace's rule of succession, or a small set with no mistakes would mean certainty."""
    rows = np.flatnonzero(np.isfinite(scores.min(axis=1)))  # of the folds that knew every class
    rows = rows if len(rows) else np.arange(len(targets))
    rows = np.random.default_rng(0).permutation(rows)[: max(FEWEST_ROWS, SAMPLE_SCORES // scores.shape[1])]
    sample = scores[rows].astype(np.float64, order="F")
    known = np.isfinite(sample)
    sample = np.where(known, sample, sample.min(axis=1, where=known, initial=np.inf, keepdims=True))
    spread = float(sample.std(axis=1).mean()) or 1.0
    matrix, doubt = targets.take(rows).matrix().astype(np.float64), 2 / (len(rows) + 2)
    frequencies = np.nansum(matrix, axis=0) / len(rows)
    shares = np.ones(len(rows)) if weights is None else weights[rows]
    smoothed = np.asfortranarray((1 - doubt) * matrix + doubt * frequencies)
    return Sample(sample / spread, smoothed, shares / shares.sum(), spread)


def best_scale(scores: NumpyArray, targets: Targets, weights: NumpyArray | None = None) -> Scaled:
    """The temperature at which held-out `scores` make `targets` likeliest, with a weight for each item."""
    sample = sample_of(scores, targets, weights)

    def loss(log_temperature: float) -> float:
        return float(sample.weights @ targets.loss(sample.scores / np.exp(log_temperature), sample.matrix)[0])

    best = minimize_scalar(loss, bounds=(COLDEST, HOTTEST), options={"xatol": 0.01})
    return Scaled(float(sample.spread * np.exp(best.x)), float(best.fun))
