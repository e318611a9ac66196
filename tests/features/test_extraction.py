import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest
from PIL import Image

from pixelfit.features import choose_extractors, extract
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.jobs import use_executor


def resized(image, side, resample=Image.BICUBIC):
    return Image.fromarray(image).resize((side, len(image)), resample).resize((side, side), resample)


def test_pixels_of_bytes_are_a_view(pictures, fitted, rows):
    images = pictures()
    flat = rows(fitted("pixels", images), images)
    assert flat.shape == (6, 3072)
    assert np.shares_memory(flat, images)


@pytest.mark.parametrize("shape", [(28, 28), (8, 8), (32, 32, 3), (50, 21, 3)])
def test_files_and_arrays_agree_in_features_and_thumbnails(shape, as_part, saved):
    images = np.random.default_rng(0).integers(0, 256, (5, *shape), np.uint8)
    found = []
    for inputs in (images, saved(images), [path.read_bytes() for path in saved(images)]):
        found.append(extract(as_part(inputs), choose_extractors("auto", as_part(inputs))))
    small = [resized(image, 16, Image.BOX).convert("RGB") for image in images]
    for parts in found:
        for part, first in zip(parts, found[0], strict=True):
            assert part.extractor == first.extractor
            np.testing.assert_array_equal(part.inputs, first.inputs)
            np.testing.assert_array_equal(part.thumbnails, np.stack(small))


def test_unreadable_images_leave_every_part_with_their_labels(pictures, as_part, saved):
    images = pictures(40)
    paths = saved(images)
    paths[0].write_bytes(b"")
    paths[17].write_bytes(paths[17].read_bytes()[:300])
    paths[39].unlink()
    part = as_part(paths, labels=np.arange(40))
    pixels, hog = extract(part, choose_extractors("pixels,hog", part))
    assert [item for item, _ in pixels.skipped] == ["0", "17", "39"]
    assert "empty" in pixels.skipped[0].reason
    assert list(pixels.items) == list(hog.items) == [str(label) for label in hog.labels]
    np.testing.assert_array_equal(pixels.inputs, images[pixels.labels].reshape(37, -1))
    assert len(hog.inputs) == len(hog.thumbnails) == len(hog.taken) == 37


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


def test_vectors_pass_through_only_if_they_fit(pictures, fitted, rows, as_part):
    images = pictures()
    hog, pixels = fitted("hog", images), fitted("pixels", images)
    (made,) = extract(as_part(images), [hog])
    assert extract(made, [hog])[0].inputs is made.inputs
    np.testing.assert_array_equal(rows(hog, made.inputs), made.inputs)
    np.testing.assert_array_equal(rows(hog, images.reshape(6, -1)), made.inputs)
    with pytest.raises(InputError, match="made by hog"):
        extract(made, [pixels])
    with pytest.raises(InputError, match=r"419 values each.* 420"):
        rows(hog, made.inputs[:, 1:])


def test_a_model_of_vectors_refuses_files(pictures, fitted, rows, saved):
    with pytest.raises(InputError, match="trained on vectors of 3 values"):
        rows(fitted("auto", np.eye(3)), saved(pictures(1)))


def test_another_process_gives_the_same_features(pictures, fitted, rows, saved, tiny_dinov2):
    paths = saved(pictures(20))
    extractor = fitted(tiny_dinov2(), paths)
    with ProcessPoolExecutor(1, get_context("spawn")) as workers, use_executor(workers):
        there = rows(extractor, paths, cache=False)
    np.testing.assert_array_equal(there, rows(extractor, paths, cache=False))


def test_pixels_of_a_file_import_nothing_heavy(pictures, saved):
    code = """
import sys, pathlib
from pixelfit.data.items import Part
from pixelfit.features import choose_extractors, extract
part = Part(["a"], [pathlib.Path(sys.argv[1])])
extract(part, choose_extractors("pixels", part))
print(*{"numba", "onnx", "onnxruntime", "huggingface_hub", "sklearn", "torch"} & set(sys.modules))
"""
    assert not subprocess.check_output([sys.executable, "-c", code, *saved(pictures(1))]).strip()
