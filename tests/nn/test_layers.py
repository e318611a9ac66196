import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from pixelfit import nn

randoms = st.integers(0, 2**32 - 1).map(np.random.default_rng)
sizes = st.integers(1, 4)
shapes = st.lists(sizes, min_size=2, max_size=4).map(tuple)
PAIRS = [(nn.affine_forward, nn.affine_backward), (nn.affine_relu_forward, nn.affine_relu_backward)]


def layer(random, shape=(3, 2, 4), units=5):
    """x, w, b and dout."""
    width = np.prod(shape[1:])
    return [random.normal(size=size) for size in (shape, (width, units), units, (shape[0], units))]


def test_affine_gives_the_courses_values():
    x = np.linspace(-0.1, 0.5, 240).reshape(2, 4, 5, 6)
    out, _ = nn.affine_forward(x, np.linspace(-0.2, 0.3, 360).reshape(120, 3), np.linspace(-0.3, 0.1, 3))
    expected = [[1.49834967, 1.70660132, 1.91485297], [3.25553199, 3.5141327, 3.77273342]]
    assert_allclose(out, expected, rtol=0, atol=5e-9)


@given(randoms, shapes, sizes)
def test_forward_passes_equal_a_loop(random, shape, units):
    x, w, b, _ = layer(random, shape, units)
    expected = np.array([[sum(row.ravel() * w[:, j]) + b[j] for j in range(units)] for row in x])
    assert_allclose(nn.affine_forward(x, w, b)[0], expected)
    assert_allclose(nn.affine_relu_forward(x, w, b)[0], np.where(expected > 0, expected, 0))


@pytest.mark.parametrize(("forward", "backward"), PAIRS)
@given(randoms, shapes, sizes)
def test_affine_gradients_equal_finite_differences(forward, backward, random, shape, units):
    *inputs, dout = layer(random, shape, units)
    for value, gradient in zip(inputs, backward(dout, forward(*inputs)[1]), strict=True):
        numerical = nn.eval_numerical_gradient_array(lambda _: forward(*inputs)[0], value, dout)
        assert_allclose(gradient, numerical, atol=1e-8, strict=True)


@given(randoms, shapes)
def test_the_relu_gradient_equals_finite_differences(random, shape):
    x, dout = random.normal(size=(2, *shape))
    numerical = nn.eval_numerical_gradient_array(lambda x: nn.relu_forward(x)[0], x, dout)
    assert_allclose(nn.relu_backward(dout, nn.relu_forward(x)[1]), numerical, atol=1e-9, strict=True)


def test_relu_passes_no_gradient_at_zero():
    out, cache = nn.relu_forward(np.array([-1.0, 0.0, 2.0]))
    assert out.tolist() == [0, 0, 2]
    assert nn.relu_backward(np.full(3, 5.0), cache).tolist() == [0, 0, 5]


def test_the_bias_trick_equals_a_bias():
    x, w, b, _ = layer(np.random.default_rng(0))
    assert_allclose(nn.append_ones(x) @ np.vstack([w, b]), nn.affine_forward(x, w, b)[0])


@pytest.mark.parametrize(("forward", "backward"), PAIRS)
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_the_dtype_is_kept_and_the_inputs_are_left_alone(forward, backward, dtype):
    arrays = [array.astype(dtype) for array in layer(np.random.default_rng(0))]
    x, w, b, dout = copies = [array.copy() for array in arrays]
    out, cache = forward(x, w, b)
    assert {array.dtype for array in (out, *backward(dout, cache), nn.append_ones(x))} == {np.dtype(dtype)}
    for before, after in zip(arrays, copies, strict=True):
        assert_array_equal(before, after)


def test_tensors_get_the_gradients_that_autograd_finds():
    torch = pytest.importorskip("torch")
    x, w, b, dout = map(torch.tensor, layer(np.random.default_rng(0)))
    out, cache = nn.affine_relu_forward(x, w, b)
    theirs = torch.autograd.functional.vjp(lambda x, w, b: (x.flatten(1) @ w + b).relu(), (x, w, b), dout)
    torch.testing.assert_close((out, nn.affine_relu_backward(dout, cache)), theirs)
    assert_array_equal(nn.append_ones(x), nn.append_ones(x.numpy()))
