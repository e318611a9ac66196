import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from pixelfit import SVMClassifier, nn
from pixelfit.classifiers.linear.duality import lower_bound
from pixelfit.classifiers.linear.losses import ClassLosses, LabelLosses
from pixelfit.classifiers.linear.passes import answer, cut_tiles
from pixelfit.classifiers.linear.problem import Problem
from pixelfit.classifiers.linear.settings import LinearSettings
from pixelfit.classifiers.strays import find_strays
from pixelfit.classifiers.task import Task
from pixelfit.targets import LabelSets, OneClass

ALPHA, MARGIN = 5.0, 2.0


def bound_of(X, targets, multipliers, flows):
    rows, weights = np.arange(len(X)), np.full(len(X), 1 / len(X))
    task = Task(X, targets)
    tiles = cut_tiles(task, rows, find_strays(task, rows), X.mean(axis=0), X.var(axis=0), np.float64)
    settings = LinearSettings("svm", margin=MARGIN)
    problem = Problem(tiles, settings, weights, targets.blind_guess(weights), weights[0], 1.0)
    solver = lower_bound(problem, ALPHA, multipliers, flows)
    with pytest.raises(StopIteration) as end:
        solver.send(answer(tiles, [next(solver)])[0])
    return end.value.value


@pytest.mark.parametrize("seed", range(3))
def test_the_bound_is_the_minimum_of_the_linear_objective_and_below_the_optimum(blobs, seed):
    X, y = blobs((20, 10, 6), width=4, apart=1.0, seed=seed)
    X, Y = X.astype(np.float64) + 3, np.eye(3)[y]
    multipliers = np.random.default_rng(seed).random(Y.shape) * (1 - Y)
    balanced = multipliers * ClassLosses().balancing_factors(Y.T @ multipliers)[y]

    def linear_objective(z):
        W, b = z[:12].reshape(4, 3), z[12:]
        scores = X @ W + b
        shortfalls = scores - scores[np.arange(len(y)), y, None] + MARGIN
        return np.sum(balanced * shortfalls) / len(X) + ALPHA / 2 * np.sum(W**2)

    bound = bound_of(X, OneClass(y, 3), multipliers, Y.T @ multipliers / len(X))
    assert bound == pytest.approx(minimize(linear_objective, np.zeros(15)).fun, rel=1e-7)
    best = SVMClassifier(ALPHA, MARGIN, tol=1e-6).fit(X, y)
    loss, _ = nn.svm_loss(X @ best.coef_.T + best.intercept_, y, MARGIN)
    assert 0 < bound <= loss + ALPHA / 2 * np.sum(best.coef_**2)


def test_with_several_labels_the_bound_is_the_sum_of_the_binary_svms_duals():
    random = np.random.default_rng(0)
    X, signs = random.normal(size=(40, 4)) + 3, random.choice([-1, 0, 1], (40, 3), p=[0.6, 0.1, 0.3])
    multipliers = random.random(signs.shape) * abs(signs)
    expected = 0
    for sign, a in zip(signs.T, multipliers.T / len(X), strict=True):
        up, down = a[sign > 0].sum(), a[sign < 0].sum()
        a = a * min(up, down) / np.where(sign > 0, up, down)
        expected += MARGIN * a.sum() - np.sum((X.T @ (a * sign)) ** 2) / (2 * ALPHA)
    targets = LabelSets(np.float32([np.nan, 1, 0])[signs], 3)
    flows = LabelLosses().flows(multipliers / len(X), signs)
    assert bound_of(X, targets, multipliers, flows) == pytest.approx(expected)


@pytest.mark.parametrize("density", [1, 0.3, 0])
def test_after_balancing_as_much_flows_into_each_class_as_out_of_it(density):
    random = np.random.default_rng(0)
    flows = random.random((6, 6)) * (random.random((6, 6)) < density) * (1 - np.eye(6))
    factors = ClassLosses().balancing_factors(flows)
    balanced = factors * flows
    assert_allclose(balanced.sum(axis=0), balanced.sum(axis=1), atol=1e-8)
    assert factors.min() >= 0
    assert factors.max() == 1


def test_flows_that_are_balanced_already_lose_nothing():
    flows = np.random.default_rng(0).random((5, 5))
    assert_allclose(ClassLosses().balancing_factors(flows + flows.T), 1)
