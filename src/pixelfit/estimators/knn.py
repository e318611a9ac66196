"""k-nearest neighbours as a scikit-learn estimator."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from pixelfit.classifiers.knn import FAMILY, KNNSettings, StoredNeighbors
from pixelfit.estimators.conventions import FamilyEstimator
from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.jobs import choose_compute
from pixelfit.targets import OneClass


class KNNClassifier(FamilyEstimator):
    """Exact k-nearest neighbours. Equal distances go to the earlier row, equal votes to the first class.

    With an (N, C) `y` of 0 and 1, a row gets each label that most of its neighbours have.

    Parameters
    ----------
    n_neighbors : how many training rows vote.
    metric : "euclidean", "manhattan" or "cosine" (1 − cosine similarity).
    weights : a neighbour's vote is 1 ("uniform"), 1/distance ("distance"; neighbours at distance zero
        take the whole vote), or exp(−(distance − nearest)/temperature) ("softmax").
    temperature : in the units of the distance. The default is DINO's, for cosine.
    class_weight : None, "balanced", "rare", or a dict of class: weight. It multiplies each class's votes.
    device : "cpu", "cuda" or "torch:cpu". The answer is the same on each.
    """

    _family = FAMILY
    fitted_: StoredNeighbors

    def __init__(
        self,
        n_neighbors: int = 5,
        metric: str = "euclidean",
        weights: str = "uniform",
        temperature: float = 0.07,
        class_weight: Mapping[Any, float] | str | None = None,
        device: str = "cpu",
    ) -> None:
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.weights = weights
        self.temperature = temperature
        self.class_weight = class_weight
        self.device = device

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Keep a reference to `X`. Whatever speeds up a search is built by the first one that needs it."""
        return self._fit(X, y)

    def predict_proba(self, X: ArrayLike) -> NumpyArray:
        """(N, C) shares of the vote. With several labels a row, each side first gets half a vote more."""
        scores = self._scores(X)
        return scores if self._kind is OneClass else np.asarray(np.exp(self._kind.log_probabilities(scores)))

    def kneighbors(
        self, X: ArrayLike | None = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> tuple[NumpyArray, Indices] | Indices:
        """The (N, k) distances and training row numbers of each row's neighbours, nearest first.

        Without `X`, those of the training rows, none of which is its own neighbour.
        """
        check_is_fitted(self, "fitted_")
        settings = self.fitted_.settings
        k = (settings if n_neighbors is None else replace(settings, n_neighbors=n_neighbors)).n_neighbors
        found = self._other_rows(k) if X is None else self._neighbors(self._rows(X, reset=False), k)
        return found if return_distance else found[1]

    def _neighbors(self, rows: NumpyArray, k: int) -> tuple[NumpyArray, Indices]:
        return self.fitted_.neighbors(rows, k, choose_compute(self.device))

    def _other_rows(self, k: int) -> tuple[NumpyArray, Indices]:
        rows = self.fitted_.rows
        if k >= len(rows):
            raise InputError(f"n_neighbors is {k}, but each row has only {len(rows) - 1:,} others. Lower it.")
        distances, indices = self._neighbors(rows, k + 1)
        others = indices != np.arange(len(rows))[:, None]
        others[others.all(axis=1), -1] = False  # earlier copies crowded the row itself out
        return distances[others].reshape(-1, k), indices[others].reshape(-1, k)

    def _settings(self, classes: NumpyArray) -> KNNSettings:
        class_weight = self._class_weight(classes)
        return KNNSettings(self.n_neighbors, self.metric, self.weights, self.temperature, class_weight)
