"""The items worth a look: mistakes and suspect labels beside their neighbours, and copies side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pixelfit.model import Model
from pixelfit.neighbors import nearest
from pixelfit.report.contents import Report, Scored
from pixelfit.report.pictures import ItemPictures, Picture
from pixelfit.runtime.arrays import Indices
from pixelfit.runtime.threads import map_threads

CASES = 8
NEIGHBORS = 3  # with the item itself, a row that fits a phone
SETS = 6
COPIES_A_SET = 4


class LabelledItems(NamedTuple):
    """Items that have labels and pictures."""

    pictures: ItemPictures
    classes: Sequence[str]
    y: Indices


class Shown(NamedTuple):
    """One item on the page."""

    labelled: LabelledItems
    row: int

    @property
    def item(self) -> str:
        return self.labelled.pictures.items.names[self.row]

    @property
    def label(self) -> str:
        return self.labelled.classes[int(self.labelled.y[self.row])]

    @property
    def picture(self) -> Picture | None:
        return self.labelled.pictures.picture(self.row)


class Case(NamedTuple):
    """A wrong answer."""

    subject: Shown
    predicted: str
    confidence: float
    neighbors: list[Shown]


class Copies(NamedTuple):
    """One picture that occurs `size` times."""

    shown: list[Shown]
    size: int

    @property
    def disagree(self) -> bool:
        return len({copy.label for copy in self.shown}) > 1


@dataclass(frozen=True)
class Gallery:
    mistakes: list[Case]  # of the test part, where there is one
    suspects: list[Case]  # of the training part, where they are not `mistakes` themselves
    neighbors_trained: bool  # whether the neighbours are training items, or others of the evaluated ones
    duplicates: list[Copies]  # those whose labels disagree first
    n_duplicates: int
    n_disagreeing: int
    test_copies: list[Copies]  # each a test item, then its original


def gallery(report: Report) -> Gallery:
    model, answers = report.model, report.scored.assessment
    own = _labelled(report.scored, model)
    training = own if report.choice else None
    sets = report.scored.grouping.duplicates
    disagree = [bool((own.y[rows] != own.y[rows[0]]).any()) for rows in sets]
    first_sets = sorted(range(len(sets)), key=lambda i: (not disagree[i], -len(sets[i])))[:SETS]
    duplicates = [_copies(own, sets[i]) for i in first_sets]

    if report.test:
        test = _labelled(report.test.scored, model)
        wrong = [
            (test, report.test.scored, report.test.scored.assessment.mistakes),
            (own, report.scored, answers.suspects),
        ]
        pairs = [
            Copies([Shown(test, row), Shown(own, original)], 2)
            for row, original in report.test.overlap.copies.items()
        ]
        test_copies = sorted(pairs, key=lambda pair: not pair.disagree)[:SETS]
    else:
        wrong, test_copies = [(own, report.scored, answers.mistakes)], []
    mistakes, *others = (_cases(*found, training or own, model) for found in wrong)
    suspects = others[0] if others else []

    shown = [item for case in mistakes + suspects for item in (case.subject, *case.neighbors)]
    shown += [item for copies in duplicates + test_copies for item in copies.shown]
    map_threads(lambda item: item.picture, shown)  # decodes on every core; the picturess keep the results
    return Gallery(
        mistakes, suspects, training is not None, duplicates, len(sets), sum(disagree), test_copies
    )


def _labelled(scored: Scored, model: Model) -> LabelledItems:
    pictures = ItemPictures(scored.items, scored.table, model.features)
    return LabelledItems(pictures, scored.classes, scored.targets.strata())


def _cases(
    labelled: LabelledItems, scored: Scored, rows: Indices, known: LabelledItems, model: Model
) -> list[Case]:
    """The first of `rows`, each with its nearest items among the `known` ones."""
    rows, answers = rows[:CASES], scored.assessment
    if not len(rows):
        return []
    X, queries = model.filled(known.pictures.table.block), model.filled(scored.table.block)[scored.rows[rows]]
    _, found = nearest(X, queries, min(NEIGHBORS + 1, len(X)), "euclidean")
    return [
        Case(
            Shown(labelled, int(scored.rows[row])),
            answers.classes[answers.predicted[row]],
            float(answers.confidence[row]),
            [Shown(known, other) for other in others if other != scored.rows[row] or known is not labelled][
                :NEIGHBORS
            ],
        )
        for row, others in zip(rows.tolist(), found.tolist(), strict=True)
    ]


def _copies(labelled: LabelledItems, rows: Indices) -> Copies:
    """A few of `rows`, starting with one for each of their labels."""
    first_of_label = np.sort(np.unique(labelled.y[rows], return_index=True)[1])
    chosen = dict.fromkeys([*rows[first_of_label].tolist(), *rows[:COPIES_A_SET].tolist()])
    return Copies([Shown(labelled, row) for row in list(chosen)[:COPIES_A_SET]], len(rows))
