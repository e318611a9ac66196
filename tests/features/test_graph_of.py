"""Extractors written as ONNX operators, and int8 on a CPU whose products saturate."""

import json
import platform
import shutil
import subprocess
import sys

import numpy as np
import pytest

ON_HASWELL = """
import json, sys
import numpy as np
from pixelfit.features import restore_extractor
from pixelfit.runtime.onnx import int8_saturates, onnxruntime
frames, extractor = np.load("frames.npy"), restore_extractor(json.loads(sys.argv[1]))
plain = onnxruntime.InferenceSession("model.onnx")
exported = [plain.run(None, {"frame": frame})[0][0] for frame in frames]
np.savez("out.npz", saturates=int8_saturates(), features=extractor.embed(frames), exported=exported)
"""


@pytest.fixture
def assert_agrees(exported):
    def check(extractor, frames):
        features, *tokens = exported(extractor, frames)
        np.testing.assert_allclose(features, extractor.embed(frames), atol=1e-5)
        if extractor.token_shape:  # a last bit of float32 may tip a value into the next step
            np.testing.assert_allclose(tokens[0], extractor.embed_with_tokens(frames)[1].astype(int), atol=1)

    return check


@pytest.mark.parametrize("shape", [(32, 32, 3), (28, 28, 1), (37, 45, 3), (8, 48, 1), (3, 2, 3), (1, 1, 1)])
@pytest.mark.parametrize("levels", [3, 256])  # few levels make ties between channels, and flat patches
def test_pixels_and_hog(shape, levels, fitted, exported):
    frames = np.random.default_rng(0).integers(0, levels, (4, *shape), np.uint8)
    frames[0] = levels - 1
    for name in ("pixels", "hog"):
        extractor = fitted(name, frames)
        np.testing.assert_allclose(exported(extractor, frames)[0], extractor.embed(frames), atol=1e-7)


@pytest.mark.parametrize("options", [{}, {"precision": "float32", "pool": "cls"}])
def test_dinov2(options, assert_agrees, fitted, tiny_dinov2, pictures):
    frames = pictures(5, 42, 42)
    assert_agrees(fitted(tiny_dinov2(), frames, **options), frames)


@pytest.mark.parametrize(
    ("output", "layout"),
    [
        ("vector", {"external": True}),
        ("tokens", {"batch": 2}),
        ("image", {"channels_last": True, "opset": 17}),
        ("image", {"turned": True}),
        ("image", {}),
    ],
)
def test_an_encoder(output, layout, assert_agrees, fitted, tiny_encoder, pictures):
    frames = pictures(5, 8, 8)
    assert_agrees(fitted(f"{tiny_encoder(**layout)[0]}:{output}", frames), frames)


def test_an_encoder_in_the_hugging_face_cache(assert_agrees, fitted, tiny_encoder, pictures, tmp_path):
    (path, _), frames = tiny_encoder(external=True), pictures(2, 8, 8)
    (blobs := tmp_path / "blobs").mkdir()
    for number, file in enumerate(list(path.parent.iterdir())):
        file.symlink_to(file.rename(blobs / str(number)))
    encoder = fitted(f"{path}:image", frames)
    assert encoder.weight_files() == [path, path.with_name("w.bin")]
    assert_agrees(encoder, frames)


def test_int8_is_right_on_avx2_without_vnni(written, fitted, tiny_dinov2, pictures, tmp_path):
    if platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"):
        pytest.skip("qemu-x86_64 is needed to stand in for an older CPU")
    frames = pictures(8, 42, 42)
    extractor = fitted(tiny_dinov2(), frames)
    np.save(tmp_path / "frames.npy", frames)
    (tmp_path / "model.onnx").write_bytes(written(extractor))
    python = ["qemu-x86_64", "-cpu", "Haswell", sys.executable]
    subprocess.run([*python, "-c", ON_HASWELL, json.dumps(extractor.describe())], cwd=tmp_path, check=True)
    with np.load(tmp_path / "out.npz") as there:
        assert there["saturates"]
        # A last bit of float32 may tip a value into the next int8 step, so some images may differ a little.
        for found in (there["features"], there["exported"]):
            assert np.median(np.abs(found - extractor.embed(frames))) < 1e-5
