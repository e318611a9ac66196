import numpy as np
import pytest
from PIL import Image

from pixelfit.features import restore_extractor
from pixelfit.features.preprocessor import preprocessing
from pixelfit.runtime.errors import InputError


@pytest.mark.parametrize("layout", [{}, {"channels_last": True}, {"batch": 4}, {"external": True}])
def test_each_kind_of_output_is_pooled(layout, tiny_encoder, pictures, fitted, rows):
    (path, w), images = tiny_encoder(**layout), pictures(6, 8, 30)
    frames = np.stack([Image.fromarray(image).resize((8, 8), Image.BILINEAR) for image in images])
    tokens = ((frames / 255 - [0.4, 0.5, 0.6]) / 0.25).reshape(6, 64, 3) @ w.T
    joined = np.hstack([tokens[:, 0], tokens[:, 1:].mean(axis=1)])
    for output, expected in (("vector", tokens.mean(1)), ("image", tokens.mean(1)), ("tokens", joined)):
        np.testing.assert_allclose(rows(fitted(f"{path}:{output}", images), images), expected, atol=1e-5)


def test_weights_kept_in_another_file_count_too(tiny_encoder, pictures, fitted):
    description = fitted(f"{tiny_encoder(external=True)[0]}:vector", pictures()).describe()
    tiny_encoder(external=True, seed=1)
    with pytest.raises(InputError, match="holds other weights"):
        restore_extractor(description)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"size": 9}, "cannot run on images of shape"),
        ({"size": None}, "usable size"),
        ({"image_mean": [1, 2]}, "2 values for 3 channels"),
        ({"resample": 1}, "resample is 1"),
        ({"do_flip_channel_order": True}, "do_flip_channel_order"),
        ({"size": 100_000}, "at most 1024"),
        ({"image_std": 0}, "image_std"),
    ],
)
def test_a_bad_configuration_is_named(config, message, tiny_encoder, pictures, fitted):
    with pytest.raises(InputError, match=message):
        fitted(f"{tiny_encoder(**config)[0]}:vector", pictures())


def test_mistakes_in_the_call_are_named(tiny_encoder, pictures, fitted):
    path, _ = tiny_encoder()
    for features in (path, f"{path}:pooled"):
        with pytest.raises(InputError, match="outputs image, tokens, vector"):
            fitted(features, pictures())
    with pytest.raises(InputError, match="--pool cls cannot apply"):
        fitted(f"{path}:vector", pictures(), pool="cls")
    path.write_bytes(path.read_bytes()[:50])
    with pytest.raises(InputError, match="not an ONNX model"):
        fitted(path, pictures())
    path.unlink()
    with pytest.raises(InputError, match="Cannot read"):
        fitted(path, pictures())
    tiny_encoder()[0].with_name("preprocessor_config.json").unlink()
    with pytest.raises(InputError, match=r"no preprocessor_config\.json"):
        fitted(path, pictures())


@pytest.mark.parametrize(
    ("config", "size", "shorter"),
    [
        ({"size": {"height": 96, "width": 64}}, (96, 64), 96),
        ({"size": {"shortest_edge": 256}, "crop_size": {"height": 224, "width": 224}}, (224, 224), 256),
        ({"size": 224, "crop_pct": 0.875}, (224, 224), 256),
        ({"size": 256, "crop_size": 224, "do_center_crop": False}, (256, 256), 256),
    ],
)
def test_the_ways_of_writing_a_size(config, size, shorter):
    framing = preprocessing(config | {"do_normalize": False}, "config", "center")["framing"]
    assert (framing.shape[:2], framing.shorter) == (size, shorter)
