"""The classifier that is refitted after every change: softmax, on the short vectors."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pixelfit.classifiers.linear import SOFTMAX, LinearSettings
from pixelfit.classifiers.projection import Projection
from pixelfit.classifiers.stack import AffineStack
from pixelfit.classifiers.task import Split, Task
from pixelfit.data.feature_table import Block, FeatureTable
from pixelfit.features.extractor import Extractor, Vectors
from pixelfit.labelling.labels import Classes
from pixelfit.model import Model
from pixelfit.model.fingerprints import Fingerprints
from pixelfit.model.member import Member
from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.runtime.threads import use_threads
from pixelfit.selection.familiarity import fit_familiarity
from pixelfit.selection.folds import make_folds, stratified_sample
from pixelfit.selection.groups import Grouping
from pixelfit.targets import Rule, Targets
from pixelfit.targets.likelihood import best_scale

MOST_LEARNT = 5000  # labels in one fit, which then takes about a tenth of a second. `finish` learns from all.
FOLDS = 10  # so that a photo is judged by a model that has nine tenths of the labels
SETTINGS = LinearSettings()


@dataclass(frozen=True, eq=False)
class LiveModel:
    """Its work stays on the caller's thread, where it does not queue behind the embedding."""

    X: NumpyArray  # every photo's vector, by number
    photos: Indices  # the labelled ones
    targets: Targets  # of `photos`
    classes: list[int]  # the class of each column of the scores
    learnt: Indices  # the places in `photos` that it was fitted on
    classifier: AffineStack

    @cached_property
    def scores(self) -> NumpyArray:
        """(numbers, C)."""
        with use_threads(1):
            return self.classifier.scores(self.X)

    def guesses(self, photos: Indices) -> list[Classes]:
        return self.as_labels(self.scores[photos])

    def as_labels(self, scores: NumpyArray) -> list[Classes]:
        chosen = self.targets.rule.chosen(self.targets.decide(scores))
        return [tuple(sorted(self.classes[column] for column in columns)) for columns in chosen]

    def margins(self, photos: Indices) -> NumpyArray:
        """How far each photo's scores are from giving another answer."""
        return self.targets.rule.margins(self.scores[photos])

    @cached_property
    def held_out_scores(self) -> NumpyArray:
        """For each of `photos`, the scores of a model that did not learn from it."""
        scores = self.scores[self.photos]
        with use_threads(1):
            ((_, by_fold),) = SOFTMAX.score_grid(self._task, self._splits, [SETTINGS])
        for split, fold in zip(self._splits, by_fold, strict=True):
            scores[self.learnt[split.test]] = fold
        return scores

    @cached_property
    def rule(self) -> Rule:
        """It turns scores into probabilities at the temperature that suits the held-out ones."""
        temperature = best_scale(self.held_out_scores, self.targets).temperature
        return self.targets.rule.at_temperature(temperature, len(self.classes))

    def confidence(self, photos: Indices) -> NumpyArray:
        scores = self.scores[photos]
        return self.rule.confidence(self.rule.probabilities(scores), self.rule.decide(scores))

    def of_vectors(self, names: list[str]) -> Model:
        """As a model that takes the short vectors, and calls its classes by `names`."""
        task, each = self._task, np.arange(len(self.learnt))
        familiarity = fit_familiarity(task.X, task.targets, Grouping(each, each, ()), self._splits, 0)
        member = Member("softmax", self.classifier, task.X.shape[1])
        seen = Fingerprints.of(FeatureTable.of(Block(task.X)))
        features = Vectors(task.X.shape[1]).describe()
        return Model(np.array(names), features, (member,), self.rule, familiarity, seen)

    def for_heat_maps(self, names: list[str], extractor: Extractor, projection: Projection) -> Model:
        """As a model that takes images. It leaves out the scaling to unit length, which moves no heat."""
        member = Member("softmax", self.classifier, extractor.n_features, projection)
        return replace(self.of_vectors(names), features=extractor.describe(), members=(member,))

    @cached_property
    def _task(self) -> Task:
        return Task(self.X[self.photos[self.learnt]], self.targets.take(self.learnt))

    @cached_property
    def _splits(self) -> list[Split]:
        return make_folds(self._task.targets.strata(), np.arange(len(self.learnt)), FOLDS, 0)


def fit_live(
    X: NumpyArray, photos: Indices, targets: Targets, classes: list[int], seed: int
) -> LiveModel | None:
    """The model of labelled `photos`, or None if they all have the same label."""
    if not len(photos) or (targets.y == targets.y[0]).all():
        return None
    learnt = stratified_sample(targets.strata(), MOST_LEARNT, seed)
    with use_threads(1):
        classifier = SOFTMAX.fit(Task(X[photos[learnt]], targets.take(learnt)), SETTINGS)
    return LiveModel(X, photos, targets, classes, learnt, classifier)
