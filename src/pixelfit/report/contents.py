"""What a report is made from."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pixelfit.data.feature_table import FeatureTable
from pixelfit.data.items import ColumnRole, Items, Skipped
from pixelfit.model import Model
from pixelfit.runtime.arrays import Indices
from pixelfit.selection.estimate import Estimate
from pixelfit.selection.groups import Grouping
from pixelfit.selection.overlap import Overlap
from pixelfit.selection.select import Choice
from pixelfit.targets import Targets
from pixelfit.targets.assessment import Assessment


@dataclass(frozen=True)
class Reading:
    """What the data was taken to be."""

    counts: dict[str, dict[str, int]]  # by part ("train", "test"), then by class
    sizes: dict[str, int]  # labelled items, by part
    roles: tuple[ColumnRole, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Scored:
    """Labelled items, and what the model made of those that it could fairly be scored on."""

    items: Items
    table: FeatureTable  # the model's features of them, with 16×16 thumbnails if they were ever images
    classes: list[str]  # the model's, then any that only these items have
    targets: Targets
    grouping: Grouping
    rows: Indices  # the items that were scored: row i of the assessment is item rows[i]
    assessment: Assessment | None  # None, as is the estimate, where no item could be scored
    estimate: Estimate | None

    @property
    def answers(self) -> Assessment:
        """The assessment, of a part that is known to have one."""
        assert self.assessment is not None
        return self.assessment

    @cached_property
    def groups(self) -> Indices:
        """The group of each item that was scored."""
        return self.grouping.groups[self.rows]

    @cached_property
    def conflicts(self) -> list[Indices]:
        """The sets of copies whose labels disagree."""
        matrices = ((rows, self.targets.take(rows).matrix()) for rows in self.grouping.duplicates)
        return [rows for rows, Y in matrices if ((Y == 1).any(axis=0) & (Y == 0).any(axis=0)).any()]


@dataclass(frozen=True, eq=False)
class Tested:
    """A training run's test part, and what it shares with the training items."""

    scored: Scored
    overlap: Overlap
    without_shared: float | None  # the headline figure on the rest, if some are shared and some are not
    warning: str | None  # why the test figure is outside the interval, if it is

    @property
    def figure(self) -> float:
        """The headline figure on the whole test part."""
        assert self.scored.estimate is not None
        return self.scored.estimate.headline.interval.estimate


@dataclass(frozen=True, eq=False)
class Report:
    """A training run, or with no `choice`, a saved model's evaluation on a test set."""

    model: Model
    scored: Scored  # held out in folds, for a training run
    reading: Reading
    skipped: tuple[Skipped, ...]
    notes: tuple[str, ...]  # cautions, each a whole sentence, the most pressing first
    choice: Choice | None = None
    test: Tested | None = None
    options: dict[str, Any] = field(default_factory=dict)  # of a training run
    trained_on: tuple[str, ...] = ()  # the items of an evaluation that the model had learnt from

    @property
    def noun(self) -> str:
        """What the items are."""
        return "row" if self.scored.table.thumbnails is None else "image"

    @property
    def parts(self) -> list[Scored]:
        """Its items, and then the test part if there is one."""
        return [self.scored, self.test.scored] if self.test else [self.scored]

    @property
    def measured(self) -> dict[str, Scored]:
        """Those of the parts that could be scored, by their titles."""
        titles = ("Cross-validation", "Test set") if self.choice else ("Test set",)
        return {title: part for title, part in zip(titles, self.parts, strict=False) if part.assessment}

    @property
    def main(self) -> Scored:
        """The part that the page's figures are about: the first that could be scored, if any could."""
        return next(iter(self.measured.values()), self.scored)
