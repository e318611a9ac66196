"""One absurd value, among the training rows of an estimator at its defaults."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.linear_model import LogisticRegression

from pixelfit import NetClassifier, SoftmaxClassifier, SVMClassifier
from pixelfit.classifiers.linear.alphas import scale_alpha_of
from pixelfit.classifiers.net import examples
from pixelfit.classifiers.strays import find_strays
from pixelfit.classifiers.task import Task
from pixelfit.targets import OneClass

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    "X",
    [
        *(load(return_X_y=True)[0] for load in (load_wine, load_breast_cancer, load_digits)),
        np.random.default_rng(0).lognormal(size=(2000, 30)),
        np.eye(300)[np.random.default_rng(0).zipf(1.5, 2000) % 300],
    ],
    ids=["wine", "cancer", "digits", "long tails", "rare categories"],
)
def test_ordinary_data_has_none(X):
    assert not len(find_strays(Task(X, OneClass(np.zeros(len(X), int), 1)), np.arange(len(X))).positions)


@pytest.mark.parametrize("dtype", [np.int16, np.float16, np.float64])
def test_only_the_absurd_values_are_mended(dtype):
    X, y = load_digits(return_X_y=True)
    X = X.astype(dtype)
    X[21, 0], X[901, 20] = -9999, 9999  # the first column is otherwise blank
    strays = find_strays(Task(X, OneClass(y, 10)), np.arange(1, len(X), 2))
    assert strays.positions.tolist() == [10, 450]
    assert np.argwhere(strays.mended != X[[21, 901]]).tolist() == [[0, 0], [1, 20]]
    classmates = [row for row in range(1, len(X), 2) if y[row] == y[901] and row != 901]
    assert (strays.mended[0, 0], strays.mended[1, 20]) == pytest.approx(
        (0, X[classmates, 20].astype(float).mean())
    )


@pytest.mark.parametrize("value", [-9999, 1e9])
@pytest.mark.parametrize("weights", [None, np.arange(120) % 3], ids=["plain", "weighted"])
def test_scale_alpha_is_that_of_the_other_rows(blobs, value, weights):
    X, y = blobs()
    X[7, 2] = value
    task = Task(X, OneClass(y, 3), weights)
    others = np.repeat(np.arange(120), 1 if weights is None else weights)
    expected = X[others[others != 7]].var(axis=0).sum() / (10 * len(others))
    assert scale_alpha_of(task, np.arange(120)) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    "estimator", [SoftmaxClassifier(), SVMClassifier(), NetClassifier(32, random_state=0)]
)
@pytest.mark.parametrize(
    ("place", "value"), [((7, 1), -9999), ((7, 1), 1e9), (7, 1e9)], ids=["a code", "a cell", "a row"]
)
def test_it_costs_no_accuracy(blobs, estimator, place, value):
    X, y = blobs((500, 500, 500), width=100, apart=3.0)
    clean = estimator.fit(X[:700], y[:700]).score(X[700:], y[700:])
    X[place] = value
    assert estimator.fit(X[:700], y[:700]).score(X[700:], y[700:]) > clean - 0.015


def test_a_given_alpha_is_solved_for_the_rows_as_they_are(blobs):
    X, y = blobs(apart=2.0)
    X[7, 1] = -9999
    peer = LogisticRegression(C=1 / (0.1 * len(X)), solver="newton-cholesky", tol=1e-10).fit(
        X.astype(float), y
    )
    assert_allclose(SoftmaxClassifier(0.1).fit(X, y).coef_, peer.coef_, atol=0.01)


def test_the_net_mends_rows_that_it_reads_batch_by_batch_too(blobs, monkeypatch):
    X, y = blobs()
    X[7] = -9999
    held = NetClassifier(16, max_iter=3, random_state=0).fit(X, y)
    monkeypatch.setattr(examples, "HELD_VALUES", 0)
    assert_allclose(
        NetClassifier(16, max_iter=3, random_state=0).fit(X, y).coefs_[0], held.coefs_[0], atol=1e-4
    )


def test_a_rare_class_that_is_marked_by_a_huge_value_is_still_learnt(blobs):
    X, y = blobs((400, 400, 6), apart=0.0)
    X[y == 2, 0] = 5000
    assert_array_equal(NetClassifier(32, random_state=0).fit(X, y).predict(X)[y == 2], 2)
