"""The forms of the losses that the solvers use, against the plain ones."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import huber

from pixelfit import nn
from pixelfit.classifiers.linear.softmax import precise_cross_entropy
from pixelfit.classifiers.linear.svm import rounded_hinge

random = np.random.default_rng(0)
SCORES, TARGETS = 3 * random.normal(size=(50, 4)), np.eye(4)[random.integers(4, size=50)]


def test_the_precise_cross_entropy_equals_the_plain_one():
    for ours, plain in zip(
        precise_cross_entropy(SCORES, TARGETS), nn.cross_entropy(SCORES, TARGETS), strict=True
    ):
        assert_allclose(ours, plain, atol=1e-14)


def test_a_confident_row_keeps_its_tiny_loss_and_gradient():
    losses, gradient = precise_cross_entropy(np.float32([[40, 0]]), np.float32([[1, 0]]))
    assert_allclose(losses, [np.exp(-40)], rtol=1e-5)
    assert_allclose(gradient, [[-np.exp(-40), np.exp(-40)]], rtol=1e-5)


@pytest.mark.parametrize("width", [0.01, 0.7, 3])
def test_the_rounded_hinge_is_hubers_function_and_its_slopes_are_its_gradient(width):
    losses, slopes = rounded_hinge(SCORES, width)
    assert_allclose(losses, huber(width, np.maximum(SCORES, 0)).sum(axis=1) / width, atol=1e-12)
    numerical = nn.eval_numerical_gradient(lambda x: rounded_hinge(x, width)[0].sum(), SCORES)
    assert_allclose(slopes, numerical, atol=1e-7)
