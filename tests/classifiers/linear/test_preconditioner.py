import numpy as np
import pytest
from numpy.testing import assert_allclose

from pixelfit.classifiers.linear.preconditioner import build_preconditioner

ALPHA = 1e-3


def correlated(rows, width, strong):
    random = np.random.default_rng(0)
    return 5 * random.normal(size=(rows, strong)) @ random.normal(size=(strong, width)) + random.normal(
        size=(rows, width)
    )


def build(X, flops=0.0, alpha=ALPHA):
    return build_preconditioner(X, np.arange(len(X)), X.mean(axis=0), X.var(axis=0), alpha, flops)


def hessian(X, curvature):
    return curvature * np.cov(X.T, bias=True) + ALPHA * np.eye(X.shape[1])


@pytest.mark.parametrize(
    ("units", "least"), [(1, 0.98), (np.geomspace(1e-3, 1e4, 20), 0.1)], ids=["alike", "far apart"]
)
def test_on_narrow_rows_it_nearly_inverts_each_classs_hessian_and_never_overshoots(units, least):
    X, curvatures = correlated(300, 20, 3) * units + 7, np.array([0.25, 0.01])
    X[:, 4] = 3  # a constant column
    steps = build(X)[0].solve(np.repeat(np.eye(20)[:, None], 2, axis=1), curvatures, ALPHA)
    for inverse, curvature in zip(steps.transpose(1, 0, 2), curvatures, strict=True):
        remaining = np.linalg.eigvals(inverse @ hessian(X, curvature)).real
        assert least < remaining.min() <= remaining.max() < 1 + 1e-6


@pytest.mark.parametrize("loud", [1, 1e4], ids=["alike", "one loud column"])
def test_on_wide_rows_a_few_axes_make_the_problem_well_conditioned(loud):
    X = correlated(2000, 200, 5)
    X[:, 0] *= loud
    preconditioner, _ = build(X, flops=1e8)
    assert len(preconditioner.penalties) < 20
    inverse = preconditioner.solve(np.eye(200)[:, None], np.array([0.25]), ALPHA)[:, 0]
    assert_allclose(inverse, inverse.T, atol=1e-10)
    remaining = np.linalg.eigvals(inverse @ hessian(X, 0.25)).real
    assert remaining.min() > 0
    assert remaining.max() / remaining.min() < np.linalg.cond(hessian(X, 0.25)) / 100


def test_a_faint_direction_asks_for_float64_unless_the_penalty_swamps_it():
    X = correlated(300, 20, 3)
    assert not build(X, alpha=1e-9)[1]
    X[:, 1] = X[:, 0] + 1e-3 * np.random.default_rng(1).normal(size=300)
    assert build(X, alpha=1e-9)[1]
    assert not build(X, alpha=1.0)[1]
