"""One photo, for the labelling page: its picture, its heat map, and what the model makes of it."""

from typing import Any

import numpy as np
from PIL import Image

from pixelfit.data.items import Images
from pixelfit.features.backbone import Backbone
from pixelfit.labelling.pictures import LARGE_SIDE, Pictures
from pixelfit.labelling.snapshot import Snapshot
from pixelfit.model.heat_maps import heat_maps, overlay
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.text import printable
from pixelfit.runtime.threads import use_threads

MOST_CLASSES = 5  # whose probabilities are shown
SMALLEST_HEAT_MAP = 448  # pixels. A smaller photo is enlarged first, so that its map is smooth.


def details(state: Snapshot, photo: int) -> dict[str, Any]:
    """Its name, and its likeliest classes."""
    likeliest = []
    if (model := state.model) and state.embedded.ready[photo]:
        place = np.flatnonzero(model.photos == photo)  # a labelled photo is judged by the other labels
        (chances,) = model.rule.probabilities(
            model.held_out_scores[place] if len(place) else model.scores[[photo]]
        )
        likeliest = [
            (model.classes[column], chances[column]) for column in np.argsort(-chances)[:MOST_CLASSES]
        ]
    has_heat = bool(likeliest) and _can_explain(state)
    return {"name": printable(state.collection.name(photo)), "likeliest": likeliest, "hasHeat": has_heat}


def with_heat(state: Snapshot, pictures: Pictures, photo: int, number: int) -> Image.Image | None:
    """The photo, glowing where it speaks for the class `number`."""
    model, extractor, projection = state.model, state.embedded.extractor, state.embedded.projection
    if not (model and extractor and projection and number in model.classes and _can_explain(state)):
        raise InputError("There is no heat map for this class yet. Label some photos of it first.")
    if (image := pictures.image(photo, LARGE_SIDE)) is None:
        return None
    items = state.collection.take(np.array([photo]))
    with use_threads(1):
        explainer = model.for_heat_maps(
            [state.labels.classes[n] for n in model.classes], extractor, projection
        )
        (heat,) = heat_maps(explainer, items, [model.classes.index(number)])
    scale = -(-SMALLEST_HEAT_MAP // max(image.size))
    return overlay(image.resize((scale * image.width, scale * image.height)), heat)


def _can_explain(state: Snapshot) -> bool:
    extractor = state.embedded.extractor
    has_images = isinstance(state.collection.items.source, Images)
    return has_images and isinstance(extractor, Backbone) and extractor.can_trace
