"""Heat maps: which parts of an image made a model's answer.

A patch's heat is how much of the score for a class goes when the patch is left out of the features.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from pixelfit.data.feature_table import Block
from pixelfit.data.images.decoding import decode
from pixelfit.data.images.levels import Levels
from pixelfit.data.images.stored import UnreadableImage
from pixelfit.data.items import Images, Items, Skipped
from pixelfit.features.backbone import Backbone
from pixelfit.features.extraction import check_bands
from pixelfit.features.framing import Framing
from pixelfit.model.patch_scores import patch_scores
from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.progress import progress_bar
from pixelfit.runtime.text import label_names, quoted
from pixelfit.runtime.threads import stream_threads
from pixelfit.targets.calibration import best_class

if TYPE_CHECKING:
    from pixelfit.model.model import Model

BLUR = 0.8  # in patches. With less, the peak falls on the rim of a pasted object, and often just outside it.
# An overlay's red, green, blue and opacity, from no heat to the most. The cold parts are only dimmed, and
# the colours grow steadily lighter, so that they keep their order for any kind of colour vision.
COLOURS = {
    0.0: (10, 10, 40, 0.45),
    0.2: (40, 15, 90, 0.42),
    0.45: (190, 40, 110, 0.42),
    0.75: (250, 130, 30, 0.48),
    1.0: (255, 245, 130, 0.55),
}


@dataclass(frozen=True, eq=False)
class Explanation:
    """What a model makes of one image."""

    image: Image.Image  # upright. A large one is reduced, and each side by a factor of its own.
    probabilities: NumpyArray  # (C,)
    given: list[int]  # the classes that the answer names, the most probable first
    heat: NumpyArray  # (C, h, w), a map for each class

    @property
    def answer(self) -> int:
        """The first class given or, where an image gets none of several labels, the most probable."""
        return self.given[0] if self.given else int(best_class(self.probabilities[None])[0])


def can_explain(model: "Model") -> bool:
    """Whether `model` has heat maps."""
    return isinstance(model.extractor, Backbone) and model.extractor.can_trace


def explain(model: "Model", items: Items, label: Any = None) -> NumpyArray:
    """`heat_maps` of every input that was given, for the class `label` or for each one's answer."""
    items.refuse_skipped()
    return heat_maps(model, items, None if label is None else [class_index(model, label)] * len(items))


def class_index(model: "Model", label: Any) -> int:
    """The place of `label` among the model's classes."""
    (name,) = label_names(np.array([label]))
    if name not in model.class_names:
        raise InputError(
            f"The model has no label {quoted([name])}. Choose one of {quoted(model.class_names)}."
        )
    return model.class_names.index(name)


def heat_maps(model: "Model", items: Items, classes: Sequence[int] | Indices | None = None) -> NumpyArray:
    """(N, h, w) float32: how much each part of each image speaks for its class in `classes`, or its answer.

    The cells tile the whole upright image. Heat is negative where a part speaks against the class.
    """
    maps = []
    for row, found in enumerate(explanations(model, items)):
        if isinstance(found, Skipped):
            replace(items, skipped=(found,)).refuse_skipped()
        else:
            maps.append(found.heat[found.answer if classes is None else classes[row]].copy())
    return np.stack(maps) if maps else np.empty((0, 0, 0), np.float32)


def explanations(model: "Model", items: Items) -> Iterator[Explanation | Skipped]:
    """Each image's explanation in turn, or why it cannot be read. Each takes one pass of the backbone."""
    backbone = backbone_of(model)
    read = _reader(items, backbone)

    def of_row(row: int) -> Explanation | Skipped:
        try:
            return _explanation(model, backbone, read(row))
        except UnreadableImage as error:
            return Skipped(items.names[row], error.reason)

    with progress_bar("Making heat maps", len(items)) as advance:
        for found in stream_threads(of_row, range(len(items))):
            yield found
            advance(1)


