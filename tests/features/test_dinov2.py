import json
import shutil
import socket
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file, save_file

import pixelfit
from pixelfit.features import backbone, dinov2, hub, restore_extractor
from pixelfit.features.dinov2 import Dinov2
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.threads import use_threads


def reference(model, images, side, shorter=None):
    """transformers' class token joined to its mean patch token."""
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    processor = transformers.BitImageProcessorPil(
        size={"shortest_edge": shorter} if shorter else {"height": side, "width": side},
        do_center_crop=bool(shorter),
        crop_size={"height": side, "width": side},
        image_mean=[0.485, 0.456, 0.406],
        image_std=[0.229, 0.224, 0.225],
    )
    with torch.inference_mode():
        tokens = model(**processor([Image.fromarray(image) for image in images], return_tensors="pt"))[0]
    return np.hstack([tokens[:, 0].numpy(), tokens[:, 1:].mean(dim=1).numpy()])


def cosines(a, b):
    return (a * b).sum(axis=1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)


@pytest.mark.parametrize(("crop", "shorter"), [("whole", None), ("center", 48)])
def test_the_graph_is_the_network_of_transformers(crop, shorter, tiny_dinov2, pictures, fitted, rows):
    # One side needs no resizing, so the order of Pillow's two passes cannot matter.
    folder, images = tiny_dinov2(), pictures(4, shorter or 42, 91)
    model = pytest.importorskip("transformers").Dinov2Model.from_pretrained(folder)
    expected = reference(model, images, 42, shorter)
    for pool, columns in (("cls+mean", slice(64)), ("cls", slice(32)), ("mean", slice(32, 64))):
        found = rows(fitted(folder, images, precision="float32", crop=crop, pool=pool), images)
        np.testing.assert_allclose(found, expected[:, columns], atol=1e-4)
    assert cosines(rows(fitted(folder, images, crop=crop), images)[:, :64], expected).min() > 0.999


def test_four_blocks_and_the_tokens_are_those_of_transformers(tiny_dinov2, pictures, fitted):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    folder, frames = tiny_dinov2(depth=8), pictures(3, 56, 56)
    model = transformers.Dinov2Model.from_pretrained(folder)
    x = (frames / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    with torch.inference_mode():
        states = model(torch.tensor(x).float().permute(0, 3, 1, 2), output_hidden_states=True).hidden_states
        blocks = [model.layernorm(states[number]).numpy() for number in (8, 6, 4, 2)]
        plain = torch.nn.functional.layer_norm(states[8][:, 1:], (32,)).numpy()
    expected = np.hstack([part for x in blocks for part in (x[:, 0], x[:, 1:].mean(1), x[:, 1:].std(1))])

    features, tokens = fitted(folder, frames, precision="float32", size=56).embed_with_tokens(frames)
    np.testing.assert_allclose(features, expected, atol=1e-3)
    assert (tokens.shape, tokens.dtype) == ((3, 16, 32), np.int8)
    assert np.corrcoef(tokens.ravel(), plain.ravel())[0, 1] > 0.9995


def test_int8_survives_a_huge_token_in_a_wide_network(tiny_dinov2, pictures, fitted, monkeypatch):
    folder, frames = tiny_dinov2(), pictures(3, 42, 42)
    weights = load_file(file := folder / "model.safetensors")
    # One hidden unit of the first MLP fires for the class token alone, and very strongly.
    weights["embeddings.cls_token"][..., 0] = 1000
    weights["encoder.layer.0.norm2.weight"][0], weights["encoder.layer.0.norm2.bias"][0] = 1, 0
    weights["encoder.layer.0.mlp.fc1.weight"][0] = 1000 * np.eye(32)[0]
    weights["encoder.layer.0.mlp.fc1.bias"][0] = -4000
    save_file(weights, file)
    exact = fitted(folder, frames, pool="mean", precision="float32").embed(frames)

    def error():
        return 1 - cosines(fitted(folder, frames, pool="mean").embed(frames), exact).min()

    with_one_scale = error()
    monkeypatch.setattr(dinov2, "WIDEST_WITHOUT_OUTLIERS", 16)
    assert error() < 0.001 < with_one_scale / 10


def test_the_first_columns_are_a_named_poolings_features(tiny_dinov2, pictures, fitted):
    folder, frames = tiny_dinov2(), pictures(3, 42, 42)
    blocks, named = fitted(folder, frames), fitted(folder, frames, pool="cls+mean")
    np.testing.assert_array_equal(blocks.embed(frames)[:, : blocks.first_columns], named.embed(frames))
    assert named.token_shape is None


def test_real_photos_match_transformers(pinned_weights, real_data, fitted, rows):
    transformers = pytest.importorskip("transformers")
    config = transformers.Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518)
    model = transformers.Dinov2Model.from_pretrained(pinned_weights, config=config)
    paths = sorted(real_data.glob("beans/test/*/*"))[::22]
    images = [np.asarray(Image.open(path)) for path in paths]
    features, tokens = fitted("dinov2-small", paths).embed_with_tokens(
        np.stack([Image.fromarray(image).resize((224, 224)) for image in images])
    )
    assert (features.shape[1:], tokens.shape[1:]) == ((4608,), (256, 384))
    assert 64 < np.abs(tokens.astype(int)).max() < 127  # the range is used, and no outlier is clipped
    found, expected = features[:, :768], reference(model, images, 224)
    assert cosines(found[:, :384], expected[:, :384]).mean() >= 0.99
    assert cosines(found, expected).mean() >= 0.99
    published = rows(fitted("dinov2-small", paths, published=True), paths[:2])
    np.testing.assert_allclose(published, reference(model, images[:2], 224, 256)[:, :384], atol=1e-3)
    oblong = [images[0][:171], images[1][:, :203]]
    published = rows(fitted("dinov2-small", oblong, published=True), oblong)
    assert cosines(published, reference(model, oblong, 224, 256)[:, :384]).min() > 0.9995


