import pickle

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from pixelfit import InputError, KNNClassifier


@parametrize_with_checks([KNNClassifier()])
def test_scikit_learns_checks(estimator, check, run_check):
    run_check(estimator, check)


@pytest.mark.parametrize(("k", "right"), [(1, 137), (5, 139), (10, 141)])
def test_the_courses_test_counts(cifar, k, right):
    model = KNNClassifier(k).fit(cifar["x_train"][:5000], cifar["y_train"][:5000])
    assert np.sum(model.predict(cifar["x_test"][:500]) == cifar["y_test"][:500]) == right


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("weights", ["uniform", "distance", "softmax"])
def test_votes_are_scikit_learns(blobs, metric, weights):
    X, y = blobs(apart=1.5)
    X = X.astype(np.float64)
    theirs = (lambda d: np.exp(-(d - d[:, :1]) / 0.5)) if weights == "softmax" else weights
    expected = KNeighborsClassifier(7, metric=metric, weights=theirs).fit(X[:90], y[:90])
    ours = KNNClassifier(7, metric, weights, temperature=0.5).fit(X[:90], y[:90])
    np.testing.assert_allclose(ours.predict_proba(X[90:]), expected.predict_proba(X[90:]), atol=1e-12)
    np.testing.assert_array_equal(ours.kneighbors()[1], expected.kneighbors()[1])


def test_equal_votes_go_to_the_first_class():
    assert KNNClassifier(2).fit([[0], [2]], ["b", "a"]).predict([[0], [1]]).tolist() == ["a", "a"]


def test_neighbours_at_distance_zero_take_the_whole_vote():
    model = KNNClassifier(4, weights="distance").fit([[0], [0], [1e-9], [1e-9]], [0, 1, 2, 2])
    assert model.predict_proba([[0]]).tolist() == [[0.5, 0.5, 0]]


def test_softmax_weights_do_not_vanish_at_large_distances():
    model = KNNClassifier(3, weights="softmax").fit([[3000], [3100], [3200]], [1, 0, 0])
    assert model.predict_proba([[0]]).tolist() == [[0, 1]]


def test_class_weights_multiply_votes():
    X, y = [[0], [1], [2], [3]], ["a", "a", "a", "b"]
    assert KNNClassifier(4, class_weight="balanced").fit(X, y).predict_proba([[0]]).tolist() == [[0.5, 0.5]]
    assert KNNClassifier(4, class_weight={"b": 9}).fit(X, y).predict_proba([[0]]).tolist() == [[0.25, 0.75]]


def test_float16_gives_its_float32_copys_answer(blobs):
    X, y = blobs((700, 700), width=64)
    half = (300 * X).astype(np.float16)
    found = [KNNClassifier().fit(rows, y).kneighbors(rows) for rows in (half, half.astype(np.float32))]
    np.testing.assert_equal(*found)


def test_a_model_that_has_searched_can_be_pickled(blobs):
    X, y = blobs((700, 700), width=64)
    model = KNNClassifier().fit(X, y)
    np.testing.assert_equal(model.predict_proba(X), pickle.loads(pickle.dumps(model)).predict_proba(X))


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_the_first_bad_row_is_named(blobs, bad):
    X, y = blobs()
    X[[17, 40], 3] = bad
    with pytest.raises(InputError, match="Row 17 "):
        KNNClassifier().fit(X, y)


def test_more_neighbours_than_rows_are_refused():
    with pytest.raises(InputError, match="n_neighbors is 5, and there are 2 training rows"):
        KNNClassifier().fit([[0], [1]], [0, 1]).predict([[0]])
