"""Arrays, data frames and lists of images that are already in memory."""

import io
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from pixelfit.data.feature_table import Block, FeatureTable
from pixelfit.data.images.decoding import from_pillow
from pixelfit.data.items import Dataset, Encoded, Images, Items, Request
from pixelfit.data.labels import Labels, array_labels, given_labels
from pixelfit.data.lazy import RowNumbers
from pixelfit.data.refusals import reading
from pixelfit.data.tables.frames import is_frame, read_frame
from pixelfit.linalg.rows import as_rows
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.errors import InputError


def read_in_memory(request: Request, X: Any, y: Any = None, groups: Any = None) -> Dataset:
    """An array, a list of images or a data frame, whose columns may hold its labels and its split."""
    if is_frame(X):
        return read_frame(X, request, y, groups)
    return Dataset(array_part(X, y, groups, multi_label=request.multi_label))


def array_part(X: Any, y: Any = None, groups: Any = None, *, multi_label: bool = False) -> Items:
    """Rows, image arrays, or a list of paths or images, with their labels and groups."""
    if is_frame(X):
        request = Request(multi_label=multi_label, predicting=y is None)
        return read_frame(X, request, y, groups, split=False).train
    if _lists_images(X):
        return _labelled(listed_images(list(X)), y, groups, multi_label)
    return numeric_part(X, y, groups, multi_label)


def numeric_part(X: Any, y: Any = None, groups: Any = None, multi_label: bool = False) -> Items:
    """Rows or image arrays, with their labels and groups."""
    inputs = _as_inputs(_as_numbers(X))
    source = FeatureTable.of(Block(inputs)) if inputs.ndim == 2 else Images(inputs)
    return _labelled(Items(RowNumbers(range(len(inputs))), source), y, groups, multi_label)


def is_one_image(value: Any) -> bool:
    """Whether `value` is an image rather than a batch. Nobody's grey images are 3 pixels wide."""
    shape: tuple[int, ...] = getattr(value, "shape", ())
    return _is_image_object(value) or (len(shape) == 3 and shape[2] in (3, 4) and shape[1] > 4)


def _is_image_object(value: Any) -> bool:
    """Whether `value` is a Pillow image, the contents of a file, or an open file."""
    if isinstance(value, memoryview):  # one of more dimensions is an array
        return value.ndim == 1
    return isinstance(value, Image.Image | bytes | bytearray) or callable(getattr(value, "read", None))


def _labelled(part: Items, y: Any, groups: Any, multi_label: bool) -> Items:
    labels = Labels(None) if y is None else given_labels(y, len(part), multi_label)
    groups = None if groups is None else array_labels(groups, len(part))
    return replace(
        part,
        labels=labels.values,
        label_names=labels.names,
        groups=None if groups is None else groups.astype(str),
        notes=labels.notes,
    )


def _as_inputs(X: NumpyArray) -> NumpyArray:
    """Finite (N, D) vectors, or (N, H, W) or (N, H, W, C) images. A mapped file stays mapped."""
    if X.size == 0 or X.ndim not in (2, 3, 4):
        raise InputError(
            f"The data has shape {X.shape}. Expected at least one row of vectors, (N, D), "
            "or of images, (N, H, W) or (N, H, W, 3)."
        )
    X = _finite(X)
    if sum(side > 1 for side in X.shape[1:]) > 1:
        return _as_images(X)
    rows = X.reshape(len(X), -1)  # also (N, D, 1, 1), which a pooling layer gives
    return rows.view(np.uint8) if rows.dtype == bool else rows


def _as_numbers(X: Any) -> NumpyArray:
    if np.ma.is_masked(X):
        raise InputError("The data has masked values. Fill them in, or remove their rows.")
    try:
        array = X if isinstance(X, np.memmap) else np.asarray(X)
        if array.ndim == 0:
            raise TypeError("it has no rows")
        return array.astype(np.float64) if array.dtype in (object, np.longdouble) else array
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"The data, a {type(X).__name__}, is not a dense array of numbers ({error}). "
            "Give a path, an array of vectors or images, or a list of images."
        ) from error


