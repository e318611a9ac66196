import json

import numpy as np
import pytest
import tifffile
from PIL import Image

from pixelfit.data.arrays.memory import array_part
from pixelfit.data.items import Images, Items
from pixelfit.features import FeatureOptions, choose_extractors, extract, restore_extractor
from pixelfit.runtime.errors import InputError

UNITS = {
    "uint8": lambda x: x,
    "int64": lambda x: x.astype(np.int64),
    "0..1": lambda x: x.astype(np.float32) / 255,
    "0..255": lambda x: x.astype(np.float64),
    "-1..1": lambda x: x / 127.5 - 1,
    "standardised": lambda x: (x - 120.0) / 60,
    "uint16": lambda x: x.astype(np.uint16) * 257,
    "12-bit": lambda x: np.rint(x * (4095 / 255)).astype(np.uint16),
    "kelvin": lambda x: 270 + x / 10,
}


def items(inputs, bands=None):
    return Items([str(row) for row in range(len(inputs))], Images(inputs, bands))


def fitted(features, inputs, bands=None):
    (extractor,) = choose_extractors(items(inputs, bands), FeatureOptions(features))
    return extractor


def rows(extractor, inputs):
    return extract(items(inputs), [extractor])[1].block.rows


@pytest.mark.parametrize("units", UNITS)
@pytest.mark.parametrize("features", ["pixels", "hog", "backbone"])
def test_any_units_give_the_features_of_the_picture(units, features, pictures, saved, tiny_encoder):
    images, convert = pictures(), UNITS[units]
    features = f"{tiny_encoder()[0]}:tokens" if features == "backbone" else features
    expected = rows(fitted(features, images), images)
    extractor = restore_extractor(fitted(features, convert(images)).describe())
    for inputs in (convert(images), list(convert(images)), images, saved(images)):
        np.testing.assert_array_equal(rows(extractor, inputs), expected)


@pytest.mark.parametrize(
    ("trained", "given"),
    [
        ("uint8", "0..1"),
        ("0..1", "0..255"),
        ("uint16", "0..1"),
        ("standardised", "int64"),
    ],
)
def test_other_usual_units_are_recognised(trained, given, pictures):
    images = pictures()
    extractor = fitted("pixels", UNITS[trained](images))
    np.testing.assert_array_equal(rows(extractor, UNITS[given](images)), images.reshape(6, -1))


@pytest.mark.parametrize(
    ("trained", "given"),
    [
        ("uint8", "standardised"),
        ("0..1", "standardised"),
        ("uint8", "uint16"),
        ("uint8", "-1..1"),
        ("0..255", "0..1"),
    ],
)
def test_unknown_units_are_refused(trained, given, pictures):
    extractor = fitted("pixels", UNITS[trained](pictures()))
    with pytest.raises(InputError, match="was trained on images from 0 to"):
        rows(extractor, UNITS[given](pictures(8)))


def test_a_dark_image_is_not_stretched(pictures):
    dark = pictures() // 20
    np.testing.assert_array_equal(rows(fitted("pixels", pictures() / 255), dark / 255), dark.reshape(6, -1))


def test_digits_fill_the_range_in_any_dtype():
    digits = np.random.default_rng(0).integers(0, 17, (50, 8, 8))
    extractor, expected = fitted("pixels", digits.astype(float)), np.rint(digits * 255 / 16).reshape(50, -1)
    for inputs in (digits, digits.astype(np.uint8)):
        np.testing.assert_array_equal(rows(extractor, inputs), expected)
    _, flattened = extract(array_part(digits.reshape(50, -1)), [extractor])
    np.testing.assert_array_equal(flattened.block.rows, expected)


def test_one_wild_value_does_not_flatten_the_rest(pictures):
    images = pictures(20)
    values = UNITS["standardised"](images)
    values[0, 0, 0, 0] = 1e4
    np.testing.assert_array_equal(rows(fitted("pixels", values), values)[1:], images[1:].reshape(19, -1))


def test_deep_files_share_one_white_level_with_arrays(pictures, saved):
    grey = pictures()[..., 0]
    grey[1] //= 8
    deep = UNITS["12-bit"](grey)
    for trained in (saved(deep), deep):
        extractor = restore_extractor(fitted("pixels", trained).describe())
        for inputs in (saved(deep[1:2]), deep[1:2]):
            np.testing.assert_array_equal(rows(extractor, inputs), grey[1].reshape(1, -1))


