"""The linear models reach the optimum of the objective that the docs state, as other solvers find it."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import parametrize_with_checks

from pixelfit import InputError, SoftmaxClassifier, SVMClassifier, use_threads
from pixelfit.classifiers.linear import sweeps

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
both = pytest.mark.parametrize("kind", [SoftmaxClassifier, SVMClassifier])
REPEATS = {"check_sample_weight_equivalence_on_dense_data": "The solver stops at a tolerance above 1e-7."}


@pytest.fixture(params=["terms", "passes"])
def _either_svm_solver(request, monkeypatch):
    """Problems this small go to the solver by terms first, so the other needs a run without it."""
    if request.param == "passes":
        monkeypatch.setattr(sweeps, "suits_terms", lambda *_: False)


either_solver = pytest.mark.usefixtures("_either_svm_solver")


def scale_alpha(X):
    return X.var(axis=0, dtype=float).sum() / (10 * len(X))


def softmax_objective(W, b, X, y, alpha, weights=None):
    losses = -log_softmax(X @ W.T.astype(float) + b, axis=1)[np.arange(len(y)), y]
    return np.average(losses, weights=weights) + alpha / 2 * np.sum(W.astype(float) ** 2)


def svm_objective(W, b, X, y, alpha, weights=None, margin=1.0):
    scores = X @ W.T.astype(float) + b
    losses = np.maximum(scores - scores[np.arange(len(y)), y, None] + margin, 0).sum(axis=1) - margin
    return np.average(losses, weights=weights) + alpha / 2 * np.sum(W.astype(float) ** 2)


def objective(model, X, y, alpha, weights=None):
    value = softmax_objective if isinstance(model, SoftmaxClassifier) else svm_objective
    return value(model.coef_, model.intercept_, X, y, alpha, weights)


def scikit_learns_optimum(X, y, alpha, weights=None, solver="newton-cholesky"):
    two, total = y.max() == 1, len(y) if weights is None else weights.sum()
    X = X - X.mean(axis=0, dtype=float)
    model = LogisticRegression(C=(1 + two) / (alpha * total), solver=solver, tol=1e-10).fit(X, y, weights)
    W, b = model.coef_, model.intercept_
    if two:
        W, b = np.vstack([-W, W]) / 2, np.r_[-b, b] / 2
    return softmax_objective(W, b, X, y, alpha, weights)


def quadratic_programs_optimum(X, y, alpha, weights, margin):
    """SLSQP on the SVM's primal, with a slack variable for each row and wrong class."""
    classes, X = y.max() + 1, np.c_[X, np.ones(len(X))]
    pairs = [(i, j) for i in range(len(y)) for j in range(classes) if j != y[i]]
    leads = np.array([np.outer(np.eye(classes)[y[i]] - np.eye(classes)[j], X[i]).ravel() for i, j in pairs])
    penalised = np.r_[np.tile(np.arange(X.shape[1]) < X.shape[1] - 1, classes), np.zeros(len(pairs))]
    costs = np.r_[np.zeros(leads.shape[1]), [weights[i] / weights.sum() for i, _ in pairs]]
    A = np.c_[leads, np.eye(len(pairs))]
    found = minimize(
        lambda z: (alpha / 2 * penalised @ z**2 + costs @ z, alpha * penalised * z + costs),
        margin * (costs > 0),
        jac=True,
        bounds=[(None, None)] * leads.shape[1] + [(0, None)] * len(pairs),
        constraints={"type": "ineq", "fun": lambda z: A @ z - margin, "jac": lambda z: A},
        options={"ftol": 1e-12, "maxiter": 1000},
    )
    assert found.success
    return found.fun


@parametrize_with_checks([SoftmaxClassifier(), SVMClassifier()], expected_failed_checks=lambda _: REPEATS)
def test_scikit_learns_checks(estimator, check, run_check):
    run_check(estimator, check)


@pytest.mark.parametrize("strength", [1e-3, 1, 1e3])
@pytest.mark.parametrize("load", [load_iris, load_wine, load_breast_cancer, load_digits])
def test_softmax_reaches_scikit_learns_optimum(load, strength):
    X, y = load(return_X_y=True)
    alpha = strength * scale_alpha(X)
    reached = objective(SoftmaxClassifier(alpha).fit(X, y), X, y, alpha)
    assert reached == pytest.approx(scikit_learns_optimum(X, y, alpha), rel=1e-4)


def test_softmax_reaches_it_on_cifar_bytes(cifar):
    X, y = cifar["x_train"][:1500].reshape(1500, -1), cifar["y_train"][:1500]
    reached = objective(SoftmaxClassifier(0.01 * 255**2).fit(X, y), X, y, 0.01 * 255**2)
    assert reached == pytest.approx(scikit_learns_optimum(X / 255, y, 0.01, solver="newton-cg"), rel=1e-4)


def test_softmax_minimises_the_weighted_objective(blobs):
    X, y = blobs((90, 30, 10), apart=1.5)
    given = np.random.default_rng(0).integers(0, 4, len(y)).astype(float)
    model = SoftmaxClassifier(0.01, class_weight={2: 5}).fit(X, y, given)
    weights = given * np.where(y == 2, 5, 1)
    expected = scikit_learns_optimum(X, y, 0.01, weights)
    assert objective(model, X, y, 0.01, weights) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(("alpha", "margin", "apart"), [(1, 1, 1), (0.01, 1, 1), (0.01, 3, 2), (0.01, 1, 8)])
@either_solver
def test_the_svm_reaches_a_quadratic_programs_optimum_and_its_gap_is_true(blobs, alpha, margin, apart):
    X, y = blobs((20, 10, 6), width=4, apart=apart)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    model = SVMClassifier(alpha, margin).fit(X + 3, y, weights)
    reached = svm_objective(model.coef_, model.intercept_, X + 3, y, alpha, weights, margin)
    optimum = quadratic_programs_optimum(X, y, alpha, weights, margin)
    assert -1e-6 <= 1 - optimum / reached <= model.duality_gap_ + 1e-6
    assert model.duality_gap_ <= 1e-3


