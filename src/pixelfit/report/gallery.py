"""Items on the page, and the mistakes among them, each beside its nearest neighbours."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pixelfit.data.feature_table import Block, FeatureTable
from pixelfit.data.items import Items
from pixelfit.data.lazy import RowNumbers
from pixelfit.features.restore import parse_description
from pixelfit.model import Model
from pixelfit.neighbors import nearest
from pixelfit.report.contents import Report, Scored
from pixelfit.report.paths import ShortPaths
from pixelfit.report.pictures import ItemPictures, Picture, pixel_shape
from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.runtime.threads import map_threads
from pixelfit.targets import Targets

CASES = 6
NEIGHBORS = 3  # with the item itself, a row that fits a phone


@dataclass(frozen=True, eq=False)
class LabelledItems:
    """Items with all that the page shows of them: a name, labels and a picture."""

    pictures: ItemPictures
    classes: list[str]
    targets: Targets
    paths: ShortPaths


class Shown(NamedTuple):
    """One item on the page."""

    among: LabelledItems
    row: int

    @property
    def name(self) -> str:
        return self.among.paths.path(self.among.pictures.items.names[self.row])

    @property
    def label(self) -> str:
        """All its labels."""
        (flags,) = self.among.targets.take(np.array([self.row])).matrix()
        return ", ".join(self.among.classes[label] for label in np.flatnonzero(flags == 1)) or "(no label)"

    @property
    def picture(self) -> Picture | None:
        return self.among.pictures.picture(self.row)


class Answer(NamedTuple):
    """What the model made of one class, for one item."""

    subject: Shown
    label: int
    probability: float

    @property
    def class_name(self) -> str:
        return self.subject.among.classes[self.label]


class Case(NamedTuple):
    """A wrong answer, and the items that are most like its subject."""

    answer: Answer
    neighbors: list[Shown]


@dataclass(frozen=True, eq=False)
class Gallery:
    """The items of one report."""

    model: Model
    parts: dict[Scored, LabelledItems]
    training: LabelledItems | None  # an evaluation has these only if the model holds them

    def shown(self, part: Scored, row: int) -> Shown:
        """The item at `row` of all those in `part`."""
        return Shown(self.parts[part], int(row))

    def answer(self, part: Scored, row: int, label: int) -> Answer:
        """For `row` of the part's assessment."""
        probability = float(part.answers.probability_of(label)[row])
        return Answer(self.shown(part, part.rows[row]), int(label), probability)

    def cases(self, part: Scored, rows: Indices) -> list[Case]:
        """The first of these `rows` of the part's assessment, which has one class an item."""
        rows, answers = rows[:CASES], part.answers
        return [
            Case(
                Answer(self.shown(part, part.rows[row]), answers.predicted[row], answers.confidence[row]),
                near,
            )
            for row, near in zip(rows, self.neighbors(part, part.rows[rows]), strict=True)
        ]

    def neighbors(self, part: Scored, rows: Indices) -> list[list[Shown]]:
        """For each of the part's items at `rows`, the nearest training items, or else others of the part."""
        if not len(rows):
            return []
        known = self.training or self.parts[part]
        X, queries = self._vectors(known.pictures.table.block), self._vectors(part.table.block.take(rows))
        _, found = nearest(X, queries, min(NEIGHBORS + 1, len(X)))
        return [
            [near for other in others if (near := Shown(known, other)) != self.shown(part, row)][:NEIGHBORS]
            for row, others in zip(rows, found.tolist(), strict=True)
        ]

    def _vectors(self, block: Block) -> NumpyArray:
        return self.model.filled(block)[:, : parse_description(self.model.features).first_columns]


def gallery_of(report: Report, paths: ShortPaths) -> Gallery:
    features = report.model.features
    parts = {
        part: LabelledItems(ItemPictures(part.items, part.table, features), part.classes, part.targets, paths)
        for part in report.parts
    }
    own = parts[report.scored]
    return Gallery(report.model, parts, own if report.choice else _held_by(report.model, own))


def decode_pictures(values: Iterable[object]) -> None:
    """On every core, read the pictures of all the items in some nested lists and tuples."""

    def items_in(value: object) -> set[Shown]:
        if isinstance(value, Shown):
            return {value}
        return set().union(*map(items_in, value)) if isinstance(value, list | tuple) else set()

    map_threads(lambda item: item.picture, list(items_in(list(values))))


def _held_by(model: Model, like: LabelledItems) -> LabelledItems | None:
    """The training images inside a model, which only nearest neighbours on plain pixels has."""
    for member in model.members:
        if (
            (held := member.classifier.training_rows)
            and not member.projection
            and pixel_shape(model.features)
        ):
            table = FeatureTable.of(Block(held[0]))
            pictures = ItemPictures(Items(RowNumbers(range(len(table))), table), table, model.features)
            return replace(like, pictures=pictures, targets=replace(like.targets, y=held[1].y))
    return None
