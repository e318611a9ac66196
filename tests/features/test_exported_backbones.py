"""Backbones inside an exported file, and on a CPU whose int8 products saturate."""

import json
import platform
import shutil
import subprocess
import sys

import numpy as np
import pytest

import pixelfit
from pixelfit.runtime.onnx import onnxruntime

ON_HASWELL = """
import json, sys
import numpy as np
from pixelfit.features import restore_extractor
from pixelfit.runtime.onnx import int8_saturates, onnxruntime
frames, extractor = np.load("frames.npy"), restore_extractor(json.loads(sys.argv[1]))
plain = onnxruntime.InferenceSession("model.onnx")
exported = [plain.run(None, {"image": frame})[0] for frame in frames]
np.savez("out.npz", saturates=int8_saturates(), features=extractor.embed(frames), exported=exported)
"""


@pytest.fixture
def exported(pictures, tmp_path):
    """Trains a softmax model on `features` and exports it."""

    def export(features, **options):
        images = pictures(30, 50, 70)
        labels = images[..., 0].mean(axis=(1, 2)) > images[..., 2].mean(axis=(1, 2))
        model = pixelfit.train((images, labels), features=str(features), models="softmax", **options).model
        pixelfit.export_model(model, tmp_path / "model.onnx")
        return model

    return export


def assert_agrees(model, path, images):
    session = onnxruntime.InferenceSession(path)
    found = [session.run(["probabilities"], {"image": image})[0] for image in images]
    np.testing.assert_allclose(found, [model.predict_proba(image[None])[0] for image in images], atol=1e-4)


@pytest.mark.parametrize("options", [{}, {"precision": "float32", "crop": "center", "pool": "cls"}])
def test_dinov2_is_exported_whole(options, exported, tiny_dinov2, pictures, tmp_path):
    model = exported(tiny_dinov2(), **options)
    assert_agrees(
        model, tmp_path / "model.onnx", [*pictures(5, 33, 97, seed=1), *pictures(5, 300, 41, seed=2)]
    )


@pytest.mark.parametrize(
    ("output", "layout"),
    [
        ("vector", {"external": True}),
        ("tokens", {"batch": 2}),
        ("image", {"channels_last": True, "opset": 17}),
    ],
)
def test_an_encoder_is_exported_whole(output, layout, exported, tiny_encoder, pictures, tmp_path):
    model = exported(f"{tiny_encoder(**layout)[0]}:{output}")
    contents = (tmp_path / "model.onnx").read_bytes()  # as bytes, it can lean on no other file
    assert_agrees(model, contents, pictures(5, 33, 97, seed=1))


def test_int8_is_right_on_avx2_without_vnni(exported, tiny_dinov2, pictures, tmp_path):
    if platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"):
        pytest.skip("qemu-x86_64 is needed to stand in for an older CPU")
    model, frames = exported(tiny_dinov2()), pictures(8, 42, 42, seed=1)
    np.save(tmp_path / "frames.npy", frames)
    python = ["qemu-x86_64", "-cpu", "Haswell", sys.executable]
    subprocess.run([*python, "-c", ON_HASWELL, json.dumps(model.features)], cwd=tmp_path, check=True)
    with np.load(tmp_path / "out.npz") as there:
        assert there["saturates"]
        # A last bit of float32 may tip a value into the next int8 step, so some images may differ a little.
        assert np.median(np.abs(there["features"] - model.extractor.embed(frames))) < 1e-5
        assert np.median(np.abs(there["exported"] - model.predict_proba(frames))) < 1e-5
