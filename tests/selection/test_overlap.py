import io
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from pixelfit.data.feature_table import Block, FeatureTable
from pixelfit.data.items import Items
from pixelfit.selection.groups import group_items
from pixelfit.selection.overlap import find_overlap

BURST = "share a burst with training photos"


def scene(seed):
    coarse = np.random.default_rng(seed).integers(0, 256, (6, 6, 3), np.uint8)
    return Image.fromarray(coarse).resize((48, 48), Image.Resampling.BICUBIC)


def reasons(train, test, group_by=None):
    overlap = find_overlap(*train, group_items(*train, group_by), *test, group_by)
    found = {words: np.flatnonzero(flags).tolist() for words, flags in overlap.reasons.items()}
    assert set(np.flatnonzero(overlap.shared)) == {row for rows in found.values() for row in rows}
    return found


def rows(names, values, taken=None, **known):
    table = FeatureTable.of(Block(np.array(values, float)), taken=None if taken is None else np.array(taken))
    return Items(names, table, **known), table


def test_a_burst_spans_the_training_and_test_folders(embedded):
    def part(name, shots):
        files, names = [], []
        for n in range(24):
            for k in shots:
                exif, file = Image.Exif(), io.BytesIO()
                exif.get_ifd(0x8769)[36867] = f"2020:01:{n + 1:02} 10:00:{2 * k:02}"
                scene(3 * n + k if n else 0).save(file, "JPEG", exif=exif)
                files.append(file.getvalue())
                names.append(f"data/{name}/{'ab'[n % 2]}/{n}_{k}.jpg")
        return embedded(files, names=names)

    train, test = part("train", [0, 2]), part("test", [1])
    assert reasons(train, test) == {BURST: list(range(24)), "is a copy of a training item": [0]}
    assert reasons(train, test, "copies") == {"is a copy of a training item": [0]}


def test_a_burst_is_ten_seconds_in_a_folder_of_the_same_name_if_there_is_one():
    train = rows(["train/a/0", "train/b/1"], [[0], [1]], [100, 500.0])
    names = ["test/a/0", "test/a/1", "test/a/2", "test/b/3", "test/b/4", "test/5"]
    test = rows(names, [[2]] * 6, [90, 110, 111, 100, np.nan, 505])
    assert reasons(train, test) == {BURST: [0, 1, 5]}


def test_copies_look_alikes_and_variants_are_told_apart(embedded):
    train = embedded([np.asarray(scene(n)) for n in range(30)], names=[f"train/a/{n}.png" for n in range(30)])
    images = [scene(99), scene(7), scene(3).transpose(Image.Transpose.FLIP_LEFT_RIGHT), scene(98)]
    names = [f"test/a/{name}.png" for name in ("w", "x", "y", "12_aug")]
    test = embedded([np.asarray(image) for image in images], names=names)
    assert reasons(train, test) == {"is a copy of a training item": [1], "look like training photos": [2, 3]}
    assert find_overlap(*train, group_items(*train), *test, None).copies == {1: 7}


@pytest.mark.parametrize(
    ("group_by", "expected"),
    [
        (None, {"is from a group that was also trained on": [0]}),
        ("folder", {"are from groups that were also trained on": [0, 2]}),
    ],
)
def test_groups_and_subfolders_that_were_trained_on_are_counted(group_by, expected):
    train = rows(["tr/ann/0", "tr/bob/1"], [[0], [1]], groups=np.array(["x", ""]))
    test = rows(["te/cy/0", "te/cy/1", "te/bob/2"], [[0], [1], [1]], groups=np.array(["x", "", "y"]))
    assert reasons(train, test, group_by) == expected


def test_a_backbone_finds_the_crop_of_a_training_photo(real_data, embedded, pinned_weights):
    paths = sorted((real_data / "beans/train/healthy").iterdir())[::7][:36]
    photos = [np.asarray(Image.open(path).resize((128, 128))) for path in paths]
    options = {"features": "dinov2-small", "size": 98}
    items, table = embedded(photos[:30], **options)
    test = embedded([*photos[30:], photos[4][8:, 8:]], **options)
    assert reasons((items, replace(table, thumbnails=None)), test) == {"looks like a training photo": [6]}