def _finite(X: NumpyArray) -> NumpyArray:
    """`X`, checked, and laid out as compiled loops expect."""
    if not (X.dtype.isnative and X.flags.aligned):
        X = X.astype(X.dtype.newbyteorder("="))
    if X.dtype.kind not in "biu":
        as_rows(X)
    return X


def _as_images(X: NumpyArray) -> NumpyArray:
    if X.dtype == bool:
        X = X * np.uint8(255)
    if X.ndim == 3:
        return X
    usual = (axis for counts in ((1, 3), (4,)) for axis in (3, 1) if X.shape[axis] in counts)
    images = np.moveaxis(X, next(usual, 1 if X.shape[1] < X.shape[3] else 3), 3)
    if images.shape[3] == 1:
        return images[..., 0]
    return images if isinstance(X, np.memmap) else np.ascontiguousarray(images)


def _lists_images(X: Any) -> bool:
    """Whether `X` holds paths, encoded or Pillow images, or image arrays that may differ in size."""
    column = getattr(X, "ndim", 0) == 1 and getattr(X.dtype, "kind", "") in ("O", "U", "T")
    if not (column or isinstance(X, list | tuple)):
        return False
    if any(isinstance(value, str | os.PathLike) or _is_image_object(value) for value in X):
        return True
    kinds = {(getattr(value, "shape", ()), getattr(value, "dtype", None)) for value in X}
    return (column or len(kinds) > 1) and any(len(shape) > 1 for shape, _ in kinds)


def listed_images(values: list[Any]) -> Items:
    """Images that are each given by itself: a path, a file or its contents, a Pillow image or an array."""

    def encoded(row: int, value: Any) -> Encoded:
        if isinstance(value, str | os.PathLike):
            return Path(value).expanduser()
        if isinstance(value, Image.Image):
            with reading(f"Item {row}"):
                return _pillow_pixels(value)
        if _is_image_object(value):
            return _contents(value, row) if hasattr(value, "read") else bytes(value)
        array = _as_numbers(value)
        if array.ndim not in (2, 3) or array.size == 0:
            raise InputError(
                f"Item {row} (counting from 0) has shape {array.shape}. "
                "In a list of images, each is a path, (H, W) or (H, W, 3)."
            )
        image: NumpyArray = _as_images(_finite(array[None]))[0]
        return image

    inputs = [encoded(row, value) for row, value in enumerate(values)]
    names = [_file_name(*pair) for pair in zip(values, inputs, strict=True)]
    if not any(names):
        return Items(RowNumbers(range(len(inputs))), Images(inputs))
    return Items([name or str(row) for row, name in enumerate(names)], Images(inputs))


def _pillow_pixels(image: Image.Image) -> Encoded:
    """Deep samples become a file, since an array would not say what its white is."""
    samples = from_pillow(image)
    if samples.dtype == np.uint8:
        return samples
    Image.fromarray(samples).save(file := io.BytesIO(), "TIFF")
    return file.getvalue()


def _file_name(given: Any, source: Encoded) -> str | None:
    """The name of a path or of an open file."""
    name = str(source) if isinstance(source, Path) else getattr(given, "name", None)
    return name if isinstance(name, str) and not isinstance(source, np.ndarray) else None


def _contents(file: Any, row: int) -> bytes:
    """All of an open file, from its start if it can go back, as one that was just written must."""
    try:
        with suppress(AttributeError, OSError):  # a pipe, or the body of a response
            file.seek(0)
        return bytes(memoryview(file.read()))
    except (OSError, TypeError, ValueError) as error:
        raise InputError(
            f"Item {row} (counting from 0), a {type(file).__name__}, gives no bytes ({error}). "
            'Give an image file that is open for reading in binary, as by open(path, "rb").'
        ) from error
