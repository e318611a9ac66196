"""What is done with all the items at once: laying out the grids, and fitting the chosen candidate."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pixelfit.classifiers.families import FAMILIES
from pixelfit.classifiers.task import Task
from pixelfit.data.feature_table import FeatureTable
from pixelfit.features.extractor import Vectors
from pixelfit.features.restore import parse_description
from pixelfit.linalg.rows import is_mapped
from pixelfit.model import Model
from pixelfit.model.fingerprints import Fingerprints
from pixelfit.model.member import Member
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.errors import InputError
from pixelfit.selection.candidates import Candidate, Ingredient
from pixelfit.selection.familiarity import fit_familiarity
from pixelfit.selection.folds import Folds
from pixelfit.selection.groups import Grouping
from pixelfit.selection.search import Entry
from pixelfit.selection.settings import Settings
from pixelfit.selection.views import FittedView, View, views_of
from pixelfit.targets import Rule, Targets

# Families race where the search is long, and one fold is enough to judge by: on a backbone's features of this
# many items, on this many rows of vectors, or where there are this many items × classes.
RACE_ITEMS, RACE_ROWS, RACE_SCORES = 2000, 10_000, 1_000_000


class Fitter:
    """Holds each view as fitted on all the items. The grids are scaled by it, and the last fit uses it."""

    def __init__(self, table: FeatureTable, targets: Targets, settings: Settings) -> None:
        self._table, self._targets, self._settings = table, targets, settings
        self._extractors = {name: parse_description(block.extractor) for name, block in table.blocks.items()}
        self._views = {
            name: views_of(name, table.blocks[name], made) for name, made in self._extractors.items()
        }
        self._fitted: dict[View, FittedView] = {}

    @property
    def is_costly(self) -> bool:
        """Whether it is worth dropping the families that cannot win."""
        count, extractors = len(self._targets), self._extractors.values()
        return (
            self._has_many_scores
            or (count >= RACE_ITEMS and any(extractor.learnt for extractor in extractors))
            or (count >= RACE_ROWS and any(isinstance(extractor, Vectors) for extractor in extractors))
        )

    @property
    def _has_many_scores(self) -> bool:
        return len(self._targets) * self._targets.n_classes >= RACE_SCORES

    def entries(self, folds: Folds, class_weight: str | None) -> Iterator[Entry]:
        """Each family's default grid on each view that it can read."""
        asked = self._settings.search.models
        for name in (name for name in FAMILIES if asked is None or name in asked):
            family = FAMILIES[name].family
            views = [v for views, _ in self._views.values() for v in views if v.tokens == family.reads_tokens]
            if asked and not views:
                raise InputError(
                    f"The family {name} reads a backbone's patch tokens, and these features "
                    f"({', '.join(self._views)}) come without any. Leave it out of --models, or train on "
                    "images with --features dinov2-small and no --pool."
                )
            for view in views:
                twin = replace(view, name="standardised", standardised=True)
                if family.standardises and twin != view and twin in views:
                    continue  # it would learn the same model twice
                grid = family.default_grid(self._task(view), folds.splits, self._settings.search.seed)
                if asked is None and (self._has_many_scores or self._extractors[view.block].learnt):
                    grid = grid[: family.essential]
                yield Entry(view, name, [replace(params, class_weight=class_weight) for params in grid])

    def model(
        self, classes: NumpyArray, best: Candidate, rule: Rule, grouping: Grouping, folds: Folds
    ) -> Model:
        """`best` fitted on every item."""
        block, extractor = self._table.blocks[best.features], self._extractors[best.features]
        filler, settings = self._views[best.features][1], self._settings
        members = tuple(map(self._member, best.ingredients))
        X = block.rows if filler is None else filler(block.rows)[:, : extractor.n_features]
        first_columns = extractor.first_columns if extractor.learnt else None
        familiarity = fit_familiarity(
            X, self._targets, grouping, folds.splits, settings.search.seed, first_columns
        )
        seen = Fingerprints.of(FeatureTable.of(block, self._table.thumbnails))
        described, device = extractor.describe(), settings.compute.device
        return Model(
            classes, described, members, rule, familiarity, seen, filler, block.headings, device=device
        )

    def _member(self, ingredient: Ingredient) -> Member:
        view, family, params, weight = ingredient
        task, fitted = self._task(view), self._fitted[view]
        classifier = FAMILIES[family].family.fit(task, params)
        held = classifier.training_rows
        if (
            held
            and not is_mapped(held[0])
            and np.may_share_memory(held[0], self._table.blocks[view.block].rows)
        ):
            # It must not change with the caller's array.
            classifier = FAMILIES[family].family.fit(replace(task, X=task.X.copy()), params)
        if fitted.projection is not None and (folded := classifier.after(fitted.projection)) is not None:
            return Member(family, folded, fitted.columns, None, weight)
        return Member(family, classifier, fitted.columns, fitted.projection, weight)

    def _task(self, view: View) -> Task:
        if view not in self._fitted:
            self._fitted[view] = view.fit(
                self._table.blocks[view.block], self._targets, np.arange(len(self._targets))
            )
        return Task(self._fitted[view].X, self._targets, compute=self._settings.compute.for_job())