@pytest.mark.parametrize("strength", [1e-3, 1e-1, 1, 1e3])
@pytest.mark.parametrize("load", [load_iris, load_wine, load_breast_cancer, load_digits])
@either_solver
def test_the_svm_closes_its_gap(load, strength):
    X, y = load(return_X_y=True)
    assert SVMClassifier(strength * scale_alpha(X)).fit(X, y).duality_gap_ <= 1e-3


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(3))
@either_solver
def test_the_svm_ends_soon_and_quietly_on_signs_that_it_can_hardly_learn_from(seed):
    X = np.random.default_rng(seed).choice(np.float32([-1, 1]), (12_000, 6))
    model = SVMClassifier(0.1).fit(X, X[:, 0] * X[:, 1])
    assert model.duality_gap_ <= 1e-3
    assert model.n_iter_ < 200


@either_solver
def test_the_svms_gap_holds_in_float32_on_cifar(cifar):
    X, y, alpha = cifar["x_train"][:3000].reshape(3000, -1), cifar["y_train"][:3000], 0.1 * 255**2
    usual, tight = SVMClassifier(alpha).fit(X, y), SVMClassifier(alpha, tol=5e-6).fit(X, y)
    assert 1 - objective(tight, X, y, alpha) / objective(usual, X, y, alpha) <= usual.duality_gap_ <= 1e-3


@both
@pytest.mark.parametrize("change", [lambda X: X / 255, lambda X: 1e-9 * X, lambda X: X + 1e7, np.float16])
@either_solver
def test_the_units_of_the_input_do_not_matter(kind, change):
    X, y = load_digits(return_X_y=True)
    X = (15 * X).astype(np.uint8)
    expected = kind().fit(X[:1200], y[:1200]).predict(X)
    assert np.mean(kind().fit(change(X[:1200]), y[:1200]).predict(change(X)) == expected) > 0.997


@both
@either_solver
def test_constant_columns_and_more_columns_than_rows(kind, blobs):
    X, y = blobs((10, 10, 10), width=3000, apart=20)
    X[:, 5:50] = 3
    model = kind().fit(X, y)
    assert model.score(X, y) == 1
    assert np.abs(model.coef_[:, 5:50]).max() < 1e-6 * np.abs(model.coef_).max()


@both
@either_solver
def test_threads_change_nothing(kind, blobs):
    X, y = blobs((3000, 3000, 3000), width=200, apart=2)
    with use_threads(1):
        alone = kind().fit(X, y)
    with use_threads(2):
        np.testing.assert_array_equal(kind().fit(X, y).coef_, alone.coef_)


@both
@pytest.mark.parametrize("solver", ["auto", "sgd"])
def test_torch_tensors_reach_the_same_objective(kind, solver, blobs):
    pytest.importorskip("torch")
    X, y = blobs((400, 400, 400), width=150, apart=2)
    here, there = (
        kind(0.01, solver=solver, random_state=0, device=d).fit(X, y) for d in ("cpu", "torch:cpu")
    )
    assert isinstance(there.coef_, np.ndarray)
    assert objective(there, X, y, 0.01) == pytest.approx(objective(here, X, y, 0.01), rel=here.tol)


@both
def test_sgd_starts_at_the_blind_loss_and_ends_near_the_optimum(kind, blobs):
    X, y = blobs((200, 200, 200), apart=2)
    model = kind(0.01, solver="sgd", random_state=0).fit(100 * X, y)
    assert model.loss_curve_[0] == pytest.approx(np.log(3) if kind is SoftmaxClassifier else 2)
    assert len(model.loss_curve_) == 1500
    optimum = objective(kind(0.01).fit(100 * X, y), 100 * X, y, 0.01)
    assert objective(model, 100 * X, y, 0.01) == pytest.approx(optimum, rel=0.02)


def test_a_step_of_sgd_is_the_courses():
    # Each row has the gradient ±(P − Y)·x = (−½, ½) at W = 0, whichever the batch draws.
    model = SoftmaxClassifier(0, "sgd", learning_rate=0.1, max_iter=1).fit([[1.0], [-1.0]], [0, 1])
    np.testing.assert_allclose(model.coef_, [[0.05], [-0.05]])


@both
@either_solver
def test_stopping_short_warns(kind):
    with pytest.warns(ConvergenceWarning, match="After 3 iterations"):
        kind(max_iter=3).fit(*load_digits(return_X_y=True))


def test_a_rate_that_overflows_is_named(blobs):
    with pytest.raises(InputError, match=r"learning_rate=1000000\.0 is too large"):
        SoftmaxClassifier(1, "sgd", learning_rate=1e6).fit(*blobs())


@pytest.mark.parametrize(
    "setting", [{"alpha": -1}, {"solver": "newton"}, {"margin": 0}, {"device": "cuda:99"}]
)
def test_a_bad_setting_is_named(blobs, setting):
    with pytest.raises(InputError, match=f"(?i){next(iter(setting))}"):
        SVMClassifier(**setting).fit(*blobs())


@pytest.mark.parametrize("sizes", [(3, 3), (10, 10), (15, 15), (5, 5, 5), (10, 10, 10)])
@pytest.mark.parametrize("alpha", [100, 1000])
@either_solver
def test_an_svm_that_meets_no_margin_still_tells_equal_classes_apart(blobs, sizes, alpha):
    X, y = blobs(sizes, apart=12)
    assert SVMClassifier(alpha=alpha).fit(X, y).score(X, y) == 1
