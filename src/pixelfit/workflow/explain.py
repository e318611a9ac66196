"""Images in; for each, a picture of what made the model's answer out."""

import io
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from pixelfit.data.images.decoding import inspect
from pixelfit.data.items import Items, Skipped
from pixelfit.model import Model
from pixelfit.model.heat_maps import backbone_of, class_index, explanations, overlay
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.files import write_together

SMALLEST_SIDE, LARGEST_SIDE = 448, 768  # pixels, of a picture's longer side
JPEG_QUALITY = 90
# Characters, of up to four bytes each: with a number and the suffix, a file's name stays within 255 bytes.
LONGEST_STEM, LONGEST_LABEL = 36, 24


class Picture(NamedTuple):
    """A file that shows one label's heat map on one image."""

    item: str
    label: str
    probability: float
    file: Path


def write_heat_maps(
    model: Model, items: Items, folder: Path, label: str | None = None
) -> Iterator[Picture | Skipped]:
    """Write a picture into `folder` for each label that an image is given, or for `label`.

    Yields each once it is written, and each image that cannot be read. No file is ever replaced.
    """
    levels, names = backbone_of(model).levels, model.class_names
    wanted = [] if label is None else [class_index(model, label)]
    numbers: dict[str, Iterator[int]] = defaultdict(lambda: count(1))
    yield from items.skipped
    for row, found in enumerate(explanations(model, items)):
        if isinstance(found, Skipped):
            yield found
            continue
        item, source = items.names[row], items.inputs[row]
        header = inspect(source, levels)
        image = found.image.resize(_picture_size(header.width, header.height))
        stem = _plain(source.stem if isinstance(source, Path) else Path(item).name, LONGEST_STEM)
        for index in wanted or found.given or [found.answer]:
            name = f"{stem}--{_plain(names[index], LONGEST_LABEL)}"
            file = _keep(_jpeg(overlay(image, found.heat[index])), folder, name, numbers[name.casefold()])
            yield Picture(item, names[index], float(found.probabilities[index]), file)
    if not numbers:
        raise InputError("No image could be read, so no heat map was written.")


def _picture_size(width: int, height: int) -> tuple[int, int]:
    longer = max(width, height)
    scale = min(max(longer, SMALLEST_SIDE), LARGEST_SIDE) / longer
    return max(1, round(width * scale)), max(1, round(height * scale))


def _plain(text: str, longest: int) -> str:
    """Letters, digits and inner hyphens only, which no file system or shell takes for anything else."""
    return re.sub(r"[^\w-]|^-", "_", text[:longest]) or "_"


def _jpeg(image: Image.Image) -> bytes:
    image.save(contents := io.BytesIO(), "JPEG", quality=JPEG_QUALITY)
    return contents.getvalue()


def _keep(contents: bytes, folder: Path, name: str, numbers: Iterator[int]) -> Path:
    """The first numbered file that is free, once written, or that holds these `contents` already."""
    while True:
        number = next(numbers)
        file = folder / (f"{name}.jpg" if number == 1 else f"{name}.{number}.jpg")
        if not os.path.lexists(file):
            write_together(folder, {file.name: contents})
            return file
        if file.is_file() and file.stat().st_size == len(contents) and file.read_bytes() == contents:
            return file
