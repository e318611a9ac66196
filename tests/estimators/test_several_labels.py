"""An (N, C) `y`, against scikit-learn's one model a label."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from pixelfit import InputError, KNNClassifier, NetClassifier, SearchCV, SoftmaxClassifier, SVMClassifier

pytestmark = pytest.mark.filterwarnings("error")
ESTIMATORS = {
    "softmax": SoftmaxClassifier(),
    "svm": SVMClassifier(),
    "softmax by sgd": SoftmaxClassifier(solver="sgd", max_iter=300, random_state=0),
    "svm by sgd": SVMClassifier(solver="sgd", max_iter=300, random_state=0),
    "net": NetClassifier(32, random_state=0),
    "net with a hinge": NetClassifier(32, loss="svm", random_state=0),
    "knn": KNNClassifier(),
}
every_estimator = pytest.mark.parametrize("estimator", ESTIMATORS.values(), ids=ESTIMATORS)


def labelled(rows=300, width=5, noise=0.5):
    """Four labels, from common to rare, each the side of a plane."""
    random = np.random.default_rng(0)
    X, planes = random.normal(size=(rows, width)), np.linalg.qr(random.normal(size=(width, 4)))[0]
    Y = X @ planes + noise * random.normal(size=(rows, 4)) > [-0.5, 0, 1, 2]
    return (X + 2).astype(np.float32), Y.astype(int)


def objectives(loss, W, b, X, Y, alpha, weights):
    """Each label's part of the objective."""
    margins = (X.astype(float) @ W.T + b) * (2 * Y - 1)
    losses = np.logaddexp(0, -margins) if loss == "sigmoid" else np.maximum(1 - margins, 0)
    return weights @ np.nan_to_num(losses) / weights.sum() + alpha / 2 * np.sum(W.astype(float) ** 2, axis=1)


def layers(models):
    return np.vstack([m.coef_ for m in models]), np.concatenate([m.intercept_ for m in models])


@pytest.mark.parametrize("alpha", [1e-5, 1e-2, 10])
@pytest.mark.parametrize(("rows", "width"), [(300, 5), (600, 150)], ids=["float64", "float32"])
def test_softmax_reaches_the_optimum_of_one_logistic_regression_a_label(alpha, rows, width):
    (X, Y), weights = labelled(rows, width), np.ones(rows)
    peer = LogisticRegression(C=1 / (alpha * rows), solver="newton-cholesky", tol=1e-10)
    theirs = OneVsRestClassifier(peer).fit(X.astype(float), Y)
    ours = SoftmaxClassifier(alpha).fit(X, Y)
    reached = objectives("sigmoid", ours.coef_, ours.intercept_, X, Y, alpha, weights)
    optimum = objectives("sigmoid", *layers(theirs.estimators_), X, Y, alpha, weights)
    assert reached.sum() == pytest.approx(optimum.sum(), rel=1e-4)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=0.02)


@pytest.mark.parametrize("alpha", [1e-2, 1])
@pytest.mark.parametrize("loss", ["sigmoid", "hinge"])
def test_each_label_learns_from_the_weighted_rows_where_it_is_known(loss, alpha):
    (X, Y), random = labelled(), np.random.default_rng(1)
    weights, known = random.uniform(0.5, 2, len(X)), random.random(Y.shape) > 0.2
    C = 1 / (alpha * weights.sum())
    peer = LogisticRegression(C=C, tol=1e-8) if loss == "sigmoid" else SVC(C=C, kernel="linear", tol=1e-6)
    theirs = [
        clone(peer).fit(X[k].astype(float), y[k], weights[k]) for y, k in zip(Y.T, known.T, strict=True)
    ]
    Y = np.where(known, Y, np.nan)
    ours = (SoftmaxClassifier if loss == "sigmoid" else SVMClassifier)(alpha).fit(X, Y, weights)
    with np.errstate(invalid="ignore"):
        reached = objectives(loss, ours.coef_, ours.intercept_, X, Y, alpha, weights).sum()
        optimum = objectives(loss, *layers(theirs), X, Y, alpha, weights).sum()
    assert -1e-6 <= 1 - optimum / reached <= getattr(ours, "duality_gap_", 1e-4) + 1e-6 <= 1.001e-3


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("k", [1, 4])
def test_knn_answers_as_scikit_learns(k, weights):
    X, Y = labelled()
    ours = KNNClassifier(k, weights=weights).fit(X[:200], Y[:200])
    theirs = KNeighborsClassifier(k, weights=weights).fit(X[:200].astype(float), Y[:200])
    assert_array_equal(ours.predict(X[200:]), theirs.predict(X[200:]))
    shares = np.stack([label[:, 1] for label in theirs.predict_proba(X[200:])], axis=1)
    assert_allclose(ours.predict_proba(X[200:]), (k * shares + 0.5) / (k + 1))