def test_features_depend_on_neither_batch_nor_threads(tiny_dinov2, pictures, fitted, rows):
    images = pictures(64)
    extractor = fitted(tiny_dinov2(), images)
    with use_threads(2):
        together = rows(extractor, images, cache=False)
    with use_threads(1):
        np.testing.assert_array_equal(rows(extractor, images[5::9], cache=False), together[5::9])


def test_a_second_run_builds_nothing_and_opens_no_connection(
    pinned_weights, pictures, fitted, rows, monkeypatch
):
    extractor = fitted("dinov2-small", pictures())
    monkeypatch.setattr(socket, "socket", None)
    first = rows(extractor, pictures(1))
    backbone._sessions.clear()
    monkeypatch.delattr(Dinov2, "_weights_file")
    np.testing.assert_array_equal(rows(extractor, pictures(1), cache=False), first)


def test_a_second_training_embeds_nothing_and_opens_no_connection(
    pinned_weights, write_photos, tmp_path, monkeypatch
):
    photos = write_photos(tmp_path / "photos", classes=("cat", "dog"), count=4, side=40)
    first = pixelfit.train(photos, models="knn", folds=2).model
    assert first.features["name"] == "dinov2-small"
    backbone._sessions.clear()
    monkeypatch.setattr(socket, "socket", None)
    monkeypatch.setattr(Dinov2, "run", None)
    second = pixelfit.train(photos, models="knn", folds=2).model
    np.testing.assert_array_equal(second.predict_proba(photos), first.predict_proba(photos))


def test_a_local_copy_of_the_pinned_weights_is_dinov2_small(pinned_weights, pictures, fitted, tmp_path):
    (tmp_path / "copy").mkdir()
    shutil.copy(pinned_weights / hub.WEIGHTS_FILE, tmp_path / "copy")
    description = fitted(tmp_path / "copy", pictures()).describe()
    assert description | {"path": None} == fitted("dinov2-small", pictures()).describe()
    shutil.rmtree(tmp_path / "copy")
    assert restore_extractor(description)._weights_file() == pinned_weights / hub.WEIGHTS_FILE


def test_a_long_strip_is_cropped_without_being_resized_whole(tiny_dinov2, fitted):
    strip = np.zeros((1, 2, 4_000_000), np.uint8)
    strip[..., 1_999_990:2_000_010] = 200
    framing = fitted(tiny_dinov2(), strip, crop="center").framing
    assert (framing.frames(strip[..., None]) == 200).all()


def test_folders_that_are_not_dinov2_say_so(tiny_dinov2, pictures, fitted, rows, tmp_path):
    with pytest.raises(InputError, match=r"Cannot read .*model\.safetensors"):
        fitted(tmp_path, pictures())
    folder = tiny_dinov2()
    (folder / "model.safetensors").write_bytes((folder / "model.safetensors").read_bytes()[:9000])
    with pytest.raises(InputError, match="does not hold DINOv2's weights"):
        rows(fitted(folder, pictures()), pictures())
    (folder / "config.json").write_text(json.dumps({"model_type": "resnet"}))
    with pytest.raises(InputError, match="of type resnet"):
        fitted(folder, pictures())


def test_cuda_is_never_swapped_for_the_cpu(tiny_dinov2, pictures, fitted, rows, monkeypatch):
    from pixelfit.runtime.onnx import onnxruntime

    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CPUExecutionProvider"])
    extractor = replace(fitted(tiny_dinov2(), pictures()), device="cuda")
    assert extractor.runs_in == "float32"
    with pytest.raises(InputError, match="onnxruntime-gpu"):
        rows(extractor, pictures())


def test_torch_cpu_runs_backbones_on_the_cpu(tiny_dinov2, pictures, fitted, rows):
    pytest.importorskip("torch")
    folder, images = tiny_dinov2(), pictures()
    found = rows(fitted(folder, images, device="torch:cpu"), images, cache=False)
    np.testing.assert_array_equal(found, rows(fitted(folder, images), images))
