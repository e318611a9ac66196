"""Scores to probabilities that come true as often as they say."""

from dataclasses import dataclass

import numpy as np

from pixelfit.linalg.rows import blocks
from pixelfit.runtime.arrays import Numbers

# How far the predicted class always stays ahead of the next: enough to survive rounding to float32.
LEAD = 1.0001


@dataclass(frozen=True)
class Calibration:
    """A softmax at one temperature, then a rising curve from its top probability to the share found right."""

    temperature: float
    stated: Numbers  # (K,) top probabilities, rising
    observed: Numbers  # (K,) how often each was right, rising

    def probabilities(self, scores: Numbers) -> Numbers:
        """(N, C) probabilities. The class with the highest score keeps the highest probability."""
        probabilities = np.empty(scores.shape)
        for part in blocks(*scores.shape):
            top, shares = split_top(scores[part], self.temperature)
            runner_up = LEAD * shares.max(axis=1)
            top = np.maximum(np.interp(top, self.stated, self.observed), runner_up / (1 + runner_up))
            probabilities[part] = shares * (1 - top[:, None])
            np.put_along_axis(probabilities[part], scores[part].argmax(axis=1)[:, None], top[:, None], axis=1)
        return probabilities


def split_top(scores: Numbers, temperature: float) -> tuple[Numbers, Numbers]:
    """The (N,) softmax probability of the best class, and the (N, C) shares of the others in what is left."""
    # A class that a fold never saw scores −∞.
    others = np.maximum(scores.astype(np.float64) / temperature, -1e300)
    best = others.max(axis=1)
    np.put_along_axis(others, scores.argmax(axis=1)[:, None], -np.inf, axis=1)
    second = others.max(axis=1)
    odds = np.exp(others - second[:, None])
    total = odds.sum(axis=1)
    return 1 / (1 + total * np.exp(second - best)), odds / total[:, None]
