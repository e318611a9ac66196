"""CIFAR-10 and CIFAR-100, in their binary and their pickled layouts."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pixelfit.data.arrays.pickles import as_text, load_plain
from pixelfit.data.items import Dataset, Images, Items, Request
from pixelfit.data.labels import array_labels, named_labels
from pixelfit.data.lazy import RowNumbers
from pixelfit.data.refusals import parsing, reading
from pixelfit.data.splits import assemble
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.errors import InputError, check_choice

CIFAR_BATCH = re.compile(r"(data_batch_\d+|test_batch|train|test)(\.bin)?")
_IMAGE_BYTES = 3 * 32 * 32  # the red plane, then the green, then the blue


def read_cifar(files: Sequence[Path], request: Request) -> Dataset:
    """Batches as (N, 32, 32, 3) images. CIFAR-100 gives its fine labels unless the coarse are asked for."""
    binary = [path for path in files if path.suffix == ".bin"]
    by_role = defaultdict(list)
    for path in sorted(binary or files, key=lambda path: (len(path.name), path.name)):
        by_role["test" if path.name.startswith("test") else "train"].append(path)
    return assemble({role: _part(batches, request) for role, batches in by_role.items()})


def _part(batches: Sequence[Path], request: Request) -> Items:
    # No batch has more images than its size allows, and pages that are never written cost nothing.
    images = np.empty((sum(path.stat().st_size // _IMAGE_BYTES for path in batches), 32, 32, 3), np.uint8)
    labels, count = [], 0
    for path in batches:
        with reading(path):
            rows, columns = _binary(path) if path.suffix == ".bin" else _pickled(path)
            column = _label_column(list(columns), request)
            labels.append(_class_numbers(columns[column], len(rows)))
        for channel, plane in enumerate(np.split(rows, 3, axis=1)):
            images[count : count + len(rows), :, :, channel] = plane.reshape(-1, 32, 32)
        count += len(rows)
        del rows, plane
    numbers, names = np.concatenate(labels), _class_names(batches[0].parent, column)
    return Items(
        RowNumbers(range(count)), Images(images[:count]), named_labels(numbers, names) if names else numbers
    )


def _binary(path: Path) -> tuple[NumpyArray, dict[str, Any]]:
    size = path.stat().st_size
    layouts = [["label"], ["coarse_label", "fine_label"]]
    if path.stem in ("train", "test"):
        layouts.reverse()
    for columns in layouts:
        record = len(columns) + _IMAGE_BYTES
        if size and size % record == 0:
            records = np.memmap(path, np.uint8, "r", shape=(size // record, record))
            return records[:, len(columns) :], dict(zip(columns, records.T, strict=False))
    raise InputError(
        f"Its {size:,} bytes are not a whole number of CIFAR records (3,073 bytes each, or 3,074 for "
        "CIFAR-100). It is cut off, or in another format."
    )


def _pickled(path: Path) -> tuple[NumpyArray, dict[str, Any]]:
    batch = load_plain(path)
    rows = batch.get("data")
    columns = {
        name: batch[f"{name}s"] for name in ("label", "coarse_label", "fine_label") if f"{name}s" in batch
    }
    is_images = isinstance(rows, np.ndarray) and rows.dtype == np.uint8 and rows.shape[1:] == (_IMAGE_BYTES,)
    if not (is_images and len(batch["data"]) and columns):
        raise InputError("This is not a CIFAR batch. Expected 'data', as N × 3,072 uint8, and 'labels'.")
    return batch["data"], columns


def _label_column(columns: Sequence[str], request: Request) -> str:
    if request.label_column is None or len(columns) == 1:
        return columns[-1]
    check_choice("The label column", request.label_column.removesuffix("s"), columns)
    return request.label_column.removesuffix("s")


def _class_numbers(values: Any, count: int) -> NumpyArray:
    labels = array_labels(values, count)
    if labels is None or labels.dtype.kind not in "iu":
        raise InputError("This is not a CIFAR batch: its labels are not whole numbers.")
    return labels.astype(np.int64)


def _class_names(folder: Path, column: str) -> list[str]:
    """The names that come with the batches. Without them, classes go by their numbers."""
    text, pickled = (
        ("batches.meta.txt", "batches.meta") if column == "label" else (f"{column}_names.txt", "meta")
    )
    if (folder / text).is_file():
        with reading(folder / text), parsing("UTF-8 text"):
            lines = (folder / text).read_text(encoding="utf-8-sig").splitlines()
            return [line.strip() for line in lines if line.strip()]
    if (folder / pickled).is_file():
        with reading(folder / pickled), parsing("CIFAR class name"):
            return [as_text(name) for name in load_plain(folder / pickled)[f"{column}_names"]]
    return []
