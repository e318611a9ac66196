import numpy as np
import pytest

from pixelfit.features import FeatureOptions, choose_extractors, extract
from pixelfit.features.choice import ONNX_FILE
from pixelfit.runtime.errors import InputError


@pytest.mark.parametrize(("side", "names"), [(64, ["pixels", "hog"]), (65, ["dinov2-small"])])
def test_auto_goes_by_size(side, names, pictures, as_part, saved):
    for inputs in (pictures(2, 20, side), saved(pictures(2, 20, side))):
        assert [extractor.name for extractor in choose_extractors("auto", as_part(inputs))] == names


def test_large_or_mixed_images_are_brought_to_one_size(pictures, as_part, saved):
    for inputs in (pictures(2, 70, 70), saved([*pictures(2, 20, 20), *pictures(1, 20, 21)])):
        pixels, hog = choose_extractors("pixels, hog", as_part(inputs))
        assert (pixels.framing.shape, hog.framing.shape) == ((32, 32, 3), (64, 64, 3))


def test_one_colour_file_keeps_the_colour(pictures, fitted, saved):
    grey = saved(pictures()[..., 0])
    assert fitted("pixels", grey).framing.channels == 1
    assert fitted("pixels", grey + saved(pictures(1))).framing.channels == 3


def test_vectors_keep_the_name_of_what_made_them(pictures, fitted, as_part):
    (made,) = extract(as_part(pictures()), [fitted("hog", pictures())])
    for features in ("auto", "hog"):
        assert [extractor.describe() for extractor in choose_extractors(features, made)] == [made.extractor]
    with pytest.raises(InputError, match="holds vectors made by hog"):
        choose_extractors("pixels", made)
    assert fitted("auto", np.eye(3)).name == "vectors"
    with pytest.raises(InputError, match="needs images"):
        fitted("dinov2-small", np.eye(3))


@pytest.mark.parametrize("option", [{"precision": "float32"}, {"crop": "center"}, {"pool": "cls"}])
def test_an_option_that_cannot_apply_is_refused(option, pictures, fitted, as_part):
    for features, inputs in (("hog", pictures()), ("auto", np.eye(3))):
        with pytest.raises(InputError, match="cannot apply"):
            fitted(features, inputs, **option)
    assert len(choose_extractors("hog,dinov2-small", as_part(pictures()), FeatureOptions(**option))) == 2


def test_published_settings_are_defaults_for_backbones_alone(pictures, as_part):
    options = FeatureOptions(pool="mean", published=True)
    _, dinov2 = choose_extractors("pixels,dinov2-small", as_part(pictures()), options)
    assert (dinov2.precision, dinov2.framing.shorter, dinov2.pool) == ("float32", 256, "mean")


@pytest.mark.parametrize("features", ["dino", "", "hog,"])
def test_unknown_features_list_the_choices(features, pictures, as_part):
    with pytest.raises(InputError, match="Choose from auto, pixels"):
        choose_extractors(features, as_part(pictures()))


def test_unknown_options_and_absent_devices_are_refused(pictures, fitted):
    with pytest.raises(InputError, match="int8, float32"):
        FeatureOptions(precision="int4")
    with pytest.raises(InputError, match="cuda:63"):
        fitted("dinov2-small", pictures(), device="cuda:63")


def test_a_drive_letter_is_not_an_output():
    assert ONNX_FILE.fullmatch(r"C:\m\net.onnx").group("path", "output") == (r"C:\m\net.onnx", None)
    assert ONNX_FILE.fullmatch(r"C:\net.ONNX:pool:0").group("path", "output") == (r"C:\net.ONNX", "pool:0")


def test_a_path_may_hold_a_comma(pictures, fitted, tiny_dinov2):
    assert fitted(tiny_dinov2("a,b"), pictures()).name == "a,b"
