"""Fit `Thresholds` to the scores that items got while they were held out."""

from collections.abc import Mapping

import numpy as np
from scipy.optimize import minimize

from pixelfit.runtime.arrays import NumpyArray
from pixelfit.targets.calibrating import threshold_for
from pixelfit.targets.likelihood import best_scale, sample_of
from pixelfit.targets.targets import Targets
from pixelfit.targets.thresholds import Thresholds

# A label's log slope and its bias stay within about these of all labels', unless its own items say otherwise.
DEVIATIONS = np.array([[0.5], [1.5]])
LEAST_PROBABILITY = 0.1  # below which no label is given, however poorly the model finds it


def fit_thresholds(scores: NumpyArray, targets: Targets, recall: Mapping[int, float]) -> Thresholds:
    """Platt's scaling for each label, and the threshold that is best for its F1 or gives its `recall`."""
    sample = sample_of(scores, targets)
    temperature = best_scale(scores, targets).temperature
    logits = sample.scores * (sample.spread / temperature)
    stiffness = 1 / (DEVIATIONS**2 * len(logits))

    def objective(flat: NumpyArray) -> tuple[float, NumpyArray]:
        x = flat.reshape(2, -1)
        scaled = logits * np.exp(x[0])
        losses, gradients = targets.loss(scaled + x[1], sample.matrix)
        slopes = np.array([(gradients * scaled).mean(axis=0), gradients.mean(axis=0)]) + stiffness * x
        return losses.mean() + np.sum(stiffness * x**2) / 2, slopes.ravel()

    x = minimize(objective, np.zeros(2 * targets.n_classes), jac=True, method="L-BFGS-B").x.reshape(2, -1)
    rule = Thresholds(np.exp(x[0]) / temperature, x[1], np.zeros(targets.n_classes))
    cut = np.maximum(_best_f1(rule.probabilities(scores)) / 2, LEAST_PROBABILITY)
    thresholds = (np.log(cut / (1 - cut)) - rule.biases) / rule.slopes
    for label, share in recall.items():
        thresholds[label] = threshold_for(scores[targets.y[:, label] == 1, label], share)
    return Thresholds(rule.slopes, rule.biases, thresholds)


def _best_f1(probabilities: NumpyArray) -> NumpyArray:
    """(C,) the highest F1 that each label can expect. It comes of giving the label wherever P > F1 / 2.

    That is a result of Lipton, Elkan and Naryanaswamy (2014). Going by the probabilities rather than by the
    labels themselves keeps a threshold from fitting the luck of a few items.
    """
    found = np.cumsum(-np.sort(-probabilities, axis=0), axis=0)
    return np.asarray((2 * found / (np.arange(1, len(found) + 1)[:, None] + found[-1])).max(axis=0))
