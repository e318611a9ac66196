from dataclasses import replace

import numpy as np
import pytest

from pixelfit.features import FeatureOptions, choose_extractors, extract, hub
from pixelfit.features.choice import ONNX_FILE
from pixelfit.features.dinov2 import Dinov2
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.progress import show_progress


@pytest.fixture
def chosen(as_items):
    """The name and the frame's height of each extractor that these options give."""

    def choose(inputs, **options):
        extractors = choose_extractors(as_items(inputs), FeatureOptions(**options))
        return [(extractor.name, extractor.framing.height) for extractor in extractors]

    return choose


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ((28, 28), [("pixels", 28), ("dinov2-small", 98)]),
        ((32, 32, 3), [("dinov2-small", 98)]),
        ((20, 64, 3), [("dinov2-small", 98)]),
        ((20, 65, 3), [("dinov2-small", 224)]),
    ],
)
def test_auto_goes_by_size(shape, expected, chosen, saved, monkeypatch):
    monkeypatch.setattr(Dinov2, "prepare", lambda self: None)
    images = np.zeros((2, *shape), np.uint8)
    assert chosen(images) == chosen(saved(images)) == expected


def test_small_images_do_without_weights_that_cannot_be_had(chosen, pictures, monkeypatch, capsys):
    def fail(weights):
        raise hub.DownloadError("no network")

    monkeypatch.setattr(hub, "fetch_weights", fail)
    with show_progress(True):
        assert chosen(pictures()) == [("pixels", 32), ("hog", 32)]
    assert "use pixels,hog" in capsys.readouterr().err
    assert chosen(pictures(), size=140) == [("dinov2-small", 140)]
    assert chosen(pictures(), features="dinov2-small") == [("dinov2-small", 98)]
    assert chosen(pictures(2, 80, 80)) == [("dinov2-small", 224)]


def test_a_named_pooling_and_the_published_protocol_keep_the_published_frame(chosen, pictures):
    assert chosen(pictures(), pool="cls") == [("dinov2-small", 224)]
    assert chosen(pictures(), features="dinov2-small", published=True) == [("dinov2-small", 224)]
    assert chosen(pictures(), published=True) == [("pixels", 32), ("hog", 32)]


def test_a_size_keeps_the_share_that_is_cropped(pictures, fitted):
    large = fitted("dinov2-base", pictures(), size=448, crop="center")
    assert (large.framing.shape, large.framing.shorter) == ((448, 448, 3), 512)
    assert (large.n_features, large.first_columns, large.token_shape) == (9216, 1536, (1024, 768))


@pytest.mark.parametrize(
    ("size", "message"),
    [
        (100, "such as 98 or 112"),
        (5, "such as 14 or 28"),
        (0, "at least 1"),
        (1400, "at most 1024"),
        ("9", "whole"),
    ],
)
def test_a_size_that_cannot_work_is_refused(size, message, pictures, fitted):
    with pytest.raises(InputError, match=message):
        fitted("dinov2-small", pictures(), size=size)


def test_large_or_mixed_images_are_brought_to_one_size(pictures, chosen, saved):
    for inputs in (pictures(2, 70, 70), saved([*pictures(2, 20, 20), *pictures(1, 20, 21)])):
        assert chosen(inputs, features="pixels, hog") == [("pixels", 32), ("hog", 64)]


def test_one_colour_file_keeps_the_colour(pictures, fitted, saved):
    grey = saved(pictures()[..., 0])
    assert fitted("pixels", grey).framing.channels == 1
    assert fitted("pixels", grey + saved(pictures(1))).framing.channels == 3


def test_vectors_keep_the_name_of_what_made_them(pictures, fitted, as_items):
    hog = fitted("hog", pictures())
    items, table = extract(as_items(pictures()), [hog])
    made = replace(items, source=table)
    for features in ("auto", "hog"):
        assert choose_extractors(made, FeatureOptions(features)) == [hog]
    with pytest.raises(InputError, match="holds vectors made by hog"):
        choose_extractors(made, FeatureOptions("pixels"))
    assert fitted("auto", np.eye(3)).name == "vectors"
    with pytest.raises(InputError, match="needs images"):
        fitted("dinov2-small", np.eye(3))


@pytest.mark.parametrize(
    "option", [{"precision": "float32"}, {"crop": "center"}, {"pool": "cls"}, {"size": 28}]
)
def test_an_option_that_cannot_apply_is_refused(option, pictures, fitted, chosen):
    for features, inputs in (("hog", pictures()), ("auto", np.eye(3))):
        with pytest.raises(InputError, match="cannot apply"):
            fitted(features, inputs, **option)
    assert len(chosen(pictures(), features="hog,dinov2-small", **option)) == 2


def test_published_settings_are_defaults_for_backbones_alone(pictures, as_items):
    options = FeatureOptions("pixels,dinov2-small", pool="mean", published=True)
    _, dinov2 = choose_extractors(as_items(pictures()), options)
    assert (dinov2.precision, dinov2.framing.shorter, dinov2.pool) == ("float32", 256, "mean")


@pytest.mark.parametrize("features", ["dino", "", "hog,"])
def test_unknown_features_list_the_choices(features, pictures, fitted):
    with pytest.raises(InputError, match="Choose from auto, pixels"):
        fitted(features, pictures())


def test_unknown_options_are_refused():
    with pytest.raises(InputError, match="int8, float32"):
        FeatureOptions(precision="int4")


def test_features_may_be_paths(pictures, chosen, tiny_dinov2):
    folder = tiny_dinov2()
    assert chosen(pictures(), features=folder) == [("tiny", 42)]
    assert chosen(pictures(), features=[folder, "hog"]) == [("tiny", 42), ("hog", 32)]


def test_a_drive_letter_is_not_an_output():
    assert ONNX_FILE.fullmatch(r"C:\m\net.onnx").group("path", "output") == (r"C:\m\net.onnx", None)
    assert ONNX_FILE.fullmatch(r"C:\net.ONNX:pool:0").group("path", "output") == (r"C:\net.ONNX", "pool:0")


def test_a_path_may_hold_a_comma(pictures, fitted, tiny_dinov2):
    assert fitted(tiny_dinov2("a,b"), pictures()).name == "a,b"
