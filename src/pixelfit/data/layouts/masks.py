"""Segmentation masks, which data sets keep among their photos, and which give the class away.

A file is a mask if it is named after another image, and is a few flat colours where that image is not.
Names alone would not do: "mask" is also a class, of people who wear one.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from pixelfit.data.images.containers import UnreadableImage
from pixelfit.data.images.decoding import decode
from pixelfit.data.layouts.walk import Place

_SAMPLES = 5  # pairs of each kind that are looked at; most must agree
_SIDE = 64
_FEW_COLOURS = 16  # in all but 1% of a map of regions; a grey photo needs several times as many
_RINGING = 24  # how far JPEG moves most pixels of a mask from black or white
_MASK_WORDS = re.compile(r"mask|seg|label|annot|truth|trimap|matte|(?<![a-z])(gt|lbl)", re.IGNORECASE)
_LAST_WORD = re.compile(r"(.+)[-_. ]([^\W\d_]+)[-_. ]?\d{0,2}")  # x_mask, x_mask_2
_FIRST_WORD = re.compile(r"([^\W\d_]+)[-_. ](.+)")  # mask_x

Kind = tuple[
    str, str
]  # what some files have in common: ("word", "mask"), ("suffix", "png") or ("folder", "gt")


def find_masks(root: Path, images: Sequence[Place]) -> list[Place]:
    """Those of `images` that are masks of others."""
    kinds: dict[Kind, dict[Place, Place]] = defaultdict(dict)
    for kind, image, partner in (*_pairs_in_one_folder(images), *_pairs_across_folders(images)):
        kinds[kind].setdefault(image, partner)
    masks: set[Place] = set()
    for (by, name), pairs in kinds.items():
        # Where only the suffix or an unknown word differs, the shapes must agree too.
        if _look_like_masks(root, list(pairs.items()), same_shape=not _MASK_WORDS.search(name)):
            masks.update([image for image in images if name in image[:-1]] if by == "folder" else pairs)
    return sorted(masks)


def _pairs_in_one_folder(images: Sequence[Place]) -> Iterator[tuple[Kind, Place, Place]]:
    """x_mask.png, mask_x.png or x.png beside x.jpg, and x_mask.png beside x_sat.jpg."""
    whole, trimmed = defaultdict(list), defaultdict(list)
    for image in images:
        whole[image[:-1], _stem(image)].append(image)
        for rest, word in _without_a_word(_stem(image)):
            trimmed[image[:-1], rest].append((word, image))
    for namesakes in (namesakes for namesakes in whole.values() if len(namesakes) > 1):
        for image, partner in zip(namesakes, [namesakes[-1], *namesakes], strict=False):
            yield ("suffix", image[-1].rpartition(".")[2]), image, partner
    for key, entries in trimmed.items():
        if key in whole:
            yield from ((("word", word), image, whole[key][0]) for word, image in entries)
        elif len(entries) > 1 and (photos := [i for word, i in entries if not _MASK_WORDS.search(word)]):
            yield from ((("word", word), i, photos[0]) for word, i in entries if _MASK_WORDS.search(word))


def _pairs_across_folders(images: Sequence[Place]) -> Iterator[tuple[Kind, Place, Place]]:
    """masks/x.png or masks/x_gt.png, with x.jpg in any other folder."""
    folders = {name for folder in {image[:-1] for image in images} for name in folder}
    names = set(filter(_MASK_WORDS.search, folders))
    if not names:
        return
    inside, by_key = defaultdict(list), defaultdict(list)
    for image in images:
        for name in names.intersection(image[:-1]):
            inside[name].append(image)
        for key in _keys(image):
            by_key[key].append(image)
    for name, members in inside.items():
        keys = {key for image in members for key in _keys(image)}
        outside = {
            key: next((other for other in by_key[key] if name not in other[:-1]), None) for key in keys
        }
        pairs = [(image, next(filter(None, map(outside.get, _keys(image))), None)) for image in members]
        if 2 * sum(partner is not None for _, partner in pairs) > len(members):
            yield from ((("folder", name), image, partner) for image, partner in pairs if partner)


def _keys(image: Place) -> list[str]:
    return [_stem(image), *(rest for rest, _ in _without_a_word(_stem(image)))]


def _stem(image: Place) -> str:
    return image[-1].rpartition(".")[0] or image[-1]


def _without_a_word(stem: str) -> Iterator[tuple[str, str]]:
    """What is left of `stem` without its last word, or without its first, and that word."""
    if last := _LAST_WORD.fullmatch(stem):
        yield last[1], last[2]
    if first := _FIRST_WORD.fullmatch(stem):
        yield first[2], first[1]


def _look_like_masks(root: Path, pairs: Sequence[tuple[Place, Place]], same_shape: bool) -> bool:
    sample = pairs[:: -(-len(pairs) // _SAMPLES)]
    against = 0
    for pair in sample:
        try:
            mask, photo = (decode(root.joinpath(*place), at_least=8 * _SIDE).image for place in pair)
            shapes_agree = abs(mask.width / mask.height - photo.width / photo.height) < 0.01
            against += _flatness(mask) <= _flatness(photo) or (same_shape and not shapes_agree)
        except UnreadableImage:
            against += 1
        if 2 * against >= len(sample):
            return False
    return True


def _flatness(image: Image.Image) -> int:
    """2 for a few exact colours, 1 for black and white as JPEG keeps them, and 0 for a photo."""
    pixels = np.asarray(image.resize((_SIDE, _SIDE), Image.Resampling.NEAREST)).reshape(-1, 3)
    counts = np.unique(pixels @ np.array([1 << 16, 1 << 8, 1]), return_counts=True)[1]
    if np.sort(counts)[-_FEW_COLOURS:].sum() >= 0.99 * len(pixels):
        return 2
    return int((np.minimum(pixels, 255 - pixels) <= _RINGING).mean() >= 0.9)
