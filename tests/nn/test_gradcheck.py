import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from pixelfit import InputError, nn

random = np.random.default_rng(0)
W, X, y = random.normal(size=(5, 3)), random.normal(size=(20, 5)), random.integers(3, size=20)
REG, N = 0.1, len(X)
S, P, Y = X @ W, softmax(X @ W, axis=1), np.eye(3)[y]
RIGHT = X.T @ (P - Y) / N + REG * W
SLIPS = {
    "scores for probabilities": X.T @ (S - Y) / N + REG * W,
    "no 1/N": X.T @ (P - Y) + REG * W,
    "no penalty": X.T @ (P - Y) / N,
    "the penalty twice": X.T @ (P - Y) / N + 2 * REG * W,
    "the wrong sign": X.T @ (Y - P) / N + REG * W,
    "NaN": np.where(W > 0, np.nan, RIGHT),
}


def objective(W):
    return nn.softmax_loss_vectorized(W, X, y, REG)[0]


def errors(gradient):
    """What the sparse and the full check make of `gradient`."""
    sparse = nn.grad_check_sparse(objective, W, gradient, verbose=False)
    return sparse, nn.rel_error(nn.eval_numerical_gradient(objective, W), gradient)


def test_the_right_gradient_passes():
    assert all(error < 1e-7 for error in errors(RIGHT))


@pytest.mark.parametrize("slip", SLIPS)
def test_the_usual_slips_are_caught(slip):
    assert not any(error < 0.1 for error in errors(SLIPS[slip]))


def test_numerical_gradients_equal_known_derivatives():
    assert_allclose(nn.eval_numerical_gradient(lambda w: np.sin(w).sum(), W), np.cos(W), atol=1e-9)
    assert_allclose(nn.eval_numerical_gradient_array(np.exp, W, RIGHT), np.exp(W) * RIGHT, atol=1e-9)


def test_a_function_may_return_a_view_of_its_argument():
    assert_allclose(nn.eval_numerical_gradient_array(np.transpose, W, RIGHT.T), RIGHT, atol=1e-9)


def test_x_is_put_back_even_when_the_function_fails():
    x = W.copy()
    nn.eval_numerical_gradient(objective, x)
    with pytest.raises(ZeroDivisionError):
        nn.eval_numerical_gradient(lambda x: 1 / 0, x)
    assert_array_equal(x, W)


def test_the_sparse_check_prints_a_line_for_each_place_and_tries_none_twice(capsys):
    nn.grad_check_sparse(objective, W, RIGHT, num_checks=100)
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) == len(set(lines)) == W.size


@pytest.mark.parametrize("x", [np.array([1, 2]), np.float32([1000, 2])])
def test_a_dtype_too_coarse_for_the_step_is_refused(x):
    with pytest.raises(InputError, match="float64"):
        nn.eval_numerical_gradient(np.sum, x)


def test_a_gradient_of_another_shape_is_refused():
    with pytest.raises(InputError, match=r"\(3, 5\).*\(5, 3\)"):
        nn.grad_check_sparse(objective, W, RIGHT.T)


def test_relative_error_is_the_worst_values_and_is_zero_for_zeros():
    assert nn.rel_error([1, 3, 0], [1, 1, 0]) == 0.5
    assert nn.rel_error(np.uint8([100]), np.uint8([200])) == pytest.approx(1 / 3)


def test_tensors_are_checked_too():
    torch = pytest.importorskip("torch")
    x = torch.tensor(W)
    assert nn.rel_error(nn.eval_numerical_gradient(lambda x: x.exp().sum(), x), x.exp()) < 1e-8
    assert nn.grad_check_sparse(lambda x: x.exp().sum(), x, x.exp(), verbose=False) < 1e-8
