import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from pixelfit import nn

randoms = st.integers(0, 2**32 - 1).map(np.random.default_rng)
sizes = st.tuples(*[st.integers(1, 4)] * 4)


def layer(random, images, patches, width, queries):
    """Tokens, queries and dout."""
    shapes = (images, patches, width), (width, queries), (images, queries, width)
    return [random.normal(size=shape) for shape in shapes]


@given(randoms, sizes)
def test_each_output_is_a_weighted_mean_of_one_images_tokens(random, sizes):
    tokens, queries, _ = layer(random, *sizes)
    expected = [[np.average(T, axis=0, weights=np.exp(T @ q)) for q in queries.T] for T in tokens]
    assert_allclose(nn.attention_forward(tokens, queries)[0], expected)


@given(randoms, sizes)
def test_the_gradients_equal_finite_differences(random, sizes):
    *inputs, dout = layer(random, *sizes)
    gradients = nn.attention_backward(dout, nn.attention_forward(*inputs)[1])
    for value, gradient in zip(inputs, gradients, strict=True):
        numerical = nn.eval_numerical_gradient_array(lambda _: nn.attention_forward(*inputs)[0], value, dout)
        assert_allclose(gradient, numerical, atol=1e-7)


def test_a_huge_query_picks_its_best_token_and_does_not_overflow():
    tokens, queries, _ = layer(np.random.default_rng(0), 1, 9, 5, 3)
    out, _ = nn.attention_forward(tokens, 1e6 * queries)
    assert_allclose(out[0], tokens[0, (tokens[0] @ queries).argmax(axis=0)])


def test_on_tensors_both_passes_equal_torchs_own_attention():
    torch = pytest.importorskip("torch")
    tokens, queries, dout = map(torch.tensor, layer(np.random.default_rng(0), 3, 7, 5, 2))
    out, cache = nn.attention_forward(tokens, queries)
    found = nn.attention_backward(dout, cache)

    T, Q = tokens.clone().requires_grad_(), queries.clone().requires_grad_()
    expected = torch.nn.functional.scaled_dot_product_attention(Q.T.expand(3, -1, -1), T, T, scale=1)
    torch.testing.assert_close(out, expected)
    torch.testing.assert_close(found, torch.autograd.grad(expected, (T, Q), dout))
