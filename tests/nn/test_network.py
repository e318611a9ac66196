from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from pixelfit import nn


def network(seed, hidden, dropout, dtype=np.float64):
    """Image-shaped x, y, params and masks."""
    random = np.random.default_rng(seed)
    shapes = [shape for pair in pairwise((6, *hidden, 3)) for shape in (pair, pair[1])]
    x, *params = (random.normal(size=shape).astype(dtype) for shape in [(4, 2, 3), *shapes])
    masks = [((random.random((4, units)) > 0.25) / 0.75).astype(dtype) for units in hidden if dropout]
    return x, random.integers(3, size=4), params, masks


hidden_sizes = st.lists(st.integers(1, 4), max_size=3)
networks = st.builds(network, st.integers(0, 2**32 - 1), hidden_sizes, st.booleans())


def test_the_courses_two_layer_net():
    W1, b1 = np.linspace(-0.7, 0.3, 250).reshape(5, 50), np.linspace(-0.1, 0.9, 50)
    W2, b2 = np.linspace(-0.3, 0.4, 350).reshape(50, 7), np.linspace(-0.9, 0.1, 7)
    X = np.linspace(-5.5, 4.5, 15).reshape(5, 3).T
    by_layers = nn.affine_forward(nn.affine_relu_forward(X, W1, b1)[0], W2, b2)[0]
    for scores in (by_layers, nn.network_forward(X, [W1, b1, W2, b2])[0]):
        loss = nn.softmax_loss(scores, [0, 5, 1])[0]
        assert loss == pytest.approx(3.4702243556, abs=1e-10)
        assert loss + (np.sum(W1**2) + np.sum(W2**2)) / 2 == pytest.approx(26.5948426952, abs=1e-10)


@given(networks)
def test_scores_equal_a_loop_over_rows(network):
    x, _, params, masks = network
    for i, scores in enumerate(nn.network_forward(x, params, masks)[0]):
        out = x[i].ravel() @ params[0] + params[1]
        for layer in range(1, len(params) // 2):
            kept = masks[layer - 1][i] if masks else 1
            out = (np.maximum(out, 0) * kept) @ params[2 * layer] + params[2 * layer + 1]
        assert_allclose(scores, out)


@pytest.mark.parametrize("loss", [nn.softmax_loss, nn.svm_loss])
@given(networks)
def test_every_gradient_equals_finite_differences(loss, network):
    x, y, params, masks = network

    def value(_):
        return loss(nn.network_forward(x, params, masks)[0], y)[0]

    scores, cache = nn.network_forward(x, params, masks)
    dscores = loss(scores, y)[1]
    nn.network_backward(dscores, cache)  # a first pass must spoil neither for the second
    for param, gradient in zip(params, nn.network_backward(dscores, cache), strict=True):
        assert_allclose(gradient, nn.eval_numerical_gradient(value, param, h=1e-6), atol=1e-7, strict=True)


def test_float32_tensors_get_the_gradients_that_autograd_finds():
    torch = pytest.importorskip("torch")
    x, y, params, masks = network(0, (5, 4), dropout=True, dtype=np.float32)
    (x, y), params, masks = ([*map(torch.tensor, arrays)] for arrays in ((x, y), params, masks))

    def theirs(W1, b1, W2, b2, W3, b3):
        first = (x.flatten(1) @ W1 + b1).relu() * masks[0]
        return torch.nn.functional.cross_entropy(((first @ W2 + b2).relu() * masks[1]) @ W3 + b3, y)

    scores, cache = nn.network_forward(x, params, masks)
    loss, dscores = nn.softmax_loss(scores, y)
    expected = torch.autograd.functional.vjp(theirs, tuple(params))
    torch.testing.assert_close((loss, nn.network_backward(dscores, cache)), expected)
