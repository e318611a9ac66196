"""With scikit-learn's metadata routing on, `SearchCV` does what `GridSearchCV` does."""

import numpy as np
import pytest
from sklearn import config_context
from sklearn.datasets import load_iris
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from pixelfit import KNNClassifier, SearchCV, SoftmaxClassifier

X, y = load_iris(return_X_y=True)
random = np.random.default_rng(0)
WEIGHTS, OTHER_WEIGHTS = random.exponential(size=(2, len(y))) ** 2
GROUPS = random.integers(0, 20, len(y))


@pytest.fixture(autouse=True)
def _routing():
    with config_context(enable_metadata_routing=True):
        yield


def searches(fit=True, score=True, cv=None):
    estimator = SoftmaxClassifier(tol=1e-8).set_fit_request(sample_weight=fit)
    estimator.set_score_request(sample_weight=score)
    return [kind(estimator, {"alpha": [0.1, 3]}, cv=cv or GroupKFold(3)) for kind in (SearchCV, GridSearchCV)]


def assert_same(ours, theirs):
    np.testing.assert_allclose(*(search.cv_results_["mean_test_score"] for search in (ours, theirs)))
    np.testing.assert_array_equal(ours.best_estimator_.coef_, theirs.best_estimator_.coef_)


@pytest.mark.parametrize(
    ("fit", "score", "weights"),
    [
        (True, True, {"sample_weight": WEIGHTS}),
        (True, False, {"sample_weight": WEIGHTS}),
        (False, True, {"sample_weight": WEIGHTS}),
        ("for_fit", "for_score", {"for_fit": WEIGHTS, "for_score": OTHER_WEIGHTS}),
    ],
)
def test_weights_go_where_they_are_requested(fit, score, weights):
    assert_same(*(search.fit(X, y, groups=GROUPS, **weights) for search in searches(fit, score)))


def test_weights_that_nobody_has_decided_on_are_refused():
    for search in searches(None, None, cv=3):
        with pytest.raises(UnsetMetadataPassedError):
            search.fit(X, y, sample_weight=WEIGHTS)


def test_inside_a_pipeline():
    ours, theirs = (Pipeline([("log", FunctionTransformer(np.log)), ("search", s)]) for s in searches())
    for pipeline in (ours, theirs):
        pipeline.fit(X, y, sample_weight=WEIGHTS, groups=GROUPS)
    assert_same(ours[-1], theirs[-1])
    assert ours.score(X, y, sample_weight=WEIGHTS) == theirs.score(X, y, sample_weight=WEIGHTS)
    assert ours.score(X, y) == np.mean(theirs.predict(X) == y)


@pytest.mark.parametrize("inner", [GroupKFold(2), 2])
def test_inside_cross_validate(inner):
    options = {"cv": GroupKFold(2), "params": {"groups": GROUPS, "sample_weight": WEIGHTS}}
    ours, theirs = (cross_validate(s, X, y, return_estimator=True, **options) for s in searches(cv=inner))
    np.testing.assert_allclose(ours["test_score"], theirs["test_score"])
    for pair in zip(ours["estimator"], theirs["estimator"], strict=True):
        assert_same(*pair)


@pytest.mark.parametrize("metadata", [{}, {"groups": GROUPS}])
def test_a_number_of_folds_splits_as_it_does_without_routing(metadata):
    search = SearchCV(KNNClassifier(), {"n_neighbors": [1, 9]}, cv=3)
    routed = search.fit(X, y, **metadata).cv_results_["mean_test_score"], search.score(X, y)
    with config_context(enable_metadata_routing=False):
        plain = search.fit(X, y, **metadata).cv_results_["mean_test_score"], search.score(X, y)
    np.testing.assert_equal(routed, plain)
