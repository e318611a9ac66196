"""Fit a `Calibration` to the scores that items got while they were held out."""

from collections.abc import Mapping

import numpy as np
from scipy.optimize import isotonic_regression, minimize

from pixelfit.linalg.rows import blocks
from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.targets.calibration import Calibration, best_class, split_top
from pixelfit.targets.likelihood import COLDEST, HOTTEST, best_scale, sample_of
from pixelfit.targets.targets import Targets

# Each point of the curve averages at least this many rows, so its share is known to about eight points.
ROWS_A_POINT = 40
MAX_POINTS = 50
# The curve rises at least this steeply, so that a higher score always gives a higher confidence.
LEAST_SLOPE = 0.1
# A bias stays within about this of what the class weights call for, unless its class's items say otherwise.
BIAS_DEVIATION = 0.7
RECALL_ROUNDS = 20  # each class's offset moves the others' recalls, so they are set in turn, several times


def fit_calibration(
    scores: NumpyArray, targets: Targets, class_weights: NumpyArray, recall: Mapping[int, float]
) -> Calibration:
    """A temperature and a bias for each class, then isotonic regression on the top probability."""
    temperature, biases = _temperature_and_biases(scores, targets, class_weights)
    tops, right = [], []
    for part in blocks(*scores.shape):
        logits = scores[part].astype(np.float64) / temperature + biases
        tops.append(split_top(logits)[0])
        right.append(best_class(logits) == targets.y[part])
    stated, observed = _curve(np.concatenate(tops), np.concatenate(right), 1 / targets.n_classes)
    tilted = bool(recall) or not np.allclose(class_weights[class_weights > 0], 1)
    return Calibration(temperature, biases, stated, observed, _offsets(scores, targets.y, recall), tilted)


def _temperature_and_biases(
    scores: NumpyArray, targets: Targets, class_weights: NumpyArray
) -> tuple[float, NumpyArray]:
    """Weighting a class multiplies its odds, so the biases start from what undoes that."""
    sample = sample_of(scores, targets)
    expected = -np.log(np.where(class_weights > 0, class_weights, 1))
    stiffness = 1 / (BIAS_DEVIATION**2 * len(sample.weights))

    def objective(x: NumpyArray) -> tuple[float, NumpyArray]:
        scaled, moves = sample.scores / np.exp(x[0]), x[1:]
        losses, gradients = targets.loss(scaled + (expected + moves), sample.matrix)
        slopes = np.r_[
            -np.mean(np.sum(gradients * scaled, axis=1)), gradients.mean(axis=0) + stiffness * moves
        ]
        return losses.mean() + stiffness / 2 * moves @ moves, slopes

    start = np.r_[np.log(best_scale(scores, targets).temperature / sample.spread), np.zeros(len(expected))]
    bounds = [(COLDEST, HOTTEST), *[(None, None)] * len(expected)]
    x = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 50}).x
    return float(sample.spread * np.exp(x[0])), expected + x[1:]


def _curve(top: NumpyArray, right: NumpyArray, guess: float) -> tuple[NumpyArray, NumpyArray]:
    """From the probability of a `guess` to a little short of certainty, through the shares found right."""
    count = len(top)
    edges = np.quantile(top, np.linspace(0, 1, np.clip(count // ROWS_A_POINT, 1, MAX_POINTS) + 1)[1:-1])
    point = np.unique(np.searchsorted(edges, top), return_inverse=True)[1]
    sizes = np.bincount(point)
    stated = np.bincount(point, top) / sizes
    # A point of few rows is drawn towards what was stated, as if as many again had come out as expected.
    shares = (np.bincount(point, right) + ROWS_A_POINT * stated) / (sizes + ROWS_A_POINT)
    inside = (stated > guess) & (stated < 1)
    stated = np.r_[guess, stated[inside], 1]
    lowest, highest = guess * (1 - LEAST_SLOPE), (count + 1) / (count + 2) - LEAST_SLOPE
    level = isotonic_regression(shares[inside] - LEAST_SLOPE * stated[1:-1], weights=sizes[inside]).x
    return stated, np.r_[lowest, level.clip(lowest, highest), highest] + LEAST_SLOPE * stated


def _offsets(scores: NumpyArray, y: Indices, recall: Mapping[int, float]) -> NumpyArray:
    """What to add to each class's score, so that a new item of it is found with the chance asked for."""
    offsets = np.zeros(scores.shape[1])
    for _ in range(RECALL_ROUNDS if len(recall) > 1 else 1):
        for label, share in recall.items():
            own = scores[y == label].astype(np.float64)
            margins = own[:, label] - np.delete(own + offsets, label, axis=1).max(axis=1)
            offsets[label] = -threshold_for(margins, share)
    return offsets


def threshold_for(margins: NumpyArray, share: float) -> float:
    """The value that a new margin, drawn like these, lies above with the chance `share`."""
    margins = margins[np.isfinite(margins)]
    if not len(margins):
        return 0.0
    return float(np.quantile(margins, 1 - share, method="weibull") - 1e-6 * (np.abs(margins).max() or 1))
