"""The course's method: plain descent on random minibatches."""

from functools import partial

import numpy as np

from pixelfit.classifiers.linear.settings import LinearFit, LinearSettings
from pixelfit.classifiers.task import Task
from pixelfit.linalg.rows import moments
from pixelfit.linalg.spectrum import principal_axes
from pixelfit.optim.descent import sgd
from pixelfit.optim.lbfgs import dot
from pixelfit.runtime.arrays import Array, Indices, NumpyArray, to_numpy
from pixelfit.runtime.threads import serial_blas, stop_if_cancelled


def fit_sgd(
    task: Task, rows: Indices, weights: NumpyArray, alpha: float, settings: LinearSettings
) -> LinearFit:
    """Descend from zero on `rows`, which are drawn in proportion to their `weights`.

    A given learning rate is used as it is, on the rows as they are. "auto" centres the rows, gives their main
    direction unit variance, and lowers the rate steadily to 0. If the loss overflows, the weights are NaN.
    """
    guess = task.targets.take(rows).blind_guess(weights)
    classes, targets = guess.learnable, task.targets.take(rows).only(guess.learnable)
    is_softmax = settings.loss == "softmax"
    loss = targets.loss if is_softmax else partial(targets.hinge, margin=float(settings.margin))
    automatic = settings.learning_rate == "auto"
    if automatic:
        mean = moments(task.X, rows, weights)[0]
        unit = float(np.sqrt(principal_axes(task.X, 1, rows).variances[0])) or 1.0
        alpha /= unit**2
        # The softmax's curvature is at most ½ there. The hinge's gradient grows with the number of classes.
        curvature = 0.5 if is_softmax else max(len(classes), 1) / 2 / settings.margin
        rate = 1 / (alpha + curvature)
    else:
        mean, unit, rate = np.zeros(task.X.shape[1]), 1.0, float(settings.learning_rate)
    dtype = np.result_type(task.X, np.float32)

    def array(values: NumpyArray) -> Array:
        return task.compute.put(values.astype(dtype, copy=False))

    W, b = array(np.zeros((len(mean), len(classes)))), array(np.zeros(len(classes)))
    centre, states, curve = array(mean), [sgd.init(W), sgd.init(b)], []
    random, shares = np.random.default_rng(settings.random_state), np.cumsum(weights)
    with serial_blas(), np.errstate(over="ignore", invalid="ignore"):
        for step in range(settings.iterations):
            stop_if_cancelled()
            drawn = np.searchsorted(shares, shares[-1] * random.random(settings.batch_size))
            batch = rows[drawn]
            X = (array(task.X[batch]) - centre) / unit if automatic else array(task.X[batch])
            losses, dscores = loss(X @ W + b, array(targets.take(drawn).matrix()))
            curve.append(float(losses.mean()) + alpha / 2 * dot(W, W))
            if not np.isfinite(curve[-1]):
                W, b = W * np.nan, b * np.nan
                break
            pace = float(rate * (1 - step / settings.iterations) if automatic else rate)
            states[0] = sgd.update(W, X.T @ dscores / len(batch), states[0], pace, alpha)
            states[1] = sgd.update(b, dscores.mean(0), states[1], pace)
    all_W, all_b = np.zeros((len(mean), task.n_classes)), guess.scores.copy()
    all_W[:, classes] = to_numpy(W).astype(np.float64) / unit
    all_b[classes] = to_numpy(b) - to_numpy(centre) @ all_W[:, classes]
    return LinearFit((all_W,), (all_b,), tuple(curve))
