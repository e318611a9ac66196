"""The objectives again, one row and one class at a time: to be read, and to check the fast ones against.

`W` is (D, C), `X` is (N, D), and `y` holds N class indices. The objective is mean loss + ½·reg·‖W‖².
"""

from math import isnan

from array_api_compat import array_namespace

from pixelfit.runtime.arrays import Array


def svm_loss_naive(W: Array, X: Array, y: Array, reg: float, margin: float = 1.0) -> tuple[Array, Array]:
    """The SVM objective and dW. A text whose penalty is λ‖W‖² needs reg = 2λ."""
    loss, dW = 0.0, array_namespace(W).zeros_like(W)
    for x, label in zip(X, y, strict=True):
        scores = x @ W
        for j in range(len(scores)):
            excess = scores[j] - scores[label] + float(margin)
            if j != label and excess > 0:
                loss += excess
                dW[:, j] += x
                dW[:, label] -= x
    return _average_and_penalize(loss, dW, W, len(X), float(reg))


def softmax_loss_naive(W: Array, X: Array, y: Array, reg: float) -> tuple[Array, Array]:
    """The softmax objective and dW. A text whose penalty is λ‖W‖² needs reg = 2λ."""
    xp = array_namespace(W)
    loss, dW = 0.0, xp.zeros_like(W)
    for x, label in zip(X, y, strict=True):
        scores = x @ W
        shifted = scores - xp.max(scores)  # so that exp cannot overflow
        total = xp.sum(xp.exp(shifted))
        loss += xp.log(total) - shifted[label]
        for j in range(len(scores)):
            probability = xp.exp(shifted[j]) / total
            dW[:, j] += probability * x
        dW[:, label] -= x
    return _average_and_penalize(loss, dW, W, len(X), float(reg))


def sigmoid_loss_naive(W: Array, X: Array, Y: Array, reg: float) -> tuple[Array, Array]:
    """The objective for several labels a row, and dW. `Y` is (N, C): 1, 0, or NaN where nobody knows."""
    xp = array_namespace(W)
    loss, dW = 0.0, xp.zeros_like(W)
    for x, labels in zip(X, Y, strict=True):
        scores = x @ W
        for j in range(len(scores)):
            if isnan(present := float(labels[j])):
                continue
            log_total = xp.logaddexp(xp.zeros_like(scores[j]), scores[j])  # log(1 + exp s), with no overflow
            loss += log_total - present * scores[j]
            probability = xp.exp(scores[j] - log_total)
            dW[:, j] += (probability - present) * x
    return _average_and_penalize(loss, dW, W, len(X), float(reg))


def _average_and_penalize(loss: Array, dW: Array, W: Array, count: int, reg: float) -> tuple[Array, Array]:
    return loss / count + reg / 2 * (W * W).sum(), dW / count + reg * W
