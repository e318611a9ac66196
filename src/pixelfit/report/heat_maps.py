"""Heat maps of a few answers, as pictures."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pixelfit.data.items import Images, Items
from pixelfit.model import Model
from pixelfit.model.heat_maps import heat_maps, overlay
from pixelfit.report.gallery import Answer
from pixelfit.report.pictures import Picture, picture_of
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.progress import silence


class Explained(NamedTuple):
    answer: Answer
    heat: Picture  # laid over the image


def explained(model: Model, answers: Sequence[Answer]) -> list[Explained]:
    """Of `answers` on one part, those whose images are still to be had, if the model has heat maps."""
    if not answers:
        return []
    pictures = answers[0].subject.among.pictures
    images = [(answer, image) for answer in answers if (image := pictures.original(answer.subject.row))]
    if not images:
        return []
    rows = np.array([answer.subject.row for answer, _ in images])
    items = pictures.items.take(rows)
    if not isinstance(items.source, Images):  # features that were made earlier
        items = Items(items.names, Images([pictures.source(row) for row in rows]))
    try:
        with silence():
            maps = heat_maps(model, items, [answer.label for answer, _ in images])
    except InputError:  # it is not on a backbone, or the backbone's weights are gone
        return []
    return [
        Explained(answer, picture_of(overlay(image, heat)))
        for (answer, image), heat in zip(images, maps, strict=True)
    ]
