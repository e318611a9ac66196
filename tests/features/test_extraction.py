import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context

import numpy as np
import pytest
from PIL import Image

from pixelfit.features import FeatureOptions, choose_extractors, extract
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.jobs import Compute


def resized(image, side, resample=Image.BICUBIC):
    return Image.fromarray(image).resize((side, len(image)), resample).resize((side, side), resample)


def test_pixels_of_bytes_are_a_view(pictures, fitted, rows):
    images = pictures()
    flat = rows(fitted("pixels", images), images)
    assert flat.shape == (6, 3072)
    assert np.shares_memory(flat, images)


@pytest.mark.parametrize("shape", [(28, 28), (8, 8), (32, 32, 3), (50, 21, 3)])
def test_files_and_arrays_agree_in_features_and_thumbnails(shape, as_items, saved):
    images = np.random.default_rng(0).integers(0, 256, (5, *shape), np.uint8)
    tables = []
    for inputs in (images, saved(images), [path.read_bytes() for path in saved(images)]):
        items = as_items(inputs)
        tables.append(extract(items, choose_extractors(items, FeatureOptions("pixels,hog")))[1])
    small = [resized(image, 16, Image.BOX).convert("RGB") for image in images]
    for table in tables:
        np.testing.assert_array_equal(table.thumbnails, np.stack(small))
        for name, first in tables[0].blocks.items():
            assert table.blocks[name].extractor == first.extractor
            np.testing.assert_array_equal(table.blocks[name].rows, first.rows)


def test_unreadable_images_leave_every_block_with_their_labels(pictures, as_items, saved):
    images = pictures(40)
    paths = saved(images)
    paths[0].write_bytes(b"")
    paths[17].write_bytes(paths[17].read_bytes()[:300])
    paths[39].unlink()
    items = as_items(paths, labels=np.arange(40))
    items, table = extract(items, choose_extractors(items, FeatureOptions("pixels,hog")))
    assert [item for item, _ in items.skipped] == ["0", "17", "39"]
    assert "empty" in items.skipped[0].reason
    assert list(items.names) == [str(label) for label in items.labels]
    np.testing.assert_array_equal(table.blocks["pixels"].rows, images[items.labels].reshape(37, -1))
    assert len(table.blocks["hog"].rows) == len(table.thumbnails) == len(table.taken) == 37


def test_tokens_come_from_the_cache_as_they_went_in(pictures, fitted, as_items, tiny_dinov2):
    frames = pictures(5, 42, 42)
    extractor = fitted(tiny_dinov2(), frames)
    extract(as_items(frames[:2]), [extractor])  # these two are kept without their tokens
    for _ in range(2):
        _, table = extract(as_items(frames), [extractor], tokens=True)
        np.testing.assert_array_equal(table.block.tokens, extractor.embed_with_tokens(frames)[1])


def test_a_grey_model_takes_a_colour_photo_of_another_size(pictures, fitted, rows, saved):
    extractor, photo = fitted("pixels", pictures(3, 28, 28)[..., 0]), pictures(1, 90, 120)
    expected = np.reshape(resized(photo[0], 28).convert("L"), (1, 784))
    np.testing.assert_array_equal(rows(extractor, saved(photo)), expected)
    np.testing.assert_array_equal(rows(extractor, photo), expected)


def test_a_large_jpeg_is_framed_almost_as_if_decoded_whole(pictures, fitted, rows, saved):
    (path,) = saved(pictures(1, 1000, 1400), "jpg")
    with Image.open(path) as image:
        expected = np.asarray(image.resize((32, 32), Image.BICUBIC), int).ravel()
    assert np.abs(rows(fitted("pixels", [path]), [path]) - expected).max() <= 2


def test_vectors_pass_through_only_if_they_fit(pictures, fitted, rows, as_items):
    images = pictures()
    hog, pixels = fitted("hog", images), fitted("pixels", images)
    items, table = extract(as_items(images), [hog])
    made, vectors = replace(items, source=table), table.block.rows
    assert extract(made, [hog])[1].block.rows is vectors
    np.testing.assert_array_equal(rows(hog, vectors), vectors)
    np.testing.assert_array_equal(rows(hog, images.reshape(6, -1)), vectors)
    with pytest.raises(InputError, match="made by hog"):
        extract(made, [pixels])
    with pytest.raises(InputError, match=r"419 values each.* 420"):
        rows(hog, vectors[:, 1:])


def test_a_model_of_vectors_refuses_files(pictures, fitted, rows, saved):
    with pytest.raises(InputError, match="trained on vectors of 3 values"):
        rows(fitted("auto", np.eye(3)), saved(pictures(1)))


def test_another_process_gives_the_same_features(pictures, fitted, rows, saved, tiny_dinov2):
    paths = saved(pictures(20))
    extractor = fitted(tiny_dinov2(), paths)
    with ProcessPoolExecutor(1, get_context("spawn")) as workers:
        there = rows(extractor, paths, compute=Compute(executor=workers), cache=False)
    np.testing.assert_array_equal(there, rows(extractor, paths, cache=False))


def test_pixels_of_a_file_import_nothing_heavy(pictures, saved):
    code = """
import sys, pathlib
from pixelfit.data.items import Images, Items
from pixelfit.features import FeatureOptions, choose_extractors, extract
items = Items(["a"], Images([pathlib.Path(sys.argv[1])]))
extract(items, choose_extractors(items, FeatureOptions("pixels")))
print(*{"numba", "onnx", "onnxruntime", "huggingface_hub", "sklearn", "torch"} & set(sys.modules))
"""
    assert not subprocess.check_output([sys.executable, "-c", code, *saved(pictures(1))]).strip()
