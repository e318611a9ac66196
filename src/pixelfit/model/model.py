"""A trained model: images or rows in, labels and calibrated probabilities out."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from pixelfit.classifiers.knn import StoredNeighbors
from pixelfit.classifiers.stack import AffineStack
from pixelfit.data import align_columns, read_inputs
from pixelfit.data.items import Part, Skipped
from pixelfit.features import Extractor, extract, restore_extractor
from pixelfit.model.calibration import Calibration
from pixelfit.model.familiarity import Familiarity
from pixelfit.model.labels import label_names
from pixelfit.runtime.arrays import Numbers
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.resources import resources


@dataclass(frozen=True)
class Predictions:
    """What a model says of N items, and the items that it could not read."""

    items: Sequence[str]
    paths: Sequence[Path] | None  # where the items are image files
    classes: Numbers  # (C,)
    probabilities: Numbers  # (N, C)
    unfamiliar: Numbers  # (N,) flags
    skipped: tuple[Skipped, ...]

    @property
    def labels(self) -> Numbers:
        return np.asarray(self.classes[self.probabilities.argmax(axis=1)])

    @property
    def confidence(self) -> Numbers:
        return np.asarray(self.probabilities.max(axis=1))


@dataclass(frozen=True, repr=False, eq=False)
class Model:
    """Its methods take image files, folders, data sets or arrays, alone or in a list."""

    classes: Numbers  # (C,) sorted, in the type of the training labels
    features: dict[str, Any]  # the description of the extractor
    classifier: AffineStack | StoredNeighbors
    calibration: Calibration
    familiarity: Familiarity
    columns: tuple[str, ...] | None = None  # of the table that it was trained on
    weights: Path | None = None  # where the backbone is, if not where it was in training
    device: str = "cpu"

    def __repr__(self) -> str:
        return f"Model(features={self.features['name']!r}, classes={self.class_names})"

    @property
    def class_names(self) -> list[str]:
        return label_names(self.classes)

    @cached_property
    def extractor(self) -> Extractor:
        return restore_extractor(self.features, self.weights, self.device)

    def predict(self, inputs: Any, *, executor: Executor | None = None, progress: bool = False) -> Numbers:
        """The label of each input."""
        return np.asarray(self.classes[self._scores(inputs, executor, progress).argmax(axis=1)])

    def predict_proba(
        self, inputs: Any, *, executor: Executor | None = None, progress: bool = False
    ) -> Numbers:
        """(N, C) calibrated probabilities, in the order of `classes`."""
        return self.calibration.probabilities(self._scores(inputs, executor, progress))

    def classify(
        self,
        inputs: Any,
        *,
        label_column: str | None = None,
        executor: Executor | None = None,
        progress: bool = False,
    ) -> Predictions:
        """All that `pixelfit predict` writes. An unreadable image is skipped and named, not an error."""
        with resources(executor=executor, progress=progress):
            source = read_inputs(inputs, label_column=label_column)
            rows = self.rows(source)
            X = np.asanyarray(rows.inputs)
            probabilities = self.calibration.probabilities(self.classifier.scores(X))
            flags = self.familiarity.unfamiliar(X)
        files = all(isinstance(image, Path) for image in source.inputs)
        paths = [Path(item) for item in rows.items] if files else None
        return Predictions(rows.items, paths, self.classes, probabilities, flags, rows.skipped)

    def rows(self, part: Part) -> Part:
        """`part` with its inputs turned into the rows that the classifier takes."""
        return extract(align_columns(part, self.columns), [self.extractor])[0]

    def _scores(self, inputs: Any, executor: Executor | None, progress: bool) -> Numbers:
        with resources(executor=executor, progress=progress):
            rows = self.rows(read_inputs(inputs))
            if rows.skipped:  # leaving one out would shift every later answer onto the wrong input
                item, reason = rows.skipped[0]
                raise InputError(
                    f"Cannot read {item}: {reason}. `classify` skips such inputs and names them."
                )
            return self.classifier.scores(np.asanyarray(rows.inputs))
