"""The coordinates that a head trains in. They are affine, so they fold into its weights."""

from dataclasses import dataclass

import numpy as np

from pixelfit.runtime.arrays import Array, Indices, Numbers

SAMPLE_TOKENS = 8192
KEY_POWER, VALUE_POWER = 0.25, -0.25
FLOOR = 0.05


@dataclass(frozen=True)
class Coordinates:
    """Queries see a token as `token @ keys`, and the affine layer sees it as `(token − mean) @ values`."""

    mean: Array  # (D,)
    keys: Array  # (D, D)
    values: Array  # (D, D)


def fit_coordinates(X: Numbers, rows: Indices, random: np.random.Generator) -> Coordinates:
    """The coordinates that suit the tokens of `X[rows]`. No other image has a say in them."""
    images = np.sort(random.choice(rows, SAMPLE_TOKENS))
    sample = X[images, random.integers(X.shape[1], size=SAMPLE_TOKENS)].astype(np.float32)
    mean, gain = sample.mean(axis=0), 1 / np.maximum(sample.std(axis=0), 1)
    sample = (sample - mean) * gain
    variances, axes = np.linalg.eigh(sample.T @ sample / len(sample))

    def stretched(power: float) -> Numbers:
        factors = (variances + FLOOR) ** power
        factors /= np.sqrt(np.mean(factors**2 * (variances + FLOOR)))
        return np.asarray(gain[:, None] * (axes * factors) @ axes.T)

    return Coordinates(mean, stretched(KEY_POWER), stretched(VALUE_POWER))
