from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit, StratifiedGroupKFold, cross_val_predict
from sklearn.utils.estimator_checks import parametrize_with_checks

from pixelfit import (
    InputError,
    KNNClassifier,
    NetClassifier,
    SearchCV,
    SoftmaxClassifier,
    SVMClassifier,
    use_executor,
)

X, y = load_digits(return_X_y=True)
X, y = X[:600], np.array(list("abcdefghij"))[y[:600]]
KNN_GRID = {
    "n_neighbors": [1, 4, 15],
    "metric": ["euclidean", "manhattan", "cosine"],
    "weights": ["uniform", "distance", "softmax"],
}


def fold_scores(search):
    return np.array([search.cv_results_[f"split{i}_test_score"] for i in range(search.n_splits_)])


@pytest.mark.parametrize("cv", [3, ShuffleSplit(2, test_size=0.3, random_state=0)])
def test_knn_gives_exactly_what_grid_search_gives(cv):
    ours, theirs = (kind(KNNClassifier(), KNN_GRID, cv=cv).fit(X, y) for kind in (SearchCV, GridSearchCV))
    np.testing.assert_array_equal(fold_scores(ours), fold_scores(theirs))
    for key in ("params", "mean_test_score", "std_test_score", "rank_test_score", "param_metric"):
        assert list(ours.cv_results_[key]) == list(theirs.cv_results_[key])
    assert (ours.best_params_, ours.best_score_) == (theirs.best_params_, theirs.best_score_)
    np.testing.assert_array_equal(ours.predict_proba(X), theirs.predict_proba(X))
    assert hasattr(ours, "oof_predictions_") == (cv == 3)


@pytest.mark.parametrize("kind", [SoftmaxClassifier, SVMClassifier])
def test_linear_models_agree_with_grid_search_to_solver_tolerance(kind):
    grid = [{"alpha": [0.01, 1.0, 100.0, "scale"]}, {"class_weight": ["balanced", {"a": 5}]}]
    at_the_optimum = fold_scores(GridSearchCV(kind(tol=1e-8), grid, cv=3).fit(X, y))
    tight, usual = (fold_scores(SearchCV(e, grid, cv=3).fit(X, y)) for e in (kind(tol=1e-8), kind()))
    np.testing.assert_array_equal(tight, at_the_optimum)
    np.testing.assert_allclose(usual, at_the_optimum, atol=2.01 / 200)  # two rows


def test_a_seeded_net_gives_what_grid_search_gives():
    net, grid = NetClassifier((16,), max_iter=3, random_state=0), {"dropout": [0.0, 0.3]}
    ours, theirs = (kind(net, grid, cv=2).fit(X, y) for kind in (SearchCV, GridSearchCV))
    np.testing.assert_array_equal(fold_scores(ours), fold_scores(theirs))


def test_groups_share_a_fold_and_out_of_fold_labels_are_the_best_candidates():
    groups, grid = np.arange(len(y)) // 7, {"n_neighbors": [1, 30]}
    ours = SearchCV(KNNClassifier(), grid, cv=4, scoring="balanced_accuracy").fit(X, y, groups=groups)
    cv = StratifiedGroupKFold(4)
    theirs = GridSearchCV(KNNClassifier(), grid, cv=cv, scoring="balanced_accuracy").fit(X, y, groups=groups)
    np.testing.assert_array_equal(fold_scores(ours), fold_scores(theirs))
    expected = cross_val_predict(theirs.best_estimator_, X, y, groups=groups, cv=cv)
    np.testing.assert_array_equal(ours.oof_predictions_, expected)


@pytest.mark.parametrize(
    "estimator", [KNNClassifier(), SoftmaxClassifier(), SVMClassifier(), NetClassifier((8,))]
)
def test_a_class_that_a_fold_never_saw_is_never_predicted(estimator):
    rows = np.argsort(y[y < "d"], kind="stable")
    labels = y[y < "d"][rows]
    cv = [(labels != held, labels == held) for held in "abc"]
    assert SearchCV(estimator, {}, cv=cv).fit(X[y < "d"][rows], labels).best_score_ == 0


def test_the_courses_cross_validation_table(cifar):
    right = {
        1: [263, 257, 264, 278, 266],
        3: [239, 249, 240, 266, 254],
        5: [248, 266, 280, 292, 280],
        8: [262, 282, 273, 290, 273],
        10: [265, 296, 276, 284, 280],
        12: [260, 295, 279, 283, 280],
        15: [252, 289, 278, 282, 274],
        20: [270, 279, 279, 282, 285],
        50: [271, 288, 278, 269, 266],
        100: [256, 270, 263, 256, 263],
    }
    search = SearchCV(KNNClassifier(), {"n_neighbors": list(right)}, cv=KFold(5))
    search.fit(cifar["x_train"][:5000], cifar["y_train"][:5000])
    assert np.rint(1000 * fold_scores(search).T).tolist() == list(right.values())
    assert search.score(cifar["x_test"][:500], cifar["y_test"][:500]) == 141 / 500


def test_a_foreign_estimator_is_refused():
    with pytest.raises(InputError, match="GridSearchCV"):
        SearchCV(LogisticRegression(), {"C": [1]}).fit(X, y)


@parametrize_with_checks(
    [
        SearchCV(KNNClassifier(), {"n_neighbors": [1, 3]}, cv=2),
        SearchCV(SoftmaxClassifier(), {"alpha": [0.01, 0.1]}, cv=2),
    ]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [SoftmaxClassifier, NetClassifier])
def test_a_rate_that_diverges_ranks_last_with_no_score(kind):
    estimator = kind(solver="sgd", alpha=1.0, max_iter=60 if kind is SoftmaxClassifier else 2, random_state=0)
    with pytest.warns(RuntimeWarning, match="Candidate 0 has no score"):
        search = SearchCV(estimator, {"learning_rate": [1e9, 1e-3]}, cv=2).fit(X, y)
    assert np.isnan(search.cv_results_["mean_test_score"]).tolist() == [True, False]
    assert search.best_params_ == {"learning_rate": 1e-3}


def test_the_folds_of_a_linear_search_go_to_the_executor():
    search = SearchCV(SoftmaxClassifier(tol=1e-8), {"alpha": [0.1, 10]}, cv=3)
    local = fold_scores(search.fit(X, y))
    with ThreadPoolExecutor(1) as pool, patch.object(pool, "submit", wraps=pool.submit), use_executor(pool):
        np.testing.assert_array_equal(fold_scores(search.fit(X, y)), local)
        assert pool.submit.call_count == 3


def test_several_labels_are_searched_as_scikit_learn_searches_them():
    Y, grid = (X[:, :3] > np.median(X[:, :3], axis=0)).astype(int), {"n_neighbors": [1, 9]}
    ours, theirs = (search(KNNClassifier(), grid, cv=3).fit(X, Y) for search in (SearchCV, GridSearchCV))
    np.testing.assert_array_equal(fold_scores(ours), fold_scores(theirs))
    assert ours.oof_predictions_.shape == Y.shape
    assert SearchCV(KNNClassifier(), grid, cv=3).fit(X, Y, groups=np.arange(len(Y)) // 5).best_score_ > 0.2
