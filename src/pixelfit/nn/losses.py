"""The two losses, each written once: (..., N, C) scores and one-hot targets to losses and gradients."""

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
    """Each row's softmax loss, −log P[y], and its gradient, P − Y. A row of `targets` sums to 1."""
    xp = array_namespace(scores)
    shifted = scores - xp.max(scores, axis=-1, keepdims=True)  # so that exp cannot overflow
    # P = exp(shifted) / (1 + excess). With the 1 kept apart, a confident row's tiny loss is not rounded to 0.
    surplus = xp.exp(shifted) - targets
    excess = xp.sum(surplus, axis=-1, keepdims=True)
    losses = xp.log1p(excess[..., 0]) - xp.sum(targets * shifted, axis=-1)
    return losses, (surplus - targets * excess) / (1 + excess)


def hinge(scores: Array, targets: Array, margin: Array = 1.0, width: Array = None) -> tuple[Array, Array]:
    """Each row's Weston–Watkins loss, Σ_{j≠y} max(0, S_j − S_y + margin), and its gradient.

    With a `width`, the corner is rounded: the slope rises from 0 to 1 over that distance. `margin` is one
    number, or one for each score.
    """
    xp = array_namespace(scores)
    correct = xp.sum(scores * targets, axis=-1, keepdims=True)
    excess = (scores - correct + margin) * (1 - targets)
    if width is None:
        slopes = xp.astype(excess > 0, scores.dtype)
        losses = slopes * excess
    else:
        slopes = (excess / width).clip(0, 1)
        losses = slopes * (excess - slopes * (width / 2))
    return xp.sum(losses, axis=-1), slopes - targets * xp.sum(slopes, axis=-1, keepdims=True)


def sigmoid_cross_entropy(scores: Array, targets: Array) -> tuple[Array, Array]:
    """Each row's loss with several labels, Σ_j log(1 + exp S_j) − Y_j S_j, and its gradient, sigmoid(S) − Y.

    A target is 1 where the label is present, 0 where it is absent, and NaN, which adds nothing, if unknown.
    """
    xp = array_namespace(scores)
    known = ~xp.isnan(targets)
    softplus = xp.logaddexp(xp.zeros_like(scores), scores)  # log(1 + exp S), which cannot overflow
    losses = xp.where(known, softplus - targets * scores, 0)
    return xp.sum(losses, axis=-1), xp.where(known, xp.exp(scores - softplus) - targets, 0)
