"""What a model is asked about. Only the model can tell whether an array is one frame or a batch."""

import math
import os
from pathlib import Path
from typing import Any

import numpy as np

from pixelfit.data import read_inputs
from pixelfit.data.images.levels import BYTES, FRACTIONS, SMALL_WHITE, Levels, holds
from pixelfit.data.items import Images, Items, Request
from pixelfit.data.tables.frames import is_frame
from pixelfit.features.dinov2 import Dinov2
from pixelfit.features.extractor import Extractor, ImageExtractor, Pixels
from pixelfit.runtime.arrays import NumpyArray

SHORTEST_SIDE = 8  # pixels: that of scikit-learn's digits, the smallest images in common use
LONGEST_SHAPE = 8  # a side this many times the other is rarer in a picture than in a batch of rows


def read_for(extractor: Extractor, inputs: Any, request: Request) -> Items:
    """The items in `inputs`, for a model whose features `extractor` makes."""
    is_array = getattr(inputs, "ndim", 0) in (2, 3) and not is_frame(inputs)
    items = read_inputs(inputs, request)
    if is_array and isinstance(extractor, ImageExtractor) and _is_one_frame(items, extractor):
        return read_inputs([inputs], request)
    return items


def are_paths(inputs: Any) -> bool:
    """Whether `inputs` only names files and folders."""
    listed = inputs if isinstance(inputs, list | tuple) else [inputs]
    return all(isinstance(one, str | os.PathLike) for one in listed)


def are_files(items: Items) -> bool:
    """Whether each item is an image file of its own."""
    return isinstance(items.source, Images) and all(isinstance(image, Path) for image in items.inputs)


def _is_one_frame(batch: Items, extractor: ImageExtractor) -> bool:
    """Whether an array that was read as a `batch` makes sense to the model only as one image."""
    values = batch.inputs
    if not isinstance(values, np.ndarray):
        return False
    if values.ndim == 3:  # grey images, which have no second band, or one (H, W, bands) image
        return max(extractor.levels.bands or [1]) > 1
    if values.ndim != 2 or _could_be_rows(values, extractor):
        return False
    short, long = sorted(values.shape)
    shaped = short >= SHORTEST_SIDE and long <= LONGEST_SHAPE * short
    return (shaped or values.shape == extractor.framing.shape[:2]) and _are_levels(values, extractor.levels)


def _could_be_rows(values: NumpyArray, extractor: ImageExtractor) -> bool:
    """Whether each row could be a flattened frame, or features that `extractor` made."""
    width = values.shape[1]
    if width == math.prod(extractor.framing.shape):
        return True
    if width != extractor.n_features or isinstance(extractor, Pixels) or values.dtype.kind != "f":
        return False
    # DINOv2's features have been through a layer norm, so about half of them are negative.
    return bool(values.min() < 0 if isinstance(extractor, Dinov2) else (values % 1).any())


def _are_levels(values: NumpyArray, levels: Levels) -> bool:
    """Whether the values lie where a picture's do, as another network's features seldom will."""
    if values.dtype.kind != "f":
        return True
    low, high = float(values.min()), float(values.max())
    return any(
        holds((black, white), low, high) and (white < SMALL_WHITE or high >= SMALL_WHITE)
        for black, white in (FRACTIONS, BYTES, (levels.black, levels.white))
    )
