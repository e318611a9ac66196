"""Items and weights as small pictures, written into the page itself."""

import base64
import io
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from pixelfit.data.feature_table import FeatureTable
from pixelfit.data.images.containers import UnreadableImage
from pixelfit.data.images.decoding import as_image, decode
from pixelfit.data.images.levels import BYTES, Levels, to_bytes
from pixelfit.data.items import Encoded, Images, Items
from pixelfit.features.description import Fields
from pixelfit.features.extractor import read_levels
from pixelfit.features.framing import Framing, thumbnail
from pixelfit.model import Model

SIDE = 144  # pure noise of this size is a 13 kB JPEG, which keeps a full page under 3 MB
LOSSLESS_PIXELS = 32 * 32  # up to here a PNG is at most 3 kB
# Mean grey levels between a file and its thumbnail. Reduced decoding costs about 1; another photo, over 20.
SAME_PICTURE = 8
WEIGHT_CLASSES = 40
WEIGHT_OUTLIERS = 0.005  # the share of a class's weights that may saturate, so that the rest show


class Picture(NamedTuple):
    uri: str
    blocky: bool  # smaller than its place on the page, so drawn as sharp pixels


@dataclass(frozen=True, eq=False)
class ItemPictures:
    """The best picture that is still to be had of each item."""

    items: Items
    table: FeatureTable
    features: dict[str, Any]  # the description of what made the rows
    _originals: dict[int, Image.Image | None] = field(default_factory=dict)
    _pictures: dict[int, Picture | None] = field(default_factory=dict)

    def picture(self, row: int) -> Picture | None:
        """None for a vector that was never an image."""
        if row not in self._pictures:
            image = self.original(row) or self._remembered(row)
            self._pictures[row] = None if image is None else picture_of(image)
        return self._pictures[row]

    def original(self, row: int) -> Image.Image | None:
        """The image itself at the page's size, if it is still there and still the same."""
        if row not in self._originals:
            image = self._decoded(row)
            self._originals[row] = image and _shrunk(image)
        return self._originals[row]

    def source(self, row: int) -> Encoded:
        """Where an item's image should be. Features that were made earlier name their files."""
        source = self.items.source
        return source.pictures[row] if isinstance(source, Images) else Path(self.items.names[row])

    def _decoded(self, row: int) -> Image.Image | None:
        source, thumbnails = self.source(row), self.table.thumbnails
        if thumbnails is None:
            return None
        if isinstance(source, np.ndarray):
            return decode(source, levels=self._levels).image
        with suppress(UnreadableImage, OSError):
            if isinstance(source, Path) and not source.is_file():  # opening a pipe would wait for ever
                return None
            image = decode(source, SIDE, self._levels).image
            # By now the path may lead to another picture, which is not the model's to show.
            if np.abs(thumbnail(image)[0] - thumbnails[row].astype(int)).mean() <= SAME_PICTURE:
                return image
        return None

    def _remembered(self, row: int) -> Image.Image | None:
        if shape := pixel_shape(self.features):
            values = np.asarray(self.table.block.rows[row])
            return as_image(to_bytes(values.reshape(shape), BYTES))
        return None if self.table.thumbnails is None else as_image(self.table.thumbnails[row])

    @cached_property
    def _levels(self) -> Levels:
        return read_levels(Fields(self.features)) if "framing" in self.features else Levels()


def pixel_shape(features: dict[str, Any]) -> tuple[int, int, int] | None:
    """The (H, W, C) of the picture that each row is, if the features are pixels."""
    return Framing(**features["framing"]).shape if features["kind"] == "pixels" else None


def weight_pictures(model: Model) -> list[tuple[str, Picture]]:
    """Each class's weights, for a linear model on pixels. Mid-grey is zero."""
    member, shape = model.members[0], pixel_shape(model.features)
    linear = member.classifier.linear_weights
    if not shape or linear is None or member.projection or len(model.members) > 1:
        return []
    # Adding one image to every class's weights changes no answer, so their mean is taken out.
    weights = linear[:, :WEIGHT_CLASSES] - linear.mean(axis=1, keepdims=True)
    pictures = []
    for name, column in zip(model.class_names, weights.T, strict=False):
        limit = float(np.quantile(np.abs(column), 1 - WEIGHT_OUTLIERS) or np.abs(column).max() or 1)
        pictures.append((name, picture_of(as_image(to_bytes(column.reshape(shape), (-limit, limit))))))
    return pictures


def data_uri(image: Image.Image, kind: str = "png") -> str:
    file = io.BytesIO()
    image.save(file, kind)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"


def picture_of(image: Image.Image) -> Picture:
    image = _shrunk(image)
    kind = "png" if image.width * image.height <= LOSSLESS_PIXELS else "jpeg"
    return Picture(data_uri(image, kind), 2 * max(image.size) < SIDE)


def _shrunk(image: Image.Image) -> Image.Image:
    small = image.copy()
    small.thumbnail((SIDE, SIDE))
    small.info.clear()  # a file's comments and profiles stay out of a page that may be shared
    return small