def test_nan_is_named_by_its_row(pictures):
    images = pictures() / 255
    images[4, 2, 2] = np.nan
    with pytest.raises(InputError, match=r"Row 4 .* NaN"):
        fitted("hog", array_part(images).inputs)


INSTRUMENTS = {
    "thermal": lambda x: (41_000 + 3 * x.astype(int)).astype(np.uint16),
    "radar": lambda x: (x / 12 - 48).astype(np.float32),
    "hounsfield": lambda x: (5 * x.astype(int) - 1000).astype(np.int16),
    "faint": lambda x: (x * 1e-7).astype(np.float32),
}


@pytest.fixture
def tiffs(tmp_path):
    def save(images, name="tile", **options):
        paths = [tmp_path / f"{name}{row}.tif" for row in range(len(images))]
        for path, image in zip(paths, images, strict=True):
            tifffile.imwrite(path, image, **options)
        return paths

    return save


@pytest.mark.parametrize("instrument", INSTRUMENTS)
@pytest.mark.parametrize("fault", ["none", "hot pixels", "no data"])
def test_an_instruments_files_and_arrays_give_the_picture(instrument, fault, pictures, tiffs):
    grey = pictures(12)[..., 0]
    stored, expected = INSTRUMENTS[instrument](grey), grey.copy()
    if fault == "hot pixels":
        stored[:, 3, 4], expected[:, 3, 4] = 60_000 if instrument == "thermal" else 30_000, 255
    elif fault == "no data":
        stored[:5, :9], expected[:5, :9] = 0 if instrument == "thermal" else -9999, 0
    for trained in (stored, tiffs(stored)):
        extractor = restore_extractor(json.loads(json.dumps(fitted("pixels", trained).describe())))
        for inputs in (stored, tiffs(stored)):
            np.testing.assert_array_equal(rows(extractor, inputs), expected.reshape(12, -1))


def test_bright_strokes_stay_apart_from_their_black_background(pictures):
    grey = pictures()[..., 0]
    strokes = np.where(grey > 200, 230 + grey % 25, 0).astype(np.float32)
    np.testing.assert_array_equal(rows(fitted("pixels", strokes), strokes), strokes.reshape(6, -1))


def test_a_hot_pixel_does_not_raise_the_bit_depth(pictures, tiffs):
    stored = pictures()[..., 0].astype(np.uint16) * 14
    stored[2, 0, 0] = 65535
    levels = fitted("pixels", tiffs(stored)).levels
    assert (levels.black, levels.white) == (0, 4095)


@pytest.mark.parametrize("trained", ["uint8", "0..1", "0..255", "-1..1", "12-bit", "standardised"])
def test_an_image_is_read_the_same_alone_and_in_a_batch(trained, pictures):
    extractor = fitted("pixels", UNITS[trained](pictures()))
    batch = UNITS[trained](pictures(seed=1)).astype(np.float32)
    batch[0] = pictures()[0] / 300
    alone = [rows(extractor, image[None])[0] for image in batch]
    np.testing.assert_array_equal(rows(extractor, batch), alone)


def test_a_nearly_black_float_image_stays_black(pictures, tiffs):
    extractor = fitted("pixels", pictures()[..., 0].astype(np.float32))
    dark = pictures(1)[..., 0] / np.float32(600)
    assert rows(extractor, dark).max() == rows(extractor, tiffs(dark)).max() == 0


@pytest.mark.parametrize(
    ("trained", "given"), [("thermal", "radar"), ("radar", "faint"), ("faint", "thermal")]
)
def test_input_far_outside_the_levels_is_named(trained, given, pictures, tiffs):
    known, foreign = (INSTRUMENTS[name](pictures()[..., 0]) for name in (trained, given))
    extractor = fitted("pixels", known)
    readable, _ = extract(items(tiffs([known[0], foreign[1], known[2]])), [extractor])
    ((name, reason),) = readable.skipped
    assert name == "1"
    assert f"from {foreign[1].min():g} to {foreign[1].max():g}, but the model was trained on" in reason
    with pytest.raises(InputError, match="image 1 of the array"):
        extract(items(np.stack([known[0], foreign[1]])), [extractor])


def test_no_training_image_is_outside_its_own_levels(pictures):
    stored = INSTRUMENTS["radar"](pictures(200, 8, 8)[..., 0])
    stored[7] += 500
    found = rows(fitted("pixels", stored), stored)
    assert found[7].min() == 255
    assert np.ptp(found[8]) > 100


