"""Whatever a caller gives as data, as a `Dataset` to learn from or as `Items` to predict."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from pixelfit.data.arrays.memory import array_part, is_one_image, listed_images, read_in_memory
from pixelfit.data.items import Dataset, Images, Items, Request
from pixelfit.data.joining import concatenate, matched
from pixelfit.data.layouts.archives import located
from pixelfit.data.layouts.formats import read_path
from pixelfit.data.layouts.npy_files import has_labels_file, read_npy_files
from pixelfit.data.merge import merge
from pixelfit.data.splits import assemble
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.files import PathLike
from pixelfit.runtime.progress import note, show_progress
from pixelfit.runtime.text import counted

# A path, an image, an array, a data frame, an (X, y) tuple, a Dataset, or a list of these.
Source: TypeAlias = Any


def read_dataset(data: Source, *, progress: bool = True, **options: Any) -> Dataset:
    """Read labelled or unlabelled data, with its test part if it sets one aside.

    `data` is a path, an array, `(X, y)`, `(X, y, groups)`, a `Dataset`, or a list of these to merge, in
    which a later label overrides an earlier one, unless a model gave it. `X` is an array, a data frame, or
    a list of images or their paths. `options` are those that say how to read it, such as `label_column`.
    """
    with show_progress(progress):
        return read_data(data, Request(**options))


def read_data(data: Source, request: Request) -> Dataset:
    """As `read_dataset`, with the options as one value."""
    return Dataset(*(_with_bands(part, request) for part in _read(data, request).parts.values()))


def read_inputs(inputs: Source, request: Request | None = None) -> Items:
    """Read what is to be predicted, in the order given: images, rows, or any data set's test part."""
    request = replace(request or Request(), predicting=True)
    return _with_bands(_read_inputs(inputs, request), request)


def _with_bands(items: Items, request: Request) -> Items:
    if request.bands is None:
        return items
    if not isinstance(items.source, Images):
        raise InputError("--bands chooses among the bands of images, but this data holds vectors.")
    return replace(items, source=replace(items.source, bands=request.bands))


def _read_inputs(inputs: Source, request: Request) -> Items:
    if is_one_image(inputs):
        return array_part([inputs])
    if _holds_paths(inputs) or _is_tuple_of_frames(inputs):
        inputs = list(inputs)
    if _is_one_row(inputs):
        inputs = [inputs]
    if not isinstance(inputs, list | tuple) or _is_labelled(inputs):
        dataset = _read(inputs, request)
        if dataset.test is None:
            return dataset.train
        note(f"Taking the test part alone, {counted(len(dataset.test), 'item')}. Name any others directly.")
        return dataset.test
    if any(
        _is_path(one) or isinstance(one, Dataset | Items) or getattr(one, "ndim", 0) == 4 for one in inputs
    ):
        return concatenate(matched(_each_input(inputs, request)))
    return array_part(inputs)


def _each_input(inputs: Sequence[Source], request: Request) -> list[Items]:
    """Among image files, each image in memory is one more of them, and an (H, W) array is a grey one."""
    parts = [_read_inputs(one, request) for one in inputs]
    if not any(isinstance(part.source, Images) and not isinstance(part.inputs, np.ndarray) for part in parts):
        return parts
    return [
        listed_images([one]) if isinstance(one, np.ndarray) and (one.ndim == 2 or is_one_image(one)) else part
        for one, part in zip(inputs, parts, strict=True)
    ]


def _read(data: Source, request: Request) -> Dataset:
    dataset = _read_as_given(data, request)
    if not request.checked:
        return dataset
    return Dataset(*(replace(part, origins=None) for part in dataset.parts.values()))


def _read_as_given(data: Source, request: Request) -> Dataset:
    if isinstance(data, Dataset):
        return data
    if isinstance(data, Items):
        return Dataset(data)
    if _is_path(data):
        if not os.fspath(data):
            raise InputError("The path is empty. Name a folder or a file.")
        return read_path(_as_path(data), request)
    if _is_labelled(data):
        if len(data) == 2 and all(map(_is_labelled, data)):  # as Keras gives its data sets
            train, test = (array_part(*part, multi_label=request.multi_label) for part in data)
            return assemble({"train": train, "test": test})
        return read_in_memory(request, *data)
    if isinstance(data, list | tuple):
        if any(_is_path(one) or isinstance(one, Dataset | Items) or _is_labelled(one) for one in data):
            return merge([_read(one, request) for one in _with_arrays_paired(data, request)])
        if len(data) == 2 and getattr(data[0], "ndim", 0) > 1 and getattr(data[1], "ndim", 1) == 1:
            raise InputError("A list holds several sources. Give rows and their labels as a tuple: (X, y).")
        if data and {getattr(one, "ndim", 0) for one in data} in ({2}, {4}):
            return merge([_read(one, request) for one in data])
    return read_in_memory(request, data)


def _with_arrays_paired(sources: Sequence[Source], request: Request) -> Sequence[Source]:
    """`sources`, with features.npy and labels.npy, or the like, as one."""
    rows = [row for row, one in enumerate(sources) if _is_path(one) and Path(one).suffix.lower() == ".npy"]
    paths = [located(_as_path(sources[row])) for row in rows]
    if not has_labels_file(paths):
        return sources
    paired = read_npy_files(paths, request)
    return [paired if row == rows[0] else one for row, one in enumerate(sources) if row not in rows[1:]]


def _as_path(path: PathLike) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def _is_one_row(value: Any) -> bool:
    if isinstance(value, list):
        return bool(value) and isinstance(value[0], Real)
    return getattr(value, "ndim", 0) == 1 and getattr(value.dtype, "kind", "f") != "O"


def _holds_paths(value: Any) -> bool:
    """Whether `value` is paths in something other than a list, as `glob` and data frames give them."""
    if getattr(value, "ndim", 0) == 1:
        return all(map(_is_path, value))
    return isinstance(value, Iterator)


def _is_tuple_of_frames(value: Any) -> bool:
    """Whether `value` is grey images in a tuple, rather than (X, y) where `y` has a column for each label."""
    if not (isinstance(value, tuple) and len(value) > 1):
        return False
    return all(
        isinstance(one, np.ndarray) and one.ndim == 2 and one.shape == value[0].shape for one in value
    ) and (min(value[0].shape) > 1 and not np.isin(value[1], (0, 1)).all())


def _is_labelled(value: Any) -> bool:
    """Whether `value` is (X, y) or (X, y, groups), rather than two or three sources or images."""
    if not (isinstance(value, tuple) and len(value) in (2, 3)):
        return False
    X, y = value[:2]
    return not (_is_path(X) or isinstance(X, Dataset | Items | Real) or is_one_image(y))
