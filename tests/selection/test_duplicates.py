import io

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_digits

from pixelfit.data.feature_table import Block, FeatureTable
from pixelfit.selection.duplicates import copies_in, find_copies


@pytest.fixture(scope="module")
def seen(embedded):
    return lambda pictures: embedded(pictures)[1]


def vectors(rows):
    return FeatureTable.of(Block(rows))


def saved(image, format="JPEG", scale=1.0, **options):
    file = io.BytesIO()
    image.resize((round(image.width * scale), round(image.height * scale))).save(file, format, **options)
    return file.getvalue()


def scene(seed, side=96):
    coarse = np.random.default_rng(seed).integers(0, 256, (6, 6, 3), np.uint8)
    return Image.fromarray(coarse).resize((side, side), Image.Resampling.BICUBIC)


def three_ways(images):
    ways = [{"quality": 92}, {"quality": 92}, {"quality": 55}, {"scale": 0.6}]
    return [saved(image, **way) for image in images for way in ways]


@pytest.fixture(scope="module")
def beans(real_data):
    return [Image.open(path).convert("RGB") for path in sorted(real_data.glob("beans/train/*/*.jpg"))[::8]]


@pytest.mark.parametrize("count", [2, 4, 60])
def test_copied_resaved_and_resized_images_are_one_group(seen, count):
    first = find_copies(seen(three_ways(scene(seed) for seed in range(count))))
    assert first.tolist() == np.repeat(np.arange(count) * 4, 4).tolist()


def test_copies_of_real_photos_are_one_group(seen, beans):
    first = find_copies(seen(three_ways(beans)))
    assert first.tolist() == np.repeat(np.arange(len(beans)) * 4, 4).tolist()


@pytest.mark.parametrize("resaves", [30, 70])
@pytest.mark.parametrize("others", [0, 5, 100])
def test_many_resaves_of_one_photo_are_one_group(seen, beans, resaves, others):
    files = [saved(beans[0], quality=95 - step) for step in range(resaves)]
    first = find_copies(seen(files + [saved(image) for image in beans[1 : others + 1]]))
    assert first.tolist() == [0] * resaves + list(range(resaves, resaves + others))


def test_many_resaves_of_one_small_image_are_one_group(seen, cifar):
    images = [Image.fromarray(image) for image in cifar["x_train"][:200]]
    for original in images[:5]:
        files = [saved(original, quality=95 - step) for step in range(30)]
        first = find_copies(seen(files + [saved(image, "PNG") for image in images[5:]]))
        assert first.tolist() == [0] * 30 + list(range(30, 225))


@pytest.mark.parametrize(("side", "size", "noise"), [(32, 4, 0), (64, 6, 3), (128, 8, 0), (128, 20, 6)])
def test_frames_from_a_fixed_camera_stay_apart(seen, side, size, noise):
    random = np.random.default_rng(0)
    frames = np.tile(np.asarray(scene(1, side), np.float32), (500, 1, 1, 1))
    for frame in frames:
        top, left = random.integers(side - size, size=2)
        frame[top : top + size, left : left + size] = random.integers(0, 256, 3)
        frame += noise * random.standard_normal(frame.shape, np.float32)
    sizes = np.bincount(find_copies(seen(frames.clip(0, 255).astype(np.uint8))))
    assert np.count_nonzero(sizes) >= 490
    assert sizes.max() <= 3


def test_digits_do_not_chain(seen):
    assert np.bincount(find_copies(seen((load_digits().images * 15).astype(np.uint8)))).max() <= 2


def test_noisy_flat_colours_are_not_copies(seen):
    noise = np.random.default_rng(0).integers(-12, 13, (24, 96, 96, 3))
    images = (noise + np.repeat([[200, 40, 40], [40, 40, 200]], 12, axis=0)[:, None, None]).astype(np.uint8)
    assert find_copies(seen(images)).tolist() == list(range(24))


def test_no_group_in_cifar_is_large(seen, cifar):
    sizes = np.bincount(find_copies(seen(cifar["x_train"])))
    assert 2 <= sizes.max() <= 50


def test_a_test_image_is_traced_to_the_training_image_that_it_copies(seen):
    train = seen([saved(scene(seed)) for seed in range(30)])
    test = seen([saved(scene(99)), saved(scene(7), quality=50, scale=0.7), saved(scene(3))])
    assert copies_in(train, find_copies(train), test) == {1: 7, 2: 3}


def test_equal_vectors_are_copies_unless_they_could_be_equal_by_chance():
    rows = np.random.default_rng(0).normal(size=(5, 64))[[0, 1, 0, 2, 1]]
    assert find_copies(vectors(rows)).tolist() == [0, 1, 0, 3, 1]
    assert find_copies(vectors(rows[:, :4] > 0)).tolist() == [0, 1, 2, 3, 4]
    measurements = np.tile(np.random.default_rng(0).normal(size=(100, 4)), (3, 1))
    assert find_copies(vectors(measurements)).tolist() == [*range(100)] * 3
    assert copies_in(vectors(rows[:2]), np.arange(2), vectors(rows[2:])) == {0: 0, 2: 1}
