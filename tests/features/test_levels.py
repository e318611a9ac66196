import numpy as np
import pytest

from pixelfit.features import restore_extractor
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


@pytest.mark.parametrize("units", UNITS)
@pytest.mark.parametrize("features", ["pixels", "hog", "backbone"])
def test_any_units_give_the_features_of_the_picture(
    units, features, pictures, fitted, rows, saved, tiny_encoder
):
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
        ("uint8", "-1..1"),
        ("0..1", "0..255"),
        ("uint16", "0..1"),
        ("standardised", "int64"),
    ],
)
def test_other_usual_units_are_recognised(trained, given, pictures, fitted, rows):
    images = pictures()
    extractor = fitted("pixels", UNITS[trained](images))
    np.testing.assert_array_equal(rows(extractor, UNITS[given](images)), images.reshape(6, -1))


@pytest.mark.parametrize(
    ("trained", "given"), [("uint8", "standardised"), ("0..1", "standardised"), ("uint8", "uint16")]
)
def test_unknown_units_are_refused(trained, given, pictures, fitted, rows):
    extractor = fitted("pixels", UNITS[trained](pictures()))
    with pytest.raises(InputError, match="was trained on images from 0 to"):
        rows(extractor, UNITS[given](pictures()))


def test_a_dark_image_is_not_stretched(pictures, fitted, rows):
    dark = pictures() // 20
    np.testing.assert_array_equal(rows(fitted("pixels", pictures() / 255), dark / 255), dark.reshape(6, -1))


def test_digits_fill_the_range_in_any_dtype(fitted, rows):
    digits = np.random.default_rng(0).integers(0, 17, (50, 8, 8))
    extractor, expected = fitted("pixels", digits.astype(float)), np.rint(digits * 255 / 16).reshape(50, -1)
    for inputs in (digits, digits.astype(np.uint8), digits.reshape(50, -1), digits / 16):
        np.testing.assert_array_equal(rows(extractor, inputs), expected)


def test_one_wild_value_does_not_flatten_the_rest(pictures, fitted, rows):
    images = pictures(20)
    values = UNITS["standardised"](images)
    values[0, 0, 0, 0] = 1e4
    np.testing.assert_array_equal(rows(fitted("pixels", values), values)[1:], images[1:].reshape(19, -1))


def test_deep_files_share_one_white_level_with_arrays(pictures, fitted, rows, saved):
    grey = pictures()[..., 0]
    grey[1] //= 8
    deep = UNITS["12-bit"](grey)
    for trained in (saved(deep), deep):
        extractor = restore_extractor(fitted("pixels", trained).describe())
        for inputs in (saved(deep[1:2]), deep[1:2]):
            np.testing.assert_array_equal(rows(extractor, inputs), grey[1].reshape(1, -1))


def test_nan_is_named_by_its_row(pictures, fitted):
    images = pictures() / 255
    images[4, 2, 2] = np.nan
    with pytest.raises(InputError, match=r"Row 4 .* NaN"):
        fitted("hog", images)
