import io

import numpy as np
import pytest
from PIL import Image
from sklearn.linear_model import RidgeCV

from pixelfit.classifiers.classifier import Stored
from pixelfit.data.feature_table import Block, FeatureTable
from pixelfit.features.framing import thumbnail
from pixelfit.model.fingerprints import Fingerprints


def pictures(images):
    thumbnails = np.concatenate([thumbnail(image) for image in images])
    return FeatureTable.of(Block(np.zeros((len(thumbnails), 1))), thumbnails)


def vectors(rows):
    return FeatureTable.of(Block(rows))


def kept(table):
    return Fingerprints.restore(Fingerprints.of(table).stored())


def resaved(image, scale, quality):
    file = io.BytesIO()
    image.resize((round(image.width * scale), round(image.height * scale))).save(
        file, "JPEG", quality=quality
    )
    return Image.open(file)


@pytest.fixture(scope="module")
def photos(real_data):
    return [Image.open(path).convert("RGB") for path in sorted(real_data.glob("beans/train/*/*.jpg"))[::12]]


@pytest.mark.parametrize(("scale", "quality"), [(1, 90), (1, 40), (0.6, 75), (1.3, 75)])
def test_resaved_and_resized_photos_are_named_and_new_ones_are_not(photos, scale, quality):
    seen = kept(pictures(photos[:60])).seen(pictures(resaved(photo, scale, quality) for photo in photos))
    assert seen.tolist() == [True] * 60 + [False] * (len(photos) - 60)


def test_a_photo_that_was_trained_on_in_several_copies_is_named(photos):
    train = photos[:30] + [resaved(photos[0], 1, quality) for quality in (50, 60, 70)]
    assert kept(pictures(train)).seen(pictures([resaved(photos[0], 0.8, 80), photos[0]])).all()


@pytest.mark.parametrize("count", [10, 300])
@pytest.mark.parametrize(("size", "noise"), [(4, 0), (8, 0), (8, 3), (20, 6)])
def test_new_frames_from_a_fixed_camera_are_not_named(photos, count, size, noise):
    random = np.random.default_rng(0)
    frames = np.tile(np.asarray(photos[0].resize((128, 128)), np.float32), (count + 100, 1, 1, 1))
    for frame in frames:
        top, left = random.integers(128 - size, size=2)
        frame[top : top + size, left : left + size] = random.integers(0, 256, 3)
        frame += noise * random.standard_normal(frame.shape, np.float32)
    images = [Image.fromarray(frame) for frame in frames.clip(0, 255).astype(np.uint8)]
    seen = kept(pictures(images[:count] + photos[1:20])).seen(pictures(images))
    assert seen[:count].all()
    assert seen[count:].sum() <= 1


def test_a_fingerprint_is_24_bytes_from_which_a_picture_cannot_be_learnt(cifar):
    table = pictures(map(Image.fromarray, cifar["x_train"][:1000]))
    assert sum(array.nbytes for array in Fingerprints.of(table).stored().arrays.values()) == 24 * 1000
    sketches = np.array([Fingerprints.of(table.take(np.array([row]))).sketches[0] for row in range(1000)])
    clues = np.c_[sketches, np.cos(sketches * np.pi / 128), np.sin(sketches * np.pi / 128)]
    pixels = table.thumbnails.reshape(1000, -1).astype(float)
    assert RidgeCV().fit(clues[:800], pixels[:800]).score(clues[800:], pixels[800:]) < 0.25


@pytest.mark.parametrize("width", [4, 64])
def test_vectors_are_named_whatever_their_dtype_and_blanks(width):
    X = np.random.default_rng(0).normal(size=(300, width)).astype(np.float32)
    X[0, :2] = np.nan, 0.0
    again = np.asfortranarray(X, np.float64)
    again[0, :2] = -np.nan, -0.0
    assert kept(vectors(X[:200])).seen(vectors(again)).tolist() == [True] * 200 + [False] * 100


def test_rows_that_are_equal_by_chance_are_not_named():
    answers = np.random.default_rng(0).integers(0, 10, (2000, 4))
    for X in answers, np.eye(10)[answers].reshape(2000, 40):
        assert not kept(vectors(X[:1000])).seen(vectors(X[1000:])).any()


def test_a_file_without_fingerprints_names_nothing():
    assert Fingerprints.restore(Stored({}, {})).seen(vectors(np.eye(3))).tolist() == [False] * 3
