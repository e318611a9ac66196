"""`SearchCV`: `GridSearchCV` for pixelfit's estimators, sharing work across folds and values."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import rankdata
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.metrics import accuracy_score, balanced_accuracy_score
from sklearn.model_selection import ParameterGrid, StratifiedGroupKFold, check_cv
from sklearn.utils.metadata_routing import UNUSED, MetadataRouter, MethodMapping, process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from pixelfit.classifiers.judging import mark
from pixelfit.classifiers.task import Split, Task
from pixelfit.estimators.conventions import FamilyEstimator, as_predicted
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.errors import InputError, check_choice
from pixelfit.targets import Targets

F = TypeVar("F")

_SCORINGS = {None: accuracy_score, "accuracy": accuracy_score, "balanced_accuracy": balanced_accuracy_score}


def _offers(method: str) -> Callable[[F], F]:
    offered = available_if(lambda self: hasattr(getattr(self, "best_estimator_", self.estimator), method))
    return cast(Callable[[F], F], offered)


class SearchCV(MetaEstimatorMixin, ClassifierMixin, BaseEstimator):
    """Cross-validate every point of `param_grid`, then refit the best.

    `cv`, `refit`, `cv_results_`, `best_params_`, `best_score_`, `best_index_` and `best_estimator_` are as in
    `GridSearchCV`, but for the timings: candidates share their work. `scoring` is "accuracy" or
    "balanced_accuracy". Where the test folds are a partition, `oof_predictions_` holds the best candidate's
    label for each row, from the fold that held it out.

    With scikit-learn's metadata routing on, weights go where the estimator's `set_fit_request` and
    `set_score_request` ask for them, and groups go to `cv`.
    """

    # It only passes these on, so it has no requests of its own to set.
    __metadata_request__fit: ClassVar = {"groups": UNUSED}
    __metadata_request__score: ClassVar = {"sample_weight": UNUSED}

    def __init__(
        self,
        estimator: FamilyEstimator,
        param_grid: Mapping[str, Sequence[Any]] | Sequence[Mapping[str, Sequence[Any]]],
        cv: Any = 5,
        *,
        scoring: str | None = None,
        refit: bool = True,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.cv = cv
        self.scoring = scoring
        self.refit = refit

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None, **fit_params: Any) -> Self:
        """Rows of one of `groups` share a fold. `sample_weight` weighs both the fits and the fold scores."""
        if not isinstance(self.estimator, FamilyEstimator):
            raise InputError(
                f"SearchCV searches pixelfit's four classifiers, not {type(self.estimator).__name__}. "
                "Use scikit-learn's GridSearchCV for that."
            )
        check_choice("scoring", self.scoring, _SCORINGS)
        points = list(ParameterGrid(self.param_grid))
        if any("device" in point for point in points):
            raise InputError("The device is not a value to search. Set it on the estimator.")
        fit_params, score_params, split_params = self._route(groups, fit_params)
        weights = score_params.get("sample_weight")
        reader = clone(self.estimator)
        task = reader._task(X, y, **fit_params)
        self.classes_, self.n_features_in_ = reader.classes_, reader.n_features_in_
        if hasattr(reader, "feature_names_in_"):
            self.feature_names_in_ = reader.feature_names_in_
        check_consistent_length(task.X, weights)
        splits = self._splits(task, **split_params)
        grid = [clone(self.estimator).set_params(**point)._settings(self.classes_) for point in points]

        scores, predictions = np.empty((len(grid), len(splits))), {}
        weights = np.ones(len(task.y)) if weights is None else np.asarray(weights, np.float64)
        for index, folds in reader._family.score_grid(task, splits, grid):
            scores[index] = [
                self._score_fold(task.targets.take(split.test), fold, weights[split.test])
                for split, fold in zip(splits, folds, strict=True)
            ]
            predictions[index] = [
                task.targets.decide(fold).astype(np.min_scalar_type(task.n_classes)) for fold in folds
            ]
        if np.isnan(scores).any(axis=1).all():
            raise InputError("Every candidate diverged. Search lower values of learning_rate.")

        self.cv_results_, self.n_splits_ = _results(points, scores), len(splits)
        self.best_index_ = int(self.cv_results_["rank_test_score"].argmin())
        self.best_params_ = points[self.best_index_]
        self.best_score_ = float(scores[self.best_index_].mean())
        tested = np.concatenate([split.test for split in splits])
        if np.array_equal(np.sort(tested), np.arange(len(task.y))):
            in_row_order = np.concatenate(predictions[self.best_index_])[tested.argsort()]
            self.oof_predictions_ = task.targets.rule.labels(in_row_order, self.classes_)
        elif hasattr(self, "oof_predictions_"):  # from an earlier fit
            del self.oof_predictions_
        if self.refit:
            best = clone(self.estimator).set_params(**self.best_params_)
            self.best_estimator_ = best.fit(X, y, **fit_params)
        return self

    def predict(self, X: ArrayLike) -> NumpyArray:
        """The best estimator's labels."""
        return np.asarray(self._best().predict(X))

    @_offers("predict_proba")
    def predict_proba(self, X: ArrayLike) -> NumpyArray:
        """The best estimator's probabilities."""
        return np.asarray(self._best().predict_proba(X))

    @_offers("decision_function")
    def decision_function(self, X: ArrayLike) -> NumpyArray:
        """The best estimator's scores."""
        return np.asarray(self._best().decision_function(X))

    def score(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, **params: Any
    ) -> float:
        """The best estimator's score, by `scoring`."""
        params |= _given(sample_weight=sample_weight)
        if _is_routing():
            params = process_routing(self, "score", **params).scorer.score
        predicted = self.predict(X)
        return float(_SCORINGS[self.scoring](as_predicted(y, predicted), predicted, **params))

    def get_metadata_routing(self) -> Any:
        """Where scikit-learn sends metadata, such as weights and groups, when its routing is on."""
        fitting = MethodMapping().add(caller="fit", callee="fit")
        scoring = MethodMapping().add(caller="fit", callee="score").add(caller="score", callee="score")
        return (
            MetadataRouter(owner=type(self).__name__)
            .add(estimator=self.estimator, method_mapping=fitting)
            .add(scorer=self.estimator, method_mapping=scoring)
            .add(splitter=self.cv, method_mapping=MethodMapping().add(caller="fit", callee="split"))
        )

    def _route(self, groups: ArrayLike | None, params: dict[str, Any]) -> tuple[dict[str, Any], ...]:
        """The keywords for the fits, for the scores of the folds, and for the splitter."""
        grouping = _given(groups=groups)
        if not _is_routing():
            return params, params, grouping
        if self._chooses_splitter():  # a number of folds can request nothing
            routed = process_routing(self, "fit", **params)
            return routed.estimator.fit, routed.scorer.score, grouping
        routed = process_routing(self, "fit", **params, **grouping)
        return routed.estimator.fit, routed.scorer.score, routed.splitter.split

    def _chooses_splitter(self) -> bool:
        return isinstance(self.cv, int | np.integer | None)

    def _best(self) -> Any:
        check_is_fitted(self, "best_estimator_", msg="Call fit, with refit=True, before using this %(name)s.")
        return self.best_estimator_

    def _splits(self, task: Task, groups: ArrayLike | None = None, **params: Any) -> list[Split]:
        grouped = groups is not None and self._chooses_splitter()
        y = task.targets.strata() if grouped else np.nan_to_num(task.y)
        cv = StratifiedGroupKFold(self.cv or 5) if grouped else check_cv(self.cv, y, classifier=True)
        rows = np.arange(len(task.y))  # indexing it takes masks and lists alike
        return [Split(rows[train], rows[test]) for train, test in cv.split(task.X, y, groups, **params)]

    def _score_fold(self, held_out: Targets, scores: NumpyArray, weights: NumpyArray) -> float:
        """As scikit-learn scores it: a row is right only if nothing in its answer is wrong."""
        if (marks := mark(held_out, scores)) is None:
            return np.nan
        classes = held_out.strata() if self.scoring == "balanced_accuracy" else np.zeros(len(held_out))
        members = [classes == label for label in np.unique(classes[weights > 0])]
        return float(np.mean([np.average(marks[1, own] == 0, weights=weights[own]) for own in members]))


def _is_routing() -> bool:
    return bool(get_config()["enable_metadata_routing"])


def _given(**params: Any) -> dict[str, Any]:
    return {name: value for name, value in params.items() if value is not None}


def _results(points: list[dict[str, Any]], scores: NumpyArray) -> dict[str, Any]:
    results: dict[str, Any] = {"params": points}
    for index, point in enumerate(points):
        for name, value in point.items():
            if (key := f"param_{name}") not in results:
                results[key] = np.ma.MaskedArray(np.empty(len(points), object), mask=True)
            results[key][index] = value
    results |= {f"split{fold}_test_score": column for fold, column in enumerate(scores.T)}
    return results | {
        "mean_test_score": scores.mean(axis=1),
        "std_test_score": scores.std(axis=1),
        "rank_test_score": rankdata(-np.nan_to_num(scores.mean(axis=1), nan=-1), "min").astype(np.int32),
    }
