"""Losses: from (..., N, C) scores and (N, C) targets to each row's loss, and its gradient in the scores.

With one class a row, the targets are one-hot, and the losses are `cross_entropy` and `hinge`. With several
labels a row, a target is 1 where the label is present, 0 where it is absent, and NaN, which adds no loss,
where nobody knows. The losses are then `sigmoid_cross_entropy` and `label_hinge`.
"""

from array_api_compat import array_namespace, device

from pixelfit.runtime.arrays import Array


def one_hot(y: Array, like: Array) -> Array:
    """(N,) class indices as (N, C) targets, with the classes, dtype and device of the scores `like`."""
    xp = array_namespace(like)
    return xp.astype(y[:, None] == xp.arange(like.shape[-1], device=device(like)), like.dtype)


def log_softmax(scores: Array) -> Array:
    """The logarithm of each class's probability."""
    xp = array_namespace(scores)
    shifted = scores - xp.max(scores, axis=-1, keepdims=True)  # so that exp cannot overflow
    return shifted - xp.log(xp.sum(xp.exp(shifted), axis=-1, keepdims=True))


def cross_entropy(scores: Array, targets: Array) -> tuple[Array, Array]:
    """Each row's softmax loss, −log P[y], and its gradient, P − Y."""
    xp = array_namespace(scores)
    log_probs = log_softmax(scores)
    return -xp.sum(targets * log_probs, axis=-1), xp.exp(log_probs) - targets


def hinge(scores: Array, targets: Array, margin: float = 1.0) -> tuple[Array, Array]:
    """Each row's SVM loss, Σ_{j≠y} max(0, S_j − S_y + margin), and its gradient."""
    losses, slopes = _sum_of_positives(class_shortfalls(scores, targets, margin))
    return losses, class_shortfalls_backward(slopes, targets)


def class_shortfalls(scores: Array, targets: Array, margin: float) -> Array:
    """S_j − S_y + margin: how far the right class falls short of beating class j. It is 0 where j = y."""
    correct = array_namespace(scores).sum(scores * targets, axis=-1, keepdims=True)
    return (scores - correct + margin) * (1 - targets)


def class_shortfalls_backward(dout: Array, targets: Array) -> Array:
    """Each wrong class's score gets its own `dout`, and the right class's gets minus their sum."""
    return dout - targets * array_namespace(dout).sum(dout, axis=-1, keepdims=True)


def log_sigmoid(scores: Array) -> Array:
    """The logarithm of each label's probability, 1 / (1 + exp −S), in a form where exp cannot overflow."""
    xp = array_namespace(scores)
    return scores.clip(max=0) - xp.log1p(xp.exp(-abs(scores)))


def sigmoid_cross_entropy(scores: Array, targets: Array) -> tuple[Array, Array]:
    """Each row's sigmoid loss, −Σ_j [Y_j log P_j + (1 − Y_j) log(1 − P_j)], and its gradient, P − Y."""
    xp = array_namespace(scores)
    log_present, log_absent = log_sigmoid(scores), log_sigmoid(-scores)
    losses = -(targets * log_present + (1 - targets) * log_absent)
    known = ~xp.isnan(targets)
    return xp.sum(xp.where(known, losses, 0), axis=-1), xp.where(known, xp.exp(log_present) - targets, 0)


def label_hinge(scores: Array, targets: Array, margin: float = 1.0) -> tuple[Array, Array]:
    """Each row's loss under one SVM a label, Σ_j max(0, margin − sign_j·S_j), and its gradient."""
    signs = label_signs(targets)
    losses, slopes = _sum_of_positives(label_shortfalls(scores, signs, margin))
    return losses, label_shortfalls_backward(slopes, signs)


def label_shortfalls(scores: Array, signs: Array, margin: float) -> Array:
    """How far a present label's score falls short of `margin`, or an absent one's of −`margin`."""
    return margin * abs(signs) - signs * scores


def label_shortfalls_backward(dout: Array, signs: Array) -> Array:
    """A present label's score gets −`dout`, and an absent one's +`dout`."""
    return -signs * dout


def label_signs(targets: Array) -> Array:
    """+1 where a label is present, −1 where it is absent, and 0 where it is unknown."""
    xp = array_namespace(targets)
    return xp.astype(targets == 1, targets.dtype) - xp.astype(targets == 0, targets.dtype)


def _sum_of_positives(x: Array) -> tuple[Array, Array]:
    """Σ_j max(0, x_j), and its gradient: 1 where x is positive, and 0 elsewhere."""
    xp = array_namespace(x)
    slopes = xp.astype(x > 0, x.dtype)
    return xp.sum(slopes * x, axis=-1), slopes
