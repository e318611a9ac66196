"""Fit a model's calibration to its out-of-fold scores."""

import numpy as np
from scipy.optimize import isotonic_regression, minimize_scalar

from pixelfit.linalg.rows import blocks
from pixelfit.model.calibration import Calibration, split_top
from pixelfit.nn.losses import cross_entropy, one_hot
from pixelfit.runtime.arrays import Indices, Numbers

# Each point of the curve averages at least this many rows, so its share is known to about eight points.
ROWS_A_POINT = 40
MAX_POINTS = 50
# One number is fitted, so this many scores settle it.
TEMPERATURE_SCORES = 500_000


def fit_calibration(scores: Numbers, y: Indices) -> Calibration:
    """One temperature, then isotonic regression on the top probability.

    Both aim a little short of certainty, by Laplace's rule of succession. Otherwise a small set with no
    mistakes would drive every confidence to 1.
    """
    count, n_classes = scores.shape
    temperature = _temperature(scores, y)
    top = np.concatenate([split_top(scores[part], temperature)[0] for part in blocks(*scores.shape)])
    targets = (count * (scores.argmax(axis=1) == y) + 1) / (count + 2)

    edges = np.quantile(top, np.linspace(0, 1, np.clip(count // ROWS_A_POINT, 1, MAX_POINTS) + 1)[1:-1])
    point = np.unique(np.searchsorted(edges, top), return_inverse=True)[1]
    sizes = np.bincount(point)
    stated = np.bincount(point, top) / sizes
    observed = isotonic_regression(np.bincount(point, targets) / sizes, weights=sizes).x
    # Below anything seen, confidence falls towards a guess.
    guess = 1 / n_classes
    return Calibration(
        temperature, np.r_[min(guess, stated[0]) - 1e-6, stated], np.r_[min(guess, observed[0]), observed]
    )


def _temperature(scores: Numbers, y: Indices) -> float:
    rows = np.flatnonzero(np.isfinite(scores.min(axis=1)))  # of the folds that knew every class
    rows = rows if len(rows) else np.arange(len(y))
    rows = np.random.default_rng(0).permutation(rows)[: max(1000, TEMPERATURE_SCORES // scores.shape[1])]
    sample = scores[rows].astype(np.float64, order="F")
    known = np.isfinite(sample)
    sample = np.where(known, sample, sample.min(axis=1, where=known, initial=np.inf, keepdims=True))
    unit = float(sample.std(axis=1).mean()) or 1.0
    doubt = 2 / (len(rows) + 2)
    targets = np.asfortranarray((1 - doubt) * one_hot(y[rows], sample) + doubt / scores.shape[1])

    def loss(log_temperature: float) -> float:
        return float(cross_entropy(sample / (unit * np.exp(log_temperature)), targets)[0].mean())

    return float(unit * np.exp(minimize_scalar(loss, bounds=(-7, 7), options={"xatol": 1e-3}).x))
