import numpy as np
import pytest
from PIL import Image

from pixelfit.features import restore_extractor
from pixelfit.runtime.errors import InputError


@pytest.mark.parametrize(
    "layout",
    [
        {},
        {"channels_last": True},
        {"batch": 4},
        {"external": True},
        {"turned": True},
        {"turned": True, "channels_last": True},
    ],
)
def test_each_kind_of_output_is_pooled(layout, tiny_encoder, pictures, fitted, rows):
    (path, w), images = tiny_encoder(**layout), pictures(6, 8, 30)
    frames = np.stack([Image.fromarray(image).resize((8, 8), Image.BILINEAR) for image in images])
    tokens = ((frames / 255 - [0.4, 0.5, 0.6]) / 0.25).reshape(6, 64, 3) @ w.T
    joined = np.hstack([tokens[:, 0], tokens[:, 1:].mean(axis=1)])
    for output, expected in (("vector", tokens.mean(1)), ("image", tokens.mean(1)), ("tokens", joined)):
        np.testing.assert_allclose(rows(fitted(f"{path}:{output}", images), images), expected, atol=1e-5)


@pytest.mark.parametrize(("output", "layout"), [("tokens", {}), ("image", {}), ("image", {"turned": True})])
def test_a_square_grid_gives_its_tokens_row_by_row(output, layout, tiny_encoder, pictures, fitted):
    (path, w), frames = tiny_encoder(**layout), pictures(3, 8, 8)
    cells = ((frames / 255 - [0.4, 0.5, 0.6]) / 0.25).reshape(3, 64, 3) @ w.T
    standard = (cells - cells.mean(axis=2, keepdims=True)) / cells.std(axis=2, keepdims=True)
    _, tokens = fitted(f"{path}:{output}", frames).embed_with_tokens(frames)
    assert np.corrcoef(tokens.ravel(), standard.ravel())[0, 1] > 0.999


def test_a_vector_or_a_named_pooling_gives_no_tokens(tiny_encoder, pictures, fitted):
    path, _ = tiny_encoder()
    assert fitted(f"{path}:vector", pictures()).token_shape is None
    assert fitted(f"{path}:tokens", pictures(), pool="cls").token_shape is None


def test_version_1_still_averages_a_turned_map_along_the_wrong_axes(tiny_encoder, pictures, fitted, exported):
    (path, w), frames = tiny_encoder(turned=True), pictures(3, 8, 8)
    today = fitted(f"{path}:image", frames).describe()
    old = {key: value for key, value in today.items() if key not in ("map_channels_last", "tokens")}
    extractor = restore_extractor(old | {"version": 1, "n_features": 8})
    expected = (((frames / 255 - [0.4, 0.5, 0.6]) / 0.25) @ w.T).mean(axis=(2, 3))
    np.testing.assert_allclose(extractor.embed(frames), expected, atol=1e-5)
    np.testing.assert_allclose(exported(extractor, frames)[0], expected, atol=1e-5)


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
