"""Copy photos into a folder for each predicted class."""

import filecmp
import re
import shutil
import unicodedata
from collections import Counter, defaultdict
from itertools import count
from pathlib import Path

from pixelfit.data.layouts.folders import REVIEW
from pixelfit.model import Predictions
from pixelfit.model.labels import label_names
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.files import PathLike, replacing

MIN_CONFIDENCE = 0.7

# What some file system refuses in a name, or takes for a path, a device or a hidden file.
_UNSAFE = re.compile(r'[<>:"/\\|?*\x00-\x1f\x7f]|^\.|[. ]\Z|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|\Z))', re.I)
_LONGEST_NAME = 60  # characters, of up to four bytes each


def sort_into(
    predictions: Predictions, folder: PathLike, min_confidence: float = MIN_CONFIDENCE
) -> Counter[str]:
    """Copy each photo into its class's folder, or if doubtful or unfamiliar into `_review`. Counts them.

    Nothing is overwritten. A photo that is already in a class's folder, where a person may have moved it,
    counts there and is not copied again.
    """
    if predictions.paths is None:
        raise InputError("Sorting copies image files, but these inputs are rows of an array or a table.")
    names = _folder_names(label_names(predictions.classes))
    doubtful = predictions.unfamiliar | (predictions.confidence < min_confidence)
    places = [
        REVIEW if review else names[best]
        for review, best in zip(doubtful, predictions.probabilities.argmax(axis=1), strict=True)
    ]
    root = Path(folder).resolve()
    for place in set(places):
        if not (root / place).resolve().is_relative_to(root):
            raise InputError(f"{Path(folder) / place} is a link that leads out of {folder}. Remove the link.")
    earlier = defaultdict(list)
    for file in (file for name in names for file in (root / name).glob("*") if file.is_file()):
        earlier[file.name, file.stat().st_size].append(file)
    for row, photo in enumerate(predictions.paths):
        alike = earlier[photo.name, photo.stat().st_size]
        if copy := next((file for file in alike if filecmp.cmp(photo, file, shallow=False)), None):
            places[row] = copy.parent.name
        else:
            _copy(photo, root / places[row])
    return Counter(places)


def _folder_names(classes: list[str]) -> list[str]:
    """A safe name for each class, distinct even where the file system ignores case and accents' form."""
    names, taken = [], {REVIEW}
    for label in classes:
        stem = _UNSAFE.sub("_", label[:_LONGEST_NAME]) or "_"
        name = _numbered(stem, next(n for n in count(1) if _folded(_numbered(stem, n)) not in taken))
        taken.add(_folded(name))
        names.append(name)
    return names


def _copy(photo: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for number in count(1):
        target = folder / (_numbered(photo.stem, number) + photo.suffix)
        if not (target.exists() or target.is_symlink()):
            with replacing(target) as draft:
                shutil.copyfile(photo, draft)
            return
        if target.is_file() and filecmp.cmp(photo, target, shallow=False):
            return


def _numbered(stem: str, number: int) -> str:
    return stem if number == 1 else f"{stem} ({number})"


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
