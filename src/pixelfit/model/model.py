"""A trained model: images or rows in, labels and calibrated probabilities out."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property, reduce
from pathlib import Path
from typing import Any

import numpy as np

from pixelfit.data import align_columns
from pixelfit.data.feature_table import Block, FeatureTable
from pixelfit.data.items import Items, Request, Skipped
from pixelfit.features import Extractor, extract, restore_extractor
from pixelfit.model.familiarity import Familiarity
from pixelfit.model.filler import Filler
from pixelfit.model.fingerprints import Fingerprints
from pixelfit.model.heat_maps import can_explain, explain
from pixelfit.model.inputs import are_files, are_paths, read_for
from pixelfit.model.member import Member
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.jobs import HERE, Compute, choose_compute
from pixelfit.runtime.progress import show_progress
from pixelfit.runtime.text import label_names
from pixelfit.targets.assessment import LABEL_JOINT
from pixelfit.targets.rule import Rule


@dataclass(frozen=True, repr=False)
class Predictions:
    """What a model says of N items, and the items that it could not read."""

    items: Sequence[str]
    paths: Sequence[Path] | None  # where the items are image files
    classes: NumpyArray  # (C,)
    probabilities: NumpyArray  # (N, C)
    unfamiliar: NumpyArray  # (N,) flags
    skipped: tuple[Skipped, ...]
    answers: NumpyArray  # (N,) indices into `classes` or, with several labels an item, (N, C) flags
    rule: Rule

    def __repr__(self) -> str:
        return (
            f"Predictions(items={len(self.items):,}, skipped={len(self.skipped):,}, labels={self.labels!r})"
        )

    @property
    def labels(self) -> NumpyArray:
        return self.rule.labels(self.answers, self.classes)

    @property
    def confidence(self) -> NumpyArray:
        return self.rule.confidence(self.probabilities, self.answers)

    @property
    def chosen(self) -> list[list[int]]:
        """For each item, the indices of the classes that its answer names."""
        return self.rule.chosen(self.answers)

    @property
    def label_texts(self) -> list[str]:
        """Each answer as a label file would give it."""
        names = label_names(self.classes)
        return [LABEL_JOINT.join(names[index] for index in indices) for indices in self.chosen]


@dataclass(frozen=True, repr=False, eq=False)
class Model:
    """Its methods take paths, open files, bytes, Pillow images or arrays, alone or in a list."""

    classes: NumpyArray  # (C,) sorted, in the type of the training labels
    features: dict[str, Any]  # the description of the extractor
    members: tuple[Member, ...]  # one classifier, or the few that are averaged
    rule: Rule
    familiarity: Familiarity
    fingerprints: Fingerprints  # of the training items
    filler: Filler | None = None  # for a table's missing values
    columns: tuple[str, ...] | None = None  # the headings of the table that it was trained on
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

    @property
    def reads_tokens(self) -> bool:
        return any(member.columns is None for member in self.members)

    @property
    def holds_training_rows(self) -> bool:
        return any(member.classifier.training_rows is not None for member in self.members)

    @property
    def can_explain(self) -> bool:
        """Whether it is on a backbone whose patches have places in the frame, as `explain` needs."""
        return can_explain(self)

    def predict(self, inputs: Any, *, executor: Executor | None = None, progress: bool = False) -> NumpyArray:
        """The label of each input. With several labels an item, an (N, C) array of 0 and 1."""
        return self.rule.labels(self.rule.decide(self._score_all(inputs, executor, progress)), self.classes)

    def predict_proba(
        self, inputs: Any, *, executor: Executor | None = None, progress: bool = False
    ) -> NumpyArray:
        """(N, C) calibrated probabilities, in the order of `classes`."""
        return self.rule.probabilities(self._score_all(inputs, executor, progress))

    def classify(
        self, inputs: Any, *, executor: Executor | None = None, progress: bool = False, **reading: Any
    ) -> Predictions:
        """All that `pixelfit predict` writes. An unreadable image is skipped and named, not an error."""
        compute = choose_compute(self.device, executor)
        with show_progress(progress):
            return self.answer(*self._embed_inputs(inputs, Request(**reading), compute), compute)

    def explain(
        self, images: Any, *, label: Any = None, progress: bool = False, **reading: Any
    ) -> NumpyArray:
        """(N, h, w) heat maps: how much each part of each image speaks for the answer, or for `label`.

        With several labels an image, the default is the most probable one. A map covers its whole image.
        """
        with show_progress(progress):
            return explain(self, read_for(self.extractor, images, Request(**reading)), label)

    def embed(
        self, items: Items, compute: Compute = HERE, *, cache: bool = True
    ) -> tuple[Items, FeatureTable]:
        """The items that can be read, and the features that this model takes of them."""
        return extract(
            align_columns(items, self.columns),
            [self.extractor],
            compute,
            tokens=self.reads_tokens,
            cache=cache,
        )

    def answer(self, items: Items, table: FeatureTable, compute: Compute = HERE) -> Predictions:
        """As `classify`, for what `embed` gave."""
        scores = self.scores(table.block, compute)
        paths = list(map(Path, items.inputs)) if are_files(items) else None  # type: ignore[arg-type]
        probabilities, answers = self.rule.probabilities(scores), self.rule.decide(scores)
        flags = self.unfamiliar(table.block)
        return Predictions(
            items.names, paths, self.classes, probabilities, flags, items.skipped, answers, self.rule
        )

    def scores(self, block: Block, compute: Compute = HERE) -> NumpyArray:
        """(N, C) scores, before calibration."""
        rows = self.filled(block)
        return reduce(np.add, (member.scores(rows, block.tokens, compute) for member in self.members))

    def unfamiliar(self, block: Block) -> NumpyArray:
        """(N,) flags for the items that are unlike all the training items."""
        return self.familiarity.unfamiliar(self.filled(block)[:, : block.rows.shape[1]])

    def filled(self, block: Block) -> NumpyArray:
        """The block's rows with no value missing."""
        if self.filler is not None:
            return self.filler(block.rows)
        if block.gaps and (blank := np.isnan(block.rows).any(axis=1)).any():
            raise InputError(
                f"Row {blank.argmax()} (counting from 0) has a blank cell, and this model has no value to "
                "put there. Fill it in, or train again on a table."
            )
        return block.rows

    def _embed_inputs(self, inputs: Any, request: Request, compute: Compute) -> tuple[Items, FeatureTable]:
        """Only what came from disk is cached: a camera's frames never come again, and may be private."""
        items = read_for(self.extractor, inputs, request)
        return self.embed(items, compute, cache=are_paths(inputs) or are_files(items))

    def _score_all(self, inputs: Any, executor: Executor | None, progress: bool) -> NumpyArray:
        compute = choose_compute(self.device, executor)
        with show_progress(progress):
            items, table = self._embed_inputs(inputs, Request(), compute)
            items.refuse_skipped()
            return self.scores(table.block, compute)
