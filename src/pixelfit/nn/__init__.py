"""Layers, losses and gradient checks, under the names that Stanford's CS231n gives them.

They take NumPy arrays or torch tensors, and answer in the dtype given. Read them in this order: `layers`,
`naive`, `losses`, `objectives`, `network`, `attention`, `gradcheck`.
"""

from pixelfit.nn.attention import attention_backward, attention_forward, attention_weights
from pixelfit.nn.gradcheck import (
    eval_numerical_gradient,
    eval_numerical_gradient_array,
    grad_check_sparse,
    rel_error,
)
from pixelfit.nn.layers import (
    affine_backward,
    affine_forward,
    affine_relu_backward,
    affine_relu_forward,
    append_ones,
    relu_backward,
    relu_forward,
)
from pixelfit.nn.losses import (
    cross_entropy,
    hinge,
    label_hinge,
    log_sigmoid,
    log_softmax,
    one_hot,
    sigmoid_cross_entropy,
)
from pixelfit.nn.naive import sigmoid_loss_naive, softmax_loss_naive, svm_loss_naive
from pixelfit.nn.network import network_backward, network_forward
from pixelfit.nn.objectives import (
    sigmoid_loss,
    sigmoid_loss_vectorized,
    softmax_loss,
    softmax_loss_vectorized,
    svm_loss,
    svm_loss_vectorized,
)

__all__ = [
    "affine_backward",
    "affine_forward",
    "affine_relu_backward",
    "affine_relu_forward",
    "append_ones",
    "attention_backward",
    "attention_forward",
    "attention_weights",
    "cross_entropy",
    "eval_numerical_gradient",
    "eval_numerical_gradient_array",
    "grad_check_sparse",
    "hinge",
    "label_hinge",
    "log_sigmoid",
    "log_softmax",
    "network_backward",
    "network_forward",
    "one_hot",
    "rel_error",
    "relu_backward",
    "relu_forward",
    "sigmoid_cross_entropy",
    "sigmoid_loss",
    "sigmoid_loss_naive",
    "sigmoid_loss_vectorized",
    "softmax_loss",
    "softmax_loss_naive",
    "softmax_loss_vectorized",
    "svm_loss",
    "svm_loss_naive",
    "svm_loss_vectorized",
]
