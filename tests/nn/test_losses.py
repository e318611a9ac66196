from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit, log_expit, log_softmax

from pixelfit import nn

randoms = st.integers(0, 2**32 - 1).map(np.random.default_rng)
# Up to two axes of a grid, then rows and classes.
shapes = st.lists(st.integers(1, 3), min_size=2, max_size=4).map(lambda sizes: (*sizes[:-1], sizes[-1] + 1))
LOSSES = {
    "cross-entropy": nn.cross_entropy,
    "hinge": nn.hinge,
    "wide margin": partial(nn.hinge, margin=2.5),
    "sigmoid": nn.sigmoid_cross_entropy,
    "a hinge a label": partial(nn.label_hinge, margin=0.5),
}
every_loss = pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)


def problem(random, shape):
    scores = 2 * random.normal(size=shape)
    return scores, np.eye(shape[-1])[random.integers(shape[-1], size=shape[-2])]


@every_loss
@given(randoms, shapes)
def test_each_rows_gradient_equals_finite_differences(loss, random, shape):
    scores, targets = problem(random, shape)
    weights = random.normal(size=shape[:-1])
    numerical = nn.eval_numerical_gradient_array(lambda scores: loss(scores, targets)[0], scores, weights)
    assert_allclose(weights[..., None] * loss(scores, targets)[1], numerical, atol=1e-8, strict=True)


@every_loss
@given(randoms, shapes)
def test_a_grid_equals_its_members_one_at_a_time(loss, random, shape):
    scores, targets = problem(random, shape)
    together = loss(scores, targets)
    for index in np.ndindex(shape[:-2]):
        for whole, alone in zip(together, loss(scores[index], targets), strict=True):
            assert_allclose(whole[index], alone, atol=1e-14, strict=True)


@given(randoms, shapes)
def test_cross_entropy_is_minus_p_log_q_for_soft_targets_too(random, shape):
    scores, p = 2 * random.normal(size=shape), random.dirichlet(np.ones(shape[-1]), shape[-2])
    log_q = log_softmax(scores, axis=-1)
    losses, gradient = nn.cross_entropy(scores, p)
    assert_allclose(losses, -(p * log_q).sum(axis=-1))
    assert_allclose(gradient, np.exp(log_q) - p, atol=1e-14)
    assert_allclose(nn.log_softmax(scores), log_q, atol=1e-14)


@given(randoms, shapes)
def test_the_losses_of_several_labels_follow_their_formulas_and_skip_unknown_labels(random, shape):
    scores, targets = 2 * random.normal(size=shape), random.choice([0, 1, np.nan], shape[-2:])
    losses, gradient = nn.sigmoid_cross_entropy(scores, targets)
    assert_allclose(losses, np.nansum(np.log(1 + np.exp(scores)) - targets * scores, axis=-1), atol=1e-12)
    assert_allclose(gradient, np.nan_to_num(expit(scores) - targets), atol=1e-14)
    assert_allclose(nn.log_sigmoid(1000 * scores), log_expit(1000 * scores), atol=1e-300)

    losses, gradient = nn.label_hinge(scores, targets)
    assert_allclose(losses, np.nansum(np.maximum(1 - (2 * targets - 1) * scores, 0), axis=-1))
    assert not gradient[..., np.isnan(targets)].any()


def test_one_hot_takes_its_classes_and_dtype_from_the_scores():
    targets = nn.one_hot(np.array([2, 0]), like=np.zeros((5, 2, 4), np.float32))
    assert_allclose(targets, np.eye(4, dtype=np.float32)[[2, 0]], strict=True)


@every_loss
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_arrays_and_tensors_agree_in_the_dtype_given(loss, dtype):
    torch = pytest.importorskip("torch")
    arrays = [array.astype(dtype) for array in problem(np.random.default_rng(0), (2, 6, 4))]
    for array, tensor in zip(loss(*arrays), loss(*map(torch.tensor, arrays)), strict=True):
        assert array.dtype == dtype
        torch.testing.assert_close(tensor, torch.tensor(array))