@pytest.mark.parametrize("form", ["files", "bands last", "bands first", "list"])
@pytest.mark.parametrize("features", ["pixels", "backbone"])
def test_an_extractor_remembers_its_bands(form, features, pictures, tiffs, tiny_encoder, capfd):
    features = f"{tiny_encoder()[0]}:tokens" if features == "backbone" else features
    scenes = pictures()
    cube = np.random.default_rng(0).integers(0, 60_000, (6, 32, 32, 9), np.uint16)
    cube[..., [7, 2, 0]] = INSTRUMENTS["thermal"](scenes)
    inputs = {
        "files": tiffs(cube, photometric="minisblack", planarconfig="contig"),
        "bands last": array_part(cube).inputs,
        "bands first": array_part(np.moveaxis(cube, 3, 1)).inputs,
        "list": list(cube),
    }[form]
    with pytest.raises(InputError, match="--bands") as refusal:
        fitted(features, inputs)
    assert str(refusal.value).count("9 bands") == 1
    assert capfd.readouterr().err == ""
    extractor = restore_extractor(fitted(features, inputs, (8, 3, 1)).describe())
    np.testing.assert_array_equal(rows(extractor, inputs), rows(fitted(features, scenes), scenes))
    with pytest.raises(InputError, match="trained on bands 8,3,1"):
        extract(items(inputs, (1, 2, 3)), [extractor])


def test_one_file_of_many_bands_among_photos_is_skipped(pictures, saved, tiffs):
    files = saved(pictures(3)) + tiffs(np.ones((1, 32, 32, 5), np.uint8), planarconfig="contig")
    ((name, reason),) = extract(items(files), [fitted("pixels", files)])[0].skipped
    assert (name, reason[:14]) == ("3", "it has 5 bands")


def test_a_description_of_version_1_keeps_its_rules(pictures, saved):
    framing = {"height": 32, "width": 32, "channels": 1, "shorter": None, "resample": "bicubic"}
    stored = {"version": 1, "kind": "pixels", "name": "pixels", "n_features": 1024, "framing": framing}
    extractor = restore_extractor(stored | {"value_range": [0.0, 255.0], "white_level": 4095})
    extractor = restore_extractor(extractor.describe())
    grey = pictures()[..., 0]
    for inputs in (saved(UNITS["12-bit"](grey)), UNITS["-1..1"](grey), UNITS["0..1"](grey)):
        np.testing.assert_array_equal(rows(extractor, inputs), grey.reshape(6, -1))
    (photo,) = saved(pictures(1, 1000, 1000), "jpg")
    (reduced := Image.open(photo)).draft(None, (448, 448))
    expected = reduced.resize((32, 500)).resize((32, 32)).convert("L")
    np.testing.assert_array_equal(rows(extractor, [photo])[0], np.ravel(expected))


def test_vectors_suit_a_model_whose_photos_came_in_any_usual_units_but_not_an_instruments(pictures):
    photos = pictures()
    _, table = extract(items(photos / 255), [fitted("hog", photos / 255)])
    vectors = Items(list("abcdef"), table)
    first = {key: value for key, value in table.block.extractor.items() if key != "levels"}
    first |= {"version": 1, "value_range": [0, 255], "white_level": None}
    first["framing"] = {key: value for key, value in first["framing"].items() if key != "exact"}
    for extractor in (fitted("hog", photos), restore_extractor(first)):
        np.testing.assert_array_equal(extract(vectors, [extractor])[1].block.rows, rows(extractor, photos))
    with pytest.raises(InputError, match="with levels"):
        extract(vectors, [fitted("hog", INSTRUMENTS["thermal"](photos))])


def test_an_rgba_array_lies_on_white(pictures):
    rgba = np.concatenate([pictures(3), np.full((3, 32, 32, 1), 255, np.uint8)], axis=3)
    rgba[1], rgba[2, :8, :, 3] = 0, 0
    inputs, expected = array_part(rgba).inputs, np.where(rgba[..., 3:], rgba[..., :3], 255)
    np.testing.assert_array_equal(rows(fitted("pixels", inputs), inputs), expected.reshape(3, -1))


def test_an_array_of_feature_maps_is_told_to_flatten():
    with pytest.raises(InputError, match="flatten"):
        fitted("pixels", array_part(np.zeros((2, 8, 8, 13))).inputs)
