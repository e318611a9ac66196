"""Images to features, as a scikit-learn transformer."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from pixelfit.data import read_inputs
from pixelfit.data.items import Items, Request
from pixelfit.features import FeatureOptions, choose_extractor, extract, restore_extractor
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.jobs import choose_compute


class Embedder(TransformerMixin, BaseEstimator):
    """From paths, bytes, Pillow images or image arrays to one row of features each.

    features, size, precision, crop, pool, bands: as for `pixelfit train`, but one kind of features.
    device: "cpu", "cuda" or "cuda:N".

    `fit` learns only the size of the training images and, for instrument images, their black and white.
    Features of files are cached, so each fold of a cross-validation does not make them again.
    """

    def __init__(
        self,
        features: str = "auto",
        *,
        size: int | None = None,
        precision: str | None = None,
        crop: str | None = None,
        pool: str | None = None,
        bands: Any = None,
        device: str = "cpu",
    ) -> None:
        self.features = features
        self.size = size
        self.precision = precision
        self.crop = crop
        self.pool = pool
        self.bands = bands
        self.device = device

    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose the features that suit these images. `y` is ignored."""
        options = FeatureOptions(self.features, self.precision, self.crop, self.pool, self.size)
        extractor = choose_extractor(self._read(X), options, choose_compute(self.device).device)
        self.description_ = extractor.describe()
        return self

    def transform(self, X: Any) -> NumpyArray:
        """(N, D) features. An image that cannot be read is an error, since every row must have its own."""
        check_is_fitted(self, "description_")
        extractor = restore_extractor(self.description_, device=self.device)
        items, table = extract(self._read(X), [extractor], choose_compute(self.device))
        items.refuse_skipped()
        return np.asarray(table.block.rows)

    def get_feature_names_out(self, input_features: Any = None) -> NumpyArray:
        """The name of the features, and each column's number."""
        check_is_fitted(self, "description_")
        name, count = self.description_["name"], self.description_["n_features"]
        return np.array([f"{name}_{column}" for column in range(count)], object)

    def _read(self, X: Any) -> Items:
        # One column of paths is what `ColumnTransformer` gives.
        if getattr(X, "ndim", 0) == 2 and X.shape[1] == 1:
            X = np.asarray(X)[:, 0]
        return read_inputs(X, Request(bands=self.bands))
