"""The course's names for the losses: of scores, and of a linear classifier's weights.

`W` is (D, C), `X` is (N, D), and `y` holds N class indices. The objective is mean loss + ½·reg·‖W‖².
"""

from array_api_compat import array_namespace, device

from pixelfit.nn.losses import cross_entropy, hinge, one_hot, sigmoid_cross_entropy
from pixelfit.runtime.arrays import Array
from pixelfit.runtime.errors import InputError


def softmax_loss(scores: Array, y: Array) -> tuple[Array, Array]:
    """The mean cross-entropy of (..., N, C) scores, and its gradient, (P − Y) / N."""
    return _mean(*cross_entropy(*_with_targets(scores, y)))


def svm_loss(scores: Array, y: Array, margin: float = 1.0) -> tuple[Array, Array]:
    """The mean multiclass hinge of (..., N, C) scores, and its gradient."""
    return _mean(*hinge(*_with_targets(scores, y), float(margin)))


def sigmoid_loss(scores: Array, Y: Array) -> tuple[Array, Array]:
    """The mean loss of (..., N, C) scores with several labels a row, and its gradient, (P − Y) / N.

    `Y` is (N, C): 1 where a label is present, 0 where it is absent, and NaN where nobody knows.
    """
    scores = scores * 1.0  # unsigned integers would wrap
    Y = array_namespace(scores).asarray(Y, dtype=scores.dtype, device=device(scores))
    if tuple(Y.shape) != tuple(scores.shape[-2:]):
        raise InputError(f"Y has shape {tuple(Y.shape)}. It needs the scores', {tuple(scores.shape[-2:])}.")
    if (outside := (Y < 0) | (Y > 1)).any():
        raise InputError(f"Y holds {Y[outside][0]}. Give 1 for present, 0 for absent, and NaN for unknown.")
    return _mean(*sigmoid_cross_entropy(scores, Y))


def softmax_loss_vectorized(W: Array, X: Array, y: Array, reg: float) -> tuple[Array, Array]:
    """The softmax objective and dW. A text whose penalty is λ‖W‖² needs reg = 2λ."""
    return _objective(W, X, float(reg), *softmax_loss(X @ W, y))


def svm_loss_vectorized(W: Array, X: Array, y: Array, reg: float, margin: float = 1.0) -> tuple[Array, Array]:
    """The SVM objective and dW. A text whose penalty is λ‖W‖² needs reg = 2λ."""
    return _objective(W, X, float(reg), *svm_loss(X @ W, y, margin))


def sigmoid_loss_vectorized(W: Array, X: Array, Y: Array, reg: float) -> tuple[Array, Array]:
    """The objective for several labels a row, and dW."""
    return _objective(W, X, float(reg), *sigmoid_loss(X @ W, Y))


def _mean(losses: Array, dscores: Array) -> tuple[Array, Array]:
    return losses.mean(axis=-1), dscores / losses.shape[-1]


def _objective(W: Array, X: Array, reg: float, loss: Array, dscores: Array) -> tuple[Array, Array]:
    return loss + reg / 2 * (W * W).sum(axis=(-2, -1)), X.T @ dscores + reg * W


def _with_targets(scores: Array, y: Array) -> tuple[Array, Array]:
    """Float scores and one-hot `y`. A label that matches no column would silently count as no loss at all."""
    scores = scores * 1.0  # unsigned integers would wrap
    y = array_namespace(scores).asarray(y, device=device(scores))
    rows, classes = scores.shape[-2:]
    if tuple(y.shape) != (rows,):
        raise InputError(f"y has shape {tuple(y.shape)}. It needs one class index for each of {rows:,} rows.")
    targets = one_hot(y, scores)
    if not (matched := targets.any(axis=-1)).all():
        raise InputError(f"y holds {y[matched == 0][0]}. Give class indices from 0 to {classes - 1}.")
    return scores, targets
