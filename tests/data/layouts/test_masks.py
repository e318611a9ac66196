from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pixelfit.data import read_dataset


def save(pattern, draw):
    paths = [Path(pattern.format(c=name, n=n)) for name in ("ill", "well") for n in range(3)]
    for number, path in enumerate(paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(draw(number).astype(np.uint8)).save(path)
    return sorted(paths)


def photo(number):
    return np.random.default_rng(number).integers(0, 200, (48, 48))


def disc(number):
    y, x = np.mgrid[:48, :48]
    return 255 * (np.hypot(x - 20, y - 24) < 6 + number)


@pytest.mark.parametrize(
    ("photos_at", "masks_at", "draw"),
    [
        ("p/{c}/{c} ({n}).png", "p/{c}/{c} ({n})_mask.png", disc),
        ("p/{c}/{n}.png", "p/{c}/{n}_mask_1.png", disc),
        ("p/{c}/ISIC_{n}.jpg", "p/{c}/ISIC_{n}_Segmentation.jpg", disc),
        ("p/{c}/{n}.png", "p/{c}/{n}-outline.png", disc),
        ("p/{c}/{n}.png", "p/{c}/gt_{n}.png", disc),
        ("p/{c}/{n}_sat.jpg", "p/{c}/{n}_label.png", disc),
        ("p/{c}/{n}.jpg", "p/{c}/{n}.png", lambda number: disc(number) // 255 + 1),
        ("p/{c}/images/{n}.png", "p/{c}/masks/{n}.png", disc),
        ("p/{c}/{n}.png", "p/{c} GT/{n}.png", disc),
        ("p/images/{c}/{n}.jpg", "p/ground_truth/{c}/{n}_mask.png", disc),
    ],
)
def test_masks_are_left_out_and_named(photos_at, masks_at, draw, here):
    kept, masks = save(photos_at, photo), save(masks_at, draw)
    part = read_dataset("p").train
    assert (part.inputs, part.labels.tolist()) == (kept, ["ill"] * 3 + ["well"] * 3)
    assert [Path(entry.item) for entry in part.skipped] == masks
    assert "6 segmentation masks" in part.notes[-1]


@pytest.mark.parametrize(
    ("one", "other", "draws"),
    [
        ("p/no_mask/{c}{n}.png", "p/mask/{c}{n}.png", (photo, photo)),
        ("p/{c}/{n}.png", "p/{c}/{n}_mask.png", (photo, photo)),
        ("p/photo/{c}{n}.png", "p/drawing/{c}{n}.png", (photo, disc)),
        ("p/circle/{c}{n}.png", "p/segment/{c}{n}.png", (disc, disc)),
    ],
)
def test_a_name_alone_or_flat_colours_alone_make_no_mask(one, other, draws, here):
    paths = save(one, draws[0]) + save(other, draws[1])
    assert read_dataset("p").train.inputs == sorted(paths)