@every_estimator
@pytest.mark.parametrize("class_weight", [None, "rare"])
def test_labels_that_are_never_present_or_never_absent_or_never_known_spoil_no_other(estimator, class_weight):
    X, Y = labelled(400, noise=0)
    Y = np.c_[Y[:, :2], np.tile([0, 1, np.nan], (len(X), 1))]
    model = clone(estimator).set_params(class_weight=class_weight).fit(X[:300], Y[:300])
    assert np.isfinite(model.fitted_.scores(X)).all()
    found = model.predict(X[300:])
    assert np.mean(found[:, :2] == Y[300:, :2]) > 0.87
    assert (found[:, 2:] == [0, 1, 0]).all()


@every_estimator
def test_labels_with_nothing_to_learn_are_repeated(estimator):
    X, Y = labelled(40)[0], np.tile([0, 1], (40, 1))
    assert_array_equal(clone(estimator).fit(X, Y).predict(X), Y)


def test_a_row_with_no_label_keeps_its_weight_beside_a_label_that_no_row_has():
    X, Y = labelled()
    Y = np.c_[Y[:, 1], np.zeros(len(X), int)]
    assert SoftmaxClassifier(class_weight="balanced").fit(X, Y).score(X, Y) > 0.8


@pytest.mark.parametrize("form", [np.ndarray.tolist, pd.DataFrame, csr_array, np.bool_, np.float32])
def test_y_may_take_any_of_scikit_learns_forms(form):
    X, Y = labelled()
    model = SoftmaxClassifier().fit(X, form(Y[:, :2]))
    assert_array_equal(model.predict(X), SoftmaxClassifier().fit(X, Y[:, :2]).decision_function(X) > 0)
    assert model.classes_.tolist() == [0, 1]


def test_columns_of_classes_are_refused():
    with pytest.raises(InputError, match="y holds 2 in row 1, column 0"):
        SVMClassifier().fit(np.eye(3), [[0, 1], [2, 0], [1, 1]])


def test_the_nets_curves_count_rows_with_every_label_right():
    X, Y = labelled()
    model = NetClassifier(32, random_state=0).fit(X[:200], Y[:200], X_val=X[200:], y_val=Y[200:])
    assert model.validation_accuracy_curve_[-1] == model.score(X[200:], Y[200:])
    assert model.accuracy_curve_[-1] == pytest.approx(model.score(X[:200], Y[:200]), abs=0.01)
    with pytest.raises(InputError, match="same columns"):
        model.fit(X, Y, X_val=X, y_val=Y[:, 0])


@pytest.mark.parametrize("name", ["softmax", "svm", "svm by sgd", "net"])
def test_torch_tensors_give_the_same_answers(name):
    pytest.importorskip("torch")
    X, Y = labelled()
    Y = np.c_[np.where(np.eye(*Y.shape), np.nan, Y), np.zeros(len(X))]
    here, there = (clone(ESTIMATORS[name]).set_params(device=d).fit(X, Y) for d in ("cpu", "torch:cpu"))
    assert np.mean(here.predict(X) == there.predict(X)) > 0.995


def test_a_row_is_scored_on_the_labels_that_are_known():
    X, Y = labelled()
    Y = np.where(np.random.default_rng(0).random(Y.shape) < 0.2, np.nan, Y)
    for model in SVMClassifier().fit(X, Y), SearchCV(SVMClassifier(), {"alpha": [0.1]}, cv=2).fit(X, Y):
        right = [all(np.isnan(y) | (y == answer)) for y, answer in zip(Y, model.predict(X), strict=True)]
        assert model.score(X, Y) == pytest.approx(np.mean(right))
