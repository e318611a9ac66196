import numpy as np
import pytest
from sklearn.svm import SVC

from pixelfit import nn, use_threads
from pixelfit.classifiers.linear import sweeps
from pixelfit.classifiers.linear.fitting import fit, fit_grid
from pixelfit.classifiers.linear.settings import LinearSettings
from pixelfit.classifiers.task import Task
from pixelfit.targets import LabelSets, OneClass


@pytest.fixture
def handed_on(monkeypatch):
    """The alphas that the solver by terms left to the other."""
    alphas = []

    class Watched(sweeps.SVMSolver):
        def solve(self, alpha):
            alphas.append(alpha)
            return super().solve(alpha)

    monkeypatch.setitem(sweeps.SOLVERS, "svm", Watched)
    return alphas


def objective(fitted, X, y, alpha):
    (W,), (b,) = fitted.weights, fitted.biases
    return nn.svm_loss(X @ W + b, y)[0] + alpha / 2 * np.sum(W**2)


def test_each_label_gets_libsvms_optimum(blobs, handed_on):
    X = blobs(width=5, apart=0)[0].astype(np.float64) + 2
    Y = (X[:, :3] + np.random.default_rng(1).normal(size=(len(X), 3)) > 2.5).astype(np.float32)
    Y[::5, 0] = np.nan
    fitted = fit(Task(X, LabelSets(Y, 3)), LinearSettings("svm", 0.02, tol=1e-7))
    for label, y in enumerate(Y.T):
        known = ~np.isnan(y)
        theirs = SVC(C=1 / (0.02 * len(X)), kernel="linear", tol=1e-8).fit(X[known], y[known])
        assert fitted.weights[0][:, label] == pytest.approx(theirs.coef_[0], abs=2e-3)
    assert not handed_on


def test_folds_and_alphas_reach_what_the_other_solver_does(blobs, handed_on, monkeypatch):
    X, y = blobs([12] * 19 + [40], width=40, apart=3)
    task, trains = Task(X, OneClass(y, 20)), [np.arange(start, len(X)) for start in (0, 30, 60)]
    grid = [LinearSettings("svm", alpha) for alpha in (30, 3, 0.3, 0.03)]
    ours = dict(fit_grid(task, trains, grid))
    assert len(ours) == 12
    assert not handed_on
    with use_threads(1):
        for cell, fitted in fit_grid(task, trains, grid):
            assert np.array_equal(fitted.weights[0], ours[cell].weights[0])

    monkeypatch.setattr(sweeps, "suits_terms", lambda *_: False)
    for cell, theirs in fit_grid(task, trains, grid):
        problem = X[trains[cell.split]], y[trains[cell.split]], grid[cell.candidate].alpha
        assert objective(ours[cell], *problem) == pytest.approx(objective(theirs, *problem), rel=1e-3)


def test_weak_penalties_on_noise_are_handed_on_and_still_solved(blobs, handed_on):
    X, y = blobs([150] * 4, width=10, apart=0)
    grid = [LinearSettings("svm", alpha) for alpha in (10, 1e-5, 1e-6)]
    fits = dict(fit_grid(Task(X, OneClass(y, 4)), [np.arange(len(X))], grid))
    assert handed_on == [1e-5, 1e-6]
    assert [fitted.gap <= 1e-3 for fitted in fits.values()] == [True] * 3


def test_the_curve_falls_from_the_blind_loss_to_the_objective(blobs, handed_on):
    X, y = blobs(apart=2)
    fitted = fit(Task(X, OneClass(y, 3)), LinearSettings("svm", 0.01))
    assert fitted.loss_curve[0] == pytest.approx(2)
    assert fitted.loss_curve[-1] == pytest.approx(objective(fitted, X, y, 0.01))
    assert list(fitted.loss_curve) == sorted(fitted.loss_curve, reverse=True)
    assert not handed_on
