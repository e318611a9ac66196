from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from pixelfit import InputError, nn

PAIRS = {
    "softmax": (nn.softmax_loss_naive, nn.softmax_loss_vectorized),
    "svm": (nn.svm_loss_naive, nn.svm_loss_vectorized),
    "wide margin": (partial(nn.svm_loss_naive, margin=3.0), partial(nn.svm_loss_vectorized, margin=3.0)),
}
every_pair = pytest.mark.parametrize("pair", PAIRS.values(), ids=PAIRS)
both_losses = pytest.mark.parametrize("loss", [nn.softmax_loss, nn.svm_loss])


def problem(seed=0, rows=7, width=4, classes=3):
    """W, X and y."""
    random = np.random.default_rng(seed)
    W, X = random.normal(size=(width, classes)), random.normal(size=(rows, width))
    return W, X, random.integers(classes, size=rows)


problems = st.builds(problem, st.integers(0, 2**32 - 1), *[st.integers(1, 5)] * 3)
regs = st.sampled_from([0, 0.1, 5.0])


def test_the_courses_losses():
    random = np.random.RandomState(231)
    scores, y = 0.001 * random.randn(50, 10), random.randint(10, size=50)
    assert nn.svm_loss(scores, y)[0] == pytest.approx(8.999602749096233, rel=1e-14)
    assert nn.softmax_loss(scores, y)[0] == pytest.approx(2.3025458445007376, rel=1e-14)


@every_pair
@given(problems, regs)
def test_naive_and_vectorised_agree(pair, problem, reg):
    for naive, vectorised in zip(*(objective(*problem, reg) for objective in pair), strict=True):
        assert_allclose(vectorised, naive, atol=1e-12, strict=True)


@every_pair
@given(problems, regs)
def test_dw_equals_finite_differences(pair, problem, reg):
    W, X, y = problem
    for objective in (partial(version, X=X, y=y, reg=reg) for version in pair):
        numerical = nn.eval_numerical_gradient(lambda W, objective=objective: objective(W)[0], W)
        assert_allclose(objective(W)[1], numerical, atol=1e-8)


@both_losses
@given(problems)
def test_dscores_equals_finite_differences(loss, problem):
    W, X, y = problem
    scores = X @ W
    numerical = nn.eval_numerical_gradient(lambda scores: loss(scores, y)[0], scores)
    assert_allclose(loss(scores, y)[1], numerical, atol=1e-8)


@given(problems, regs)
def test_the_sigmoid_objective_equals_its_naive_loop_and_finite_differences(problem, reg):
    W, X, _ = problem
    Y = np.random.default_rng(0).choice([0, 1, np.nan], (len(X), W.shape[1]))
    loss, dW = nn.sigmoid_loss_vectorized(W, X, Y, reg)
    for vectorised, naive in zip((loss, dW), nn.sigmoid_loss_naive(W, X, Y, reg), strict=True):
        assert_allclose(vectorised, naive, atol=1e-12)
    numerical = nn.eval_numerical_gradient(lambda W: nn.sigmoid_loss_naive(W, X, Y, reg)[0], W)
    assert_allclose(dW, numerical, atol=1e-8)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("objective", [nn.sigmoid_loss_naive, nn.sigmoid_loss_vectorized])
def test_the_sigmoid_objective_takes_scores_of_a_thousand(objective):
    loss, dW = objective(np.float32([[1000, -1000, 1000]]), np.float32([[1]]), np.array([[0, 1, 1]]), 0)
    assert (loss, dW.tolist(), dW.dtype) == (2000, [[1, -1, 0]], np.float32)


@pytest.mark.parametrize(("Y", "message"), [([[1, -1]], "holds -1"), ([0, 1], "shape")])
def test_several_labels_are_refused_unless_each_score_has_a_zero_or_a_one(Y, message):
    with pytest.raises(InputError, match=message):
        nn.sigmoid_loss(np.zeros((1, 2)), Y)


@every_pair
def test_the_penalty_is_half_reg_times_every_squared_weight(pair):
    W, X, y = problem()
    for objective in pair:
        assert objective(W, X, y, 3)[0] - objective(W, X, y, 0)[0] == pytest.approx(1.5 * np.sum(W**2))


@every_pair
def test_a_stack_of_weights_equals_each_alone(pair):
    (W, X, y), (naive, vectorised) = problem(), pair
    stack = np.stack([W, -2 * W])
    for W, loss, dW in zip(stack, *vectorised(stack, X, y, 0.5), strict=True):
        assert_allclose(loss, naive(W, X, y, 0.5)[0])
        assert_allclose(dW, naive(W, X, y, 0.5)[1])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("name", "expected"), [("softmax", 1000), ("svm", 1000.5)])
def test_scores_of_a_thousand_give_the_right_loss_and_gradient(name, expected, dtype):
    scores = np.array([[1000, -1000], [1000, -1000]], dtype)
    for objective in PAIRS[name]:
        loss, dW = objective(scores, np.eye(2, dtype=dtype), np.array([0, 1]), 0)
        assert (loss, dW.tolist()) == (expected, [[0, 0], [0.5, -0.5]])


@every_pair
@pytest.mark.parametrize("reg", [0.1, np.float64(0.1)], ids=["float", "from a NumPy grid"])
def test_float32_stays_float32(pair, reg):
    W, X, y = problem()
    for objective in pair:
        loss, dW = objective(W.astype(np.float32), X.astype(np.float32), y, reg)
        assert loss.dtype == dW.dtype == np.float32


@every_pair
def test_image_bytes_need_no_conversion(pair):
    W, _, y = problem()
    X = np.random.default_rng(0).integers(256, size=(len(y), len(W)), dtype=np.uint8)
    for objective in pair:
        assert_allclose(objective(W / 100, X, y, 0)[1], objective(W / 100, X.astype(float), y, 0)[1])


@both_losses
@pytest.mark.parametrize(
    ("y", "message"),
    [([0, 3], "holds 3"), ([-1, 0], "holds -1"), ([0.5, 1], "holds 0.5"), ([[0], [1]], "each of 2 rows")],
)
def test_labels_that_match_no_score_are_refused(loss, y, message):
    with pytest.raises(InputError, match=message):
        loss(np.zeros((2, 3)), y)


@pytest.mark.parametrize("name", ["softmax", "svm"])
def test_tensors_get_torchs_own_loss_and_gradient(name):
    torch = pytest.importorskip("torch")
    W, X, y = map(torch.tensor, problem())

    def theirs(W):
        if name == "softmax":
            return torch.nn.functional.cross_entropy(X @ W, y) + 0.25 * W.square().sum()
        return W.shape[1] * torch.nn.functional.multi_margin_loss(X @ W, y) + 0.25 * W.square().sum()

    for objective in PAIRS[name]:
        torch.testing.assert_close(objective(W, X, y, 0.5), torch.autograd.functional.vjp(theirs, W))
