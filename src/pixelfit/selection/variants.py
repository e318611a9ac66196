"""File names which say that an image was made from another, as augmenting tools write them."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from pixelfit.runtime.arrays import NumpyArray

# More files than this, or than half of their folder, are a series such as black_rot1, and not variants.
MOST_VARIANTS = 50

_CHANGE = (
    r"(?:aug(?:mented|mentation)?|[hv]?flip(?:ped)?(?:[-_]?(?:lr|tb|ud|[hv]|horizontal|vertical))?"
    r"|mirror(?:ed)?|rotated?|rot(?=-?\d)|cropped|blurred|shifted|zoomed|noisy|\d+deg)"
)
_EXTENSION = r"(?:jpe?g|png|bmp|tiff?|webp)"
_MARKS = re.compile(
    rf"_{_EXTENSION}\.rf\.[0-9a-f]+$"  # Roboflow: IMG_1_jpg.rf.27a3f1
    rf"|^.+?_original_(?=.+\.{_EXTENSION}_)|\.{_EXTENSION}_[0-9a-f-]{{36}}$"  # Augmentor
    rf"|^(?:{_CHANGE}(?:\d+|[-_]\d+(?=[-_]\D))?[-_])+"  # aug_IMG_1, aug_2_IMG_1
    rf"|(?:[-_ ]{_CHANGE}(?:[-_]?\d+)?)+$",  # IMG_1_flip, IMG_1_rot90, IMG_1_aug_2
)
_HINT = re.compile(r"aug|flip|mirror|rot|cropped|blurred|shifted|zoomed|noisy|deg|\.rf\.|_original_")
_FOLDER_AND_STEM = re.compile(r"(?:^|[/\\])(?:([^/\\]*)[/\\])?([^/\\]*)\.\w+$")


def originals_by_name(names: Sequence[str]) -> NumpyArray:
    """For each file, its folder's name and its original's, or "" if no name says that it has variants."""
    lowered = [name.lower() for name in names]
    if not _HINT.search("\n".join(lowered)):
        return np.full(len(lowered), "")
    keys, varied = [], set()
    for name in lowered:
        match = _FOLDER_AND_STEM.search(name)
        folder, stem = match.groups("") if match else ("", name)
        original = _MARKS.sub("", stem)
        keys.append((folder, original))
        if original and original != stem:
            varied.add(keys[-1])
    sizes, folders = Counter(keys), Counter(folder for folder, _ in keys)
    varied = {key for key in varied if sizes[key] <= min(MOST_VARIANTS, folders[key[0]] / 2)}
    return np.array(["/".join(key) if key in varied else "" for key in keys])
