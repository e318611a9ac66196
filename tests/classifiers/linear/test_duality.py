import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from pixelfit import SVMClassifier, nn
from pixelfit.classifiers.linear.duality import balancing_factors, lower_bound
from pixelfit.classifiers.linear.passes import answer, cut_tiles
from pixelfit.classifiers.linear.problem import Problem
from pixelfit.classifiers.linear.settings import LinearSettings
from pixelfit.classifiers.task import Task
from pixelfit.targets import OneClass

ALPHA, MARGIN = 5.0, 2.0


def bound_of(X, y, multipliers):
    rows, Y = np.arange(len(X)), np.eye(3)[y]
    tiles = cut_tiles(Task(X, OneClass(y, 3)), rows, X.mean(axis=0), X.var(axis=0), np.float64)
    weights = np.full(len(X), 1 / len(X))
    settings = LinearSettings("svm", margin=MARGIN)
    problem = Problem(tiles, None, settings, weights, Y.mean(axis=0), np.arange(3), weights[0], 1.0)
    solver = lower_bound(problem, ALPHA, multipliers, Y.T @ multipliers / len(X))
    with pytest.raises(StopIteration) as end:
        solver.send(answer(tiles, [next(solver)])[0])
    return end.value.value


@pytest.mark.parametrize("seed", range(3))
def test_the_bound_is_the_minimum_of_the_linear_objective_and_below_the_optimum(blobs, seed):
    X, y = blobs((20, 10, 6), width=4, apart=1.0, seed=seed)
    X, Y = X.astype(np.float64) + 3, np.eye(3)[y]
    multipliers = np.random.default_rng(seed).random(Y.shape) * (1 - Y)
    balanced = multipliers * balancing_factors(Y.T @ multipliers)[y, None]

    def linear_objective(z):
        W, b = z[:12].reshape(4, 3), z[12:]
        scores = X @ W + b
        shortfalls = scores - scores[np.arange(len(y)), y, None] + MARGIN
        return np.sum(balanced * shortfalls) / len(X) + ALPHA / 2 * np.sum(W**2)

    bound = bound_of(X, y, multipliers)
    assert bound == pytest.approx(minimize(linear_objective, np.zeros(15)).fun, rel=1e-7)
    best = SVMClassifier(ALPHA, MARGIN, tol=1e-6).fit(X, y)
    loss, _ = nn.svm_loss(X @ best.coef_.T + best.intercept_, y, MARGIN)
    assert 0 < bound <= loss + ALPHA / 2 * np.sum(best.coef_**2)


@pytest.mark.parametrize("density", [1, 0.3, 0])
def test_after_balancing_as_much_flows_into_each_class_as_out_of_it(density):
    random = np.random.default_rng(0)
    flows = random.random((6, 6)) * (random.random((6, 6)) < density) * (1 - np.eye(6))
    factors = balancing_factors(flows)
    balanced = factors[:, None] * flows
    assert_allclose(balanced.sum(axis=0), balanced.sum(axis=1), atol=1e-8)
    assert factors.min() >= 0
    assert factors.max() == 1


def test_flows_that_are_balanced_already_lose_nothing():
    flows = np.random.default_rng(0).random((5, 5))
    assert_allclose(balancing_factors(flows + flows.T), 1)
