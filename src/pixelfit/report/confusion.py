"""Which classes are taken for which. Nothing here is C×C, since C may be thousands."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image

from pixelfit.report.pictures import data_uri
from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.targets.assessment import Assessment

TABLE_CLASSES = 12  # columns of counts that can be taken in at a glance
MAP_CELLS = 200  # a side; any more would be under two pixels each on a phone
PAIRS = 10
# Both read on the light page and on the dark one.
RIGHT_COLOUR, WRONG_COLOUR = (31, 148, 139), (217, 110, 44)


class Pair(NamedTuple):
    """Of the items with one label, how many were given one other answer."""

    label: str
    predicted: str
    times: int
    share: float


@dataclass(frozen=True)
class Confusion:
    taken_for: dict[str, str]  # each class's commonest wrong answer
    pairs: list[Pair]  # the commonest mistakes
    names: list[str]  # of the classes in the table: all, or the most confused
    counts: Indices  # a row for each of `names` as the label, a column for each as the answer
    shades: NumpyArray  # for each count, from 0 to 1
    overview: str | None  # a picture of the whole matrix, where the table is only a part
    classes_a_cell: int  # in that picture


def confusion(answers: Assessment) -> Confusion:
    names, count = answers.classes, len(answers.classes)
    support = np.bincount(answers.y, minlength=count)
    cells, times = np.unique((answers.y * count + answers.predicted)[~answers.right], return_counts=True)
    order = np.argsort(-times, kind="stable")
    mistakes = np.column_stack([*np.divmod(cells[order], count), times[order]]).tolist()

    taken_for = {names[label]: names[predicted] for label, predicted, _ in reversed(mistakes)}
    most_confused = dict.fromkeys([*(index for mistake in mistakes for index in mistake[:2]), *range(count)])
    shown = sorted(list(most_confused)[:TABLE_CLASSES])
    cell = np.full(count, len(shown))  # the classes left out share one last row and column
    cell[shown] = np.arange(len(shown))
    counts = _tally(answers, cell, len(shown) + 1)[:-1]
    pooled = -(-count // MAP_CELLS)
    return Confusion(
        taken_for,
        [Pair(names[a], names[b], n, n / support[a]) for a, b, n in mistakes[:PAIRS]],
        [names[index] for index in shown],
        counts[:, :-1],
        _shades(counts)[:, :-1],
        _overview(answers, np.arange(count) // pooled) if count > len(shown) else None,
        pooled,
    )


def _tally(answers: Assessment, cell: Indices, size: int) -> Indices:
    """The (size, size) confusion matrix, with each class counted in its `cell`."""
    return np.bincount(cell[answers.y] * size + cell[answers.predicted], minlength=size**2).reshape(
        size, size
    )


def _shades(counts: Indices) -> NumpyArray:
    """The root of each cell's share of its row, so that rare mistakes still show."""
    return np.asarray(np.sqrt(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)))


def _overview(answers: Assessment, cell: Indices) -> str:
    size = int(cell[-1]) + 1
    colours = np.where(np.eye(size, dtype=bool)[..., None], RIGHT_COLOUR, WRONG_COLOUR)
    pixels = np.dstack([colours, 255 * _shades(_tally(answers, cell, size))])
    return data_uri(Image.fromarray(pixels.astype(np.uint8)))
