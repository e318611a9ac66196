"""Following each patch into the features, and on into a model's heat maps and its exported file."""

import numpy as np
import onnxruntime
import pytest
from safetensors.numpy import load_file, save_file

import pixelfit
from pixelfit.features.dinov2 import Dinov2
from pixelfit.runtime.errors import InputError


def one_left_out(cells, statistic):
    return np.array([statistic(np.delete(cells, patch, axis=0), axis=0) for patch in range(len(cells))])


def layer_norm(x, weights, name):
    plain = (x - x.mean(axis=-1, keepdims=True)) / np.sqrt(x.var(axis=-1, keepdims=True) + 1e-6)
    return plain * weights[f"{name}.weight"] + weights[f"{name}.bias"]


@pytest.mark.parametrize("pool", [None, "cls", "mean", "cls+mean"])
def test_a_trace_has_the_features_and_tokens_that_predict_uses(pool, tiny_dinov2, fitted, pictures):
    frames = pictures(1, 42, 42)
    backbone = fitted(str(tiny_dinov2()), frames, pool=pool)
    trace = backbone.trace(frames[0])
    assert isinstance(backbone, Dinov2)
    assert trace.without.shape == (3, 3, backbone.n_features)
    features, tokens = backbone.embed_frame(frames[0], tokens=True)
    np.testing.assert_allclose(trace.features, features, atol=1e-6)
    np.testing.assert_array_equal(trace.tokens, tokens)


def test_a_patch_leaves_each_summary_as_it_does_in_a_naive_transformer(tiny_dinov2, fitted, pictures):
    folder, frames = tiny_dinov2(depth=1), pictures(1, 42, 42)
    w, layer = load_file(folder / "model.safetensors"), "encoder.layer.0"
    w["embeddings.position_embeddings"] *= 0  # so that the naive network needs no resizing and no MLP
    w[f"{layer}.layer_scale2.lambda1"] *= 0
    save_file(w, folder / "model.safetensors")
    backbone = fitted(str(folder), frames, precision="float32")

    def affine(x, name):
        return x @ w[f"{name}.weight"].reshape(32, -1).T + w[f"{name}.bias"]

    image = (frames[0] - backbone.mean) / backbone.deviation
    patches = image.reshape(3, 14, 3, 14, 3).transpose(0, 2, 4, 1, 3).reshape(9, -1)
    x = np.vstack([w["embeddings.cls_token"][0], affine(patches, "embeddings.patch_embeddings.projection")])
    q, k, v = (
        affine(layer_norm(x, w, f"{layer}.norm1"), f"{layer}.attention.attention.{role}").reshape(10, 2, 16)
        for role in ("query", "key", "value")
    )

    def block(heed):
        odds = np.exp(np.einsum("ihd,jhd->hij", q, k) / 4) * heed
        mixed = np.einsum("hij,jhd->ihd", odds / odds.sum(axis=2, keepdims=True), v).reshape(10, 32)
        return x + affine(mixed, f"{layer}.attention.output.dense") * w[f"{layer}.layer_scale1.lambda1"]

    whole = block(1)
    pulls = [(whole[0] - block(1 - 1e-5 * np.eye(10)[patch])[0]) / 1e-5 for patch in range(1, 10)]
    cells = layer_norm(whole, w, "layernorm")[1:]
    expected = [
        layer_norm(whole[0] - pulls, w, "layernorm"),
        one_left_out(cells, np.mean),
        one_left_out(cells, np.std),
    ]
    np.testing.assert_allclose(
        backbone.trace(frames[0]).without.reshape(9, -1), np.hstack(expected), atol=1e-3
    )


@pytest.mark.parametrize("output", ["image", "tokens"])
@pytest.mark.parametrize("family", ["softmax", "knn", "attention"])
def test_a_model_on_an_encoder_finds_a_coloured_corner_and_exports(family, output, tiny_encoder, tmp_path):
    random, y = np.random.default_rng(0), np.arange(60) % 2
    X, places = random.integers(110, 140, (60, 8, 8, 3), np.uint8), random.integers(0, 6, (60, 2))
    for image, label, (top, left) in zip(X, y, places, strict=True):
        image[top : top + 3, left : left + 3] = [(255, 0, 0), (0, 0, 255)][label]
    features = f"{tiny_encoder()[0]}:{output}"
    pool = "mean" if output == "tokens" and family != "attention" else None  # it has no true class token
    model = pixelfit.train((X, y), features=features, pool=pool, models=family, folds=2, progress=False).model

    peaks = np.transpose(np.unravel_index(model.explain(X).reshape(60, -1).argmax(axis=1), (8, 8)))
    assert ((places <= peaks) & (peaks < places + 3)).all(axis=1).mean() >= 0.9

    pixelfit.export_model(model, tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    found = [session.run(["probabilities"], {"image": image})[0] for image in X]
    np.testing.assert_allclose(found, model.predict_proba(X), atol=1e-3)


def test_an_encoder_that_gives_one_vector_says_which_output_to_take(tiny_encoder, pictures):
    X, features = pictures(12, 8, 8), f"{tiny_encoder()[0]}:vector"
    model = pixelfit.train((X, np.arange(12) % 2), features=features, models="softmax", folds=2).model
    assert not model.can_explain
    with pytest.raises(InputError, match="tokens or its feature map"):
        model.explain(X)
