from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageOps
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from pixelfit.data.feature_table import FeatureTable
from pixelfit.selection.folds import make_folds
from pixelfit.selection.groups import group_items
from pixelfit.selection.lookalikes import Pairs, join_pairs
from pixelfit.targets import OneClass


@pytest.fixture(scope="module")
def leaves(real_data):
    """Photos of one class, so that any labels given to them are noise."""
    paths = sorted((real_data / "beans/train/healthy").iterdir())[::7][:40]
    return [Image.open(path).convert("RGB").resize((128, 128)) for path in paths]


@pytest.fixture(scope="module")
def through_backbone(embedded, pinned_weights):
    return lambda images, labels: embedded(arrays(images), labels, features="dinov2-small", size=98)


def arrays(images):
    return [np.asarray(image) for image in images]


def augmented(image, random):
    image = ImageOps.mirror(image) if random.random() < 0.5 else image
    left, top = random.integers(0, 16, 2).tolist()
    image = image.rotate(random.uniform(-10, 10), Image.Resampling.BILINEAR)
    return ImageEnhance.Brightness(image.crop((left, top, left + 112, top + 112))).enhance(
        random.uniform(0.8, 1.2)
    )


def panned(image, count, step):
    return [image.crop((step * k, step * k // 2, step * k + 96, step * k // 2 + 96)) for k in range(count)]


def accuracy_on_noise(table, sources, groups):
    """The better of two models, over several draws of labels: on 40 sources one draw strays by 8 points."""
    draws = [np.random.default_rng(seed).permutation(40)[sources] % 2 for seed in range(5)]
    X = table.block.rows[:, :768]
    return max(
        np.mean([cross_val_score(model, X, y, cv=make_folds(y, groups, 5, 0)) for y in draws])
        for model in (RidgeClassifier(), KNeighborsClassifier(1))
    )


@pytest.mark.parametrize("kind", ["augmented", "mirrored", "frames"])
def test_random_labels_cannot_be_learnt_from_other_versions_of_a_photo(leaves, through_backbone, kind):
    random = np.random.default_rng(0)
    versions = {
        "augmented": lambda leaf: [augmented(leaf, random) for _ in range(3)],
        "mirrored": lambda leaf: [leaf, ImageOps.mirror(leaf)],
        "frames": lambda leaf: panned(leaf, 5, 4),
    }[kind]
    images = [image for leaf in leaves for image in versions(leaf)]
    sources = np.repeat(np.arange(40), len(images) // 40)
    items, table = through_backbone(images, sources % 2)
    grouping = group_items(items, table)
    assert accuracy_on_noise(table, sources, np.arange(len(images))) > 0.75
    assert accuracy_on_noise(table, sources, grouping.groups) < 0.62
    assert grouping.groups.max() + 1 >= 30
    assert "look-alikes" in str(grouping)
    assert not grouping.notes


def test_ten_unrelated_photos_a_class_stay_nearly_all_apart(real_data, through_backbone):
    paths = [
        path for folder in sorted(real_data.glob("beans/train/*")) for path in sorted(folder.iterdir())[:10]
    ]
    y = np.repeat(np.arange(3), 10)
    grouping = group_items(*through_backbone([Image.open(path).resize((128, 128)) for path in paths], y))
    assert OneClass(y, 3).groups_in_class(grouping.groups).min() >= 7


def test_one_video_for_each_class_is_divided_with_a_note(leaves, embedded):
    y = np.repeat([0, 1], 16)
    grouping = group_items(*embedded(arrays(panned(leaves[0], 16, 2) + panned(leaves[1], 16, 2)), y))
    assert OneClass(y, 2).groups_in_class(grouping.groups).min() >= 2
    assert any("may be too high" in note for note in grouping.notes)


@pytest.mark.parametrize("labels", ["one", "none", "several"])
def test_thumbnails_show_mirrored_and_turned_copies_whatever_the_labels(leaves, embedded, labels):
    images = [image for n, leaf in enumerate(leaves) for image in (leaf, leaf.transpose(n % 7))]
    items, table = embedded(arrays(images), np.arange(80) % 2 if labels == "one" else None)
    if labels == "several":
        items = replace(items, labels=np.ones((80, 2), np.float32), label_names=("a", "b"))
    grouping = group_items(items, table)
    assert [rows.tolist() for rows in grouping.lookalikes] == np.arange(80).reshape(40, 2).tolist()
    assert not grouping.duplicates
    assert "Look-alikes were not searched for" in grouping.notes[0]


def test_thumbnails_keep_thirty_frames_of_a_shot_together(leaves, embedded):
    images = [frame for leaf in leaves[:12] for frame in panned(leaf, 30, 1)]
    shots = np.repeat(np.arange(12), 30)
    assert group_items(*embedded(arrays(images), shots % 2)).groups.tolist() == shots.tolist()


def test_names_show_what_thumbnails_cannot_and_can_be_waived(leaves, embedded):
    random = np.random.default_rng(0)
    names = [
        f"{'ab'[n % 2]}/IMG_{n}_jpg.rf.{random.bytes(16).hex()}.jpg" for n in range(12) for _ in range(3)
    ]
    items, table = embedded(arrays(leaves[:36]), [name[0] for name in names], names)
    grouping = group_items(items, table)
    assert grouping.groups.tolist() == np.repeat(np.arange(12), 3).tolist()
    assert grouping.rules == ("variants by file name (12 sets)",)
    for waived in group_items(items, table, "copies"), group_items(items, table, lookalikes=False):
        assert waived.groups.tolist() == list(range(36))
        assert (waived.lookalikes, waived.notes) == ([], ())


def test_plain_copies_are_not_called_look_alikes(leaves, embedded):
    grouping = group_items(*embedded(arrays(leaves[:20] * 2)))
    assert (len(grouping.duplicates), grouping.lookalikes) == (20, [])


@pytest.mark.parametrize("count", [1, 2, 6, 7, 30])
def test_tiny_sets_and_blank_images_are_grouped_without_fault(embedded, count):
    items, table = embedded(np.random.default_rng(0).integers(0, 256, (count, 16, 16, 3), np.uint8))
    assert group_items(items, table).groups.tolist() == list(range(count))
    flat = np.zeros_like(table.thumbnails) + (8 * np.arange(count, dtype=np.uint8))[:, None, None, None]
    assert not group_items(items, FeatureTable(table.blocks, flat)).lookalikes


@pytest.mark.parametrize(("ratio", "largest"), [(0.1, 75), (0.6, 32)])
def test_a_chain_of_pairs_never_swallows_a_class(ratio, largest):
    rows = np.arange(200)
    joined = join_pairs(rows, Pairs(rows[:99], rows[1:100], ratio + rows[:99] / 1e4), rows // 100)
    assert np.bincount(joined.groups).max() == largest
    assert joined.parted == (ratio == 0.1)


def test_a_pair_does_not_join_the_only_two_bursts_of_a_class():
    first = np.r_[np.repeat([0, 5], 5), np.arange(10, 40)]
    joined = join_pairs(first, Pairs(np.array([4]), np.array([5]), np.zeros(1)), np.arange(40) // 10)
    assert joined.groups.tolist() == first.tolist()


def test_photos_that_are_merely_of_one_kind_stay_apart(real_data, through_backbone):
    """Ten tiles of each kind of land, with several labels each, so that no class says how far to look."""
    tiles = sorted(path for path in (real_data / "ucm/images").rglob("*.*"))[:800:10]
    kinds = np.arange(80) // 10
    items, table = through_backbone([Image.open(path).convert("RGB") for path in tiles], kinds)
    items = replace(items, labels=np.eye(8, dtype=np.float32)[kinds], label_names=tuple("abcdefgh"))
    assert OneClass(kinds, 8).groups_in_class(group_items(items, table).groups).min() >= 3


def test_versions_of_a_photo_share_a_group_when_they_have_several_labels(leaves, through_backbone):
    random, sources = np.random.default_rng(0), np.repeat(np.arange(20), 3)
    items, table = through_backbone([augmented(leaves[source], random) for source in sources], sources % 2)
    labels = random.integers(0, 2, (20, 5)).astype(np.float32)[sources]
    groups = group_items(replace(items, labels=labels, label_names=tuple("abcde")), table).groups
    assert np.mean(np.ptp(groups.reshape(20, 3), axis=1) == 0) >= 0.9
    assert groups.max() + 1 >= 18
