import numpy as np
import pytest
import scipy.optimize
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax

from pixelfit.optim.lbfgs import History, Point, lbfgs, line_search, minimize

random = np.random.default_rng(0)
A, B = random.normal(size=(40, 12)) * np.geomspace(1, 30, 12), random.normal(size=40)
HESSIAN = A.T @ A


def quadratic(x):
    return np.sum((A @ x - B) ** 2) / 2, A.T @ (A @ x - B)


def soft_maximum(x):
    return logsumexp(A @ x - B) + x @ x / 200, A.T @ softmax(A @ x - B) + x / 100


def nearly_absolute(x):
    lengths = np.hypot(A @ x - B, 0.1)
    return lengths.sum(), A.T @ ((A @ x - B) / lengths)


every_function = pytest.mark.parametrize("f", [quadratic, soft_maximum, nearly_absolute])


def run(search, evaluate):
    try:
        x = next(search)
        while True:
            x = search.send(evaluate(x))
    except StopIteration as end:
        return end.value


@every_function
def test_it_finds_scipys_minimum_in_about_as_many_steps(f):
    options = {"ftol": 1e-15, "gtol": 1e-9}
    theirs = scipy.optimize.minimize(f, np.ones(12), jac=True, method="L-BFGS-B", options=options)
    ours = minimize(f, np.ones(12), tolerance=1e-14)
    assert ours.point.value == pytest.approx(theirs.fun, rel=1e-10)
    assert_allclose(ours.point.x, theirs.x, atol=1e-4)
    assert len(ours.values) < 1.5 * theirs.nit
    assert np.diff(ours.values).max() < 1e-12


def test_it_stops_at_max_steps_or_at_once_on_the_minimum():
    assert len(minimize(quadratic, np.ones(12), max_steps=3).values) == 3
    assert minimize(lambda x: (x @ x, 2 * x), np.zeros(3)).values == []


def test_it_ends_by_itself_when_rounding_leaves_no_way_down():
    found = minimize(quadratic, np.ones(12, np.float32), tolerance=-1, max_steps=10_000)
    assert len(found.values) < 10_000
    assert_allclose(found.point.x, np.linalg.lstsq(A, B)[0], atol=1e-6)


@pytest.mark.parametrize("steps", [1, 4, 11], ids=["one step", "a full history", "overwritten"])
def test_the_direction_is_that_of_the_textbooks_bfgs_updates(steps):
    random = np.random.default_rng(1)
    S, gradient, diagonal = random.normal(size=(steps, 12)), random.normal(size=12), random.uniform(1, 2, 12)
    history = History(gradient, length=4)
    for s in S:
        history.record(s, HESSIAN @ s)
        history.record(s, -s)  # of negative curvature, and so ignored

    y = HESSIAN @ S[-1]
    inverse = np.diag(diagonal) * (S[-1] @ y) / (y @ (diagonal * y))
    for s in S[-4:]:  # Nocedal and Wright, equation 6.17
        y = HESSIAN @ s
        V = np.eye(12) - np.outer(y, s) / (s @ y)
        inverse = V.T @ inverse @ V + np.outer(s, s) / (s @ y)
    point = Point(np.zeros(12), 0.0, gradient, lambda gradients: diagonal * gradients)
    assert_allclose(history.direction(point), -inverse @ gradient)


def test_separate_parts_get_the_directions_that_they_would_alone():
    random = np.random.default_rng(2)
    gradient = random.normal(size=(3, 12))
    together, alone = History(gradient, 4, parts=3), [History(row, 4) for row in gradient]
    for step in range(6):
        s = random.normal(size=(3, 12)) * [[1], [1], [step != 4]]  # the last part once stands still
        y = s @ HESSIAN * [[1], [100], [0.01]]
        together.record(s, y)
        for part, history in enumerate(alone):
            if part < 2 or step >= 2:  # the step that it ignores still takes a place among the four
                history.record(s[part], y[part])
    expected = [history.direction(Point(g, 0.0, g)) for history, g in zip(alone, gradient, strict=True)]
    assert_allclose(together.direction(Point(gradient, 0.0, gradient)), expected)


@every_function
@pytest.mark.parametrize("length", [1e-8, 1, 1e6])
def test_the_line_search_meets_wolfes_conditions_from_any_first_length(f, length):
    start = Point(np.ones(12), *f(np.ones(12)))
    end = run(line_search(start, -length * start.gradient), lambda x: Point(x, *f(x)))
    step = end.x - start.x
    assert end.value <= start.value + 1e-4 * start.gradient @ step
    assert end.gradient @ step >= 0.9 * start.gradient @ step


def test_an_exact_preconditioner_makes_it_newtons_method():
    def evaluate(x):
        return Point(x, *quadratic(x), lambda gradients: np.linalg.solve(HESSIAN, gradients.T).T)

    search = lbfgs(evaluate(np.ones(12)), History(np.ones(12)), lambda now: now.expected_gain < 1e-12, 100)
    found = run(search, evaluate)
    assert len(found.values) == 1
    assert_allclose(found.point.x, np.linalg.lstsq(A, B)[0])
