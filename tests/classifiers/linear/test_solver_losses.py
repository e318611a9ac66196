"""The forms of the losses that the solvers use, against the plain ones."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import huber

from pixelfit import nn
from pixelfit.classifiers.linear.losses import LOSSES
from pixelfit.classifiers.linear.svm import rounded_hinge
from pixelfit.targets import LabelSets, OneClass

random = np.random.default_rng(0)
SCORES = 3 * random.normal(size=(50, 4))
CLASSES = OneClass(random.integers(4, size=50), 4)
LABELS = LabelSets(random.choice(np.float32([0, 1, np.nan]), (50, 4)), 4)


def solvers_cross_entropy(scores, targets):
    losses = LOSSES[type(targets)]
    return losses.cross_entropy(scores, losses.targets(targets.y, targets.n_classes, scores.dtype))


@pytest.mark.parametrize(
    ("targets", "plain"), [(CLASSES, nn.cross_entropy), (LABELS, nn.sigmoid_cross_entropy)]
)
def test_the_solvers_cross_entropy_equals_the_plain_one(targets, plain):
    expected = plain(SCORES, targets.matrix().astype(float))
    for ours, theirs in zip(solvers_cross_entropy(SCORES, targets), expected, strict=True):
        assert_allclose(ours, theirs, atol=1e-14)


@pytest.mark.parametrize(
    ("scores", "targets", "terms"),
    [([40, 0], OneClass(np.array([0]), 2), 1), ([40, -40], LabelSets(np.float32([[1, 0]]), 2), 2)],
)
def test_a_confident_row_keeps_its_tiny_loss_and_gradient(scores, targets, terms):
    losses, gradient = solvers_cross_entropy(np.float32([scores]), targets)
    assert_allclose(losses, [terms * np.exp(-40)], rtol=1e-5)
    assert_allclose(gradient, [[-np.exp(-40), np.exp(-40)]], rtol=1e-5)


@pytest.mark.parametrize("width", [0.01, 0.7, 3])
def test_the_rounded_hinge_is_hubers_function_and_its_slopes_are_its_gradient(width):
    losses, slopes = rounded_hinge(SCORES, width)
    assert_allclose(losses, huber(width, np.maximum(SCORES, 0)).sum(axis=1) / width, atol=1e-12)
    numerical = nn.eval_numerical_gradient(lambda x: rounded_hinge(x, width)[0].sum(), SCORES)
    assert_allclose(slopes, numerical, atol=1e-7)
