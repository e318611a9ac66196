"""scikit-learn's conventions, met once for all four classifiers."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags, check_array
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from pixelfit.classifiers.task import ClassWeight, Family, Task
from pixelfit.linalg.rows import as_rows
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.jobs import choose_compute
from pixelfit.targets import LabelSets, OneClass, Targets


class FamilyEstimator(ClassifierMixin, BaseEstimator):
    """Turns what users pass into a `Task` and settings, and hands both to a family."""

    _family: ClassVar[Family[Any, Any]]
    class_weight: Mapping[Any, float] | str | None
    device: str
    _kind: type[Targets]  # of the y that was fitted

    def predict(self, X: ArrayLike) -> NumpyArray:
        """The label of each row. Equal scores go to the first class in sorted order.

        After an (N, C) `y`, which gives each row any number of labels, the answer is (N, C) of 0 and 1.
        """
        return self._answers(self._scores(X))

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of rows that are right. With several labels, a row must be right in all that is known."""
        predicted = self.predict(X)
        return float(accuracy_score(as_predicted(y, predicted), predicted, sample_weight=sample_weight))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _answers(self, scores: NumpyArray) -> NumpyArray:
        """What `scores` decide, in the values that `y` used."""
        return np.asarray(self._y_values.take(self._kind.decide(scores)))

    def _settings(self, classes: NumpyArray) -> Any:
        """This estimator's parameters, checked, as its family's settings."""
        raise NotImplementedError

    def _fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        task = self._task(X, y, sample_weight)
        self.fitted_ = self._family.fit(task, self._settings(self.classes_))
        return self

    def _scores(self, X: ArrayLike) -> NumpyArray:
        check_is_fitted(self, "fitted_")
        return np.asarray(self.fitted_.scores(self._rows(X, reset=False), choose_compute(self.device)))

    def _task(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Task:
        """Check the training data, and record `classes_` and `n_features_in_`."""
        compute = choose_compute(self.device)
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        rows = self._rows(X, reset=True)
        targets, self.classes_, self._y_values = read_y(y)
        self._kind = type(targets)
        if len(targets) != len(rows):
            raise InputError(f"X has {len(rows):,} rows but y has {len(targets):,} labels.")
        return Task(rows, targets, _checked(sample_weight, len(rows)), compute)

    def _rows(self, X: Any, reset: bool) -> NumpyArray:
        if not issparse(X) and not hasattr(X, "columns"):
            X = np.asanyarray(X)
            X = X.reshape(len(X), np.prod(X.shape[1:])) if X.ndim > 2 else X
        return as_rows(validate_data(self, X, reset=reset, dtype="numeric", ensure_all_finite=False))

    def _class_weight(self, classes: NumpyArray) -> ClassWeight:
        given = self.class_weight
        if given is None:
            return None
        if given in ("balanced", "rare"):
            return "balanced" if given == "balanced" else "rare"
        if not isinstance(given, Mapping):
            raise InputError(
                f'class_weight is {given!r}. Give None, "balanced", "rare" or a dict of weights.'
            )
        labels = classes.tolist()
        if (unknown := set(given) - set(labels)) and not set(labels) <= set(given):
            raise InputError(f"class_weight names {unknown.pop()!r}, which is not a class in y.")
        weights = [given.get(label, 1.0) for label in labels]
        _checked(weights, len(labels), "class_weight")
        return tuple(map(float, weights))


def read_y(y: Any) -> tuple[Targets, NumpyArray, NumpyArray]:
    """The targets in `y`, its classes, and the value that stands in `y` for each answer.

    Two or more columns are several labels a row, and the classes are the columns' numbers.
    """
    y = y.toarray() if issparse(y) else y
    table = np.asarray(y)
    if table.ndim != 2 or table.shape[1] < 2:
        labels = column_or_1d(y, warn=True)
        if labels.dtype.kind not in "biuSU":
            check_classification_targets(labels)
        classes, indices = np.unique(labels, return_inverse=True)
        return OneClass(indices, len(classes)), classes, classes
    matrix = check_array(y, dtype=np.float32, ensure_all_finite=False, input_name="y")
    if (others := np.argwhere((matrix != 0) & (matrix != 1) & ~np.isnan(matrix))).size:
        row, column = others[0]
        raise InputError(
            f"y holds {matrix[row, column]:g} in row {row}, column {column}. A y with several columns takes "
            "1 where a row has that column's label, 0 where it does not, and NaN where nobody knows."
        )
    values = np.array([0, 1], table.dtype if table.dtype.kind in "biuf" else int)
    return LabelSets(matrix, matrix.shape[1]), np.arange(matrix.shape[1]), values


def as_predicted(y: Any, predicted: NumpyArray) -> Any:
    """`y` with the `predicted` answer in each cell that nobody knows, which scikit-learn could not score."""
    table = np.asarray(y)
    may_have_gaps = table.dtype.kind == "f" and table.shape == predicted.shape and table.ndim == 2
    return np.where(np.isnan(table), predicted, table) if may_have_gaps else y


def _checked(weights: ArrayLike | None, count: int, name: str = "sample_weight") -> NumpyArray | None:
    if weights is None:
        return None
    array = np.asarray(weights, np.float64)
    if array.shape != (count,):
        raise InputError(f"{name} has shape {array.shape}. It needs one weight for each of {count:,} rows.")
    if not np.isfinite(array).all() or array.min() < 0:
        raise InputError(f"{name} holds a negative, infinite or NaN weight.")
    if not array.any():
        raise InputError(f"Every weight in {name} is zero. At least one must be positive.")
    return array
