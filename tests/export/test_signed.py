"""The exported file's choice between signed and unsigned weights."""

import platform
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from pixelfit.export.signed import embed
from pixelfit.runtime.graph import Graph, port
from pixelfit.runtime.onnx import int8_saturates, onnxruntime

RANDOM = np.random.default_rng(0)
WEIGHTS = RANDOM.integers(60, 128, (64, 32)) * RANDOM.choice([-1, 1], 32)  # large enough to saturate
FRAME = np.vstack([np.full(64, 255), RANDOM.integers(128, 256, (19, 64))]).astype(np.uint8)
RUN = """import numpy as np, onnxruntime
np.savez("out.npz", *onnxruntime.InferenceSession("model.onnx").run(None, {"frame": np.load("frame.npy")}))"""


@pytest.fixture(scope="module")
def model():
    """One int8 product, which also says whether it took the signed weights."""

    def graph_of(g, frame, tokens):
        unsigned, scales = (WEIGHTS + 128).astype(np.uint8), np.ones(32, np.float32)
        x = g.cast(frame, np.float32)
        return g("com.microsoft.DynamicQuantizeMatMul", x, unsigned, scales, np.uint8(128)), None

    g = Graph("g")
    product, _ = embed(g, SimpleNamespace(graph_of=graph_of, dtype=np.float32), "frame", tokens=False)
    outputs = {product: port("product", np.float32, [20, 32]), g.nodes[-1].input[0]: port("signed", bool, [])}
    return g.finish(port("frame", np.uint8, FRAME.shape), outputs).SerializeToString()


def test_the_sums_are_exact_and_signed_weights_are_taken_where_they_are_right(model):
    product, signed = onnxruntime.InferenceSession(model).run(None, {"frame": FRAME})
    np.testing.assert_array_equal(product, FRAME @ WEIGHTS)
    assert platform.machine() != "x86_64" or signed == (not int8_saturates())


def test_on_avx2_without_vnni_the_unsigned_weights_are_taken(model, tmp_path):
    if platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"):
        pytest.skip("qemu-x86_64 is needed to stand in for an older CPU")
    (tmp_path / "model.onnx").write_bytes(model)
    np.save(tmp_path / "frame.npy", FRAME)
    subprocess.run(["qemu-x86_64", "-cpu", "Haswell", sys.executable, "-c", RUN], cwd=tmp_path, check=True)
    with np.load(tmp_path / "out.npz") as there:
        product, signed = there.values()
    np.testing.assert_array_equal(product, FRAME @ WEIGHTS)
    assert not signed