def overlay(image: Image.Image, heat: NumpyArray) -> Image.Image:
    """An RGB copy of `image`, which glows where its (h, w) map is hottest and is dimmed elsewhere."""
    smooth = Image.fromarray(np.asarray(heat, np.float32)).resize(image.size, Image.Resampling.BICUBIC)
    warmth = np.maximum(np.asarray(smooth), 0)
    steps = Image.fromarray((255 * warmth / (warmth.max() or 1)).astype(np.uint8))
    ramps = np.transpose(list(COLOURS.values())) * [[1], [1], [1], [255]]
    tables = (np.interp(np.linspace(0, 1, 256), list(COLOURS), ramp).round().tolist() for ramp in ramps)
    glow = Image.merge("RGBA", [steps.point(table) for table in tables])
    return Image.alpha_composite(image.convert("RGBA"), glow).convert("RGB")


def backbone_of(model: "Model") -> Backbone:
    """The backbone through which `model` is explained, or an error that says why there is none."""
    extractor = model.extractor
    if not isinstance(extractor, Backbone):
        raise InputError(
            f"The model was trained on {extractor.name}, and heat maps need a backbone. "
            "Train it on images with --features dinov2-small."
        )
    if not extractor.can_trace:
        raise InputError(
            f"{extractor.name} gives no grid of patches, so its features have no place in the image. Train "
            "on an output that holds its tokens or its feature map, as in --features FILE.onnx:OUTPUT."
        )
    return extractor


def _reader(items: Items, backbone: Backbone) -> Callable[[int], Image.Image]:
    """From an item's row to its image, decoded as it is for a prediction."""
    source, framing, levels = items.source, backbone.framing, backbone.levels
    if not isinstance(source, Images):
        raise InputError("The input holds vectors, and a heat map is made from an image. Give the images.")
    check_bands(source.bands, backbone)
    pictures = source.pictures
    if not isinstance(pictures, np.ndarray):
        return lambda row: decode(pictures[row], framing.at_least, levels, framing.exact).image
    ranges = levels.ranges(pictures)  # the images of one array share their black and white

    def of_array(row: int) -> Image.Image:
        picture = levels.pictures(pictures[row : row + 1], ranges[row : row + 1])[0]
        return decode(picture, framing.at_least, Levels(), framing.exact).image

    return of_array


def _explanation(model: "Model", backbone: Backbone, image: Image.Image) -> Explanation:
    trace = backbone.trace(backbone.framing.frame(image))
    tokens = None if trace.tokens is None else trace.tokens[None]
    scores = model.scores(Block(trace.features[None], tokens=tokens))
    probabilities, (given,) = (
        model.rule.probabilities(scores)[0],
        model.rule.chosen(model.rule.decide(scores)),
    )

    heat = np.sum([patch_scores(member, trace) for member in model.members], axis=0)
    if model.rule.exclusive:  # what lifts all the classes speaks for none
        heat -= heat.mean(axis=1, keepdims=True)
    grid = heat.T.reshape(-1, *trace.without.shape[:2])
    across, down = (
        _spreading(cells, share)
        for cells, share in zip(grid.shape[:0:-1], _shares_seen(backbone.framing, image.size), strict=True)
    )
    given.sort(key=lambda index: -probabilities[index])
    return Explanation(image, probabilities, given, (down @ grid @ across.T).astype(np.float32))


def _shares_seen(framing: Framing, size: tuple[int, int]) -> tuple[float, float]:
    """How much of an image's width, and of its height, lies in the frame."""
    if not framing.shorter:
        return 1, 1
    sides = (framing.width, framing.height) if framing.stretch else size
    scale = framing.shorter / min(sides)
    return framing.width / (sides[0] * scale), framing.height / (sides[1] * scale)


def _spreading(cells: int, share: float) -> NumpyArray:
    """A matrix that blurs a line of patches and lays it on the middle `share` of a line of as many cells."""
    steps = np.arange(cells)
    blur = np.exp(-0.5 * ((steps[:, None] - steps) / BLUR) ** 2)
    starts = cells * (1 - share) / 2 + share * steps
    overlap = np.minimum(steps[:, None] + 1, starts + share) - np.maximum(steps[:, None], starts)
    return np.asarray(np.maximum(overlap, 0) / share @ (blur / blur.sum(axis=1).max()))
