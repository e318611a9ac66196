"""Which weights ONNX Runtime is handed, on each kind of CPU."""

import platform

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from pixelfit.runtime import onnx as runtime

WEIGHTS = np.random.default_rng(0).integers(-63, 64, (64, 32), np.int8)  # too small to saturate anywhere
CODES = np.random.default_rng(1).integers(0, 256, (5, 64), np.uint8)


def product():
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["codes", "weights"], ["sums"])],
        "product",
        [helper.make_tensor_value_info("codes", TensorProto.UINT8, CODES.shape)],
        [helper.make_tensor_value_info("sums", TensorProto.INT32, None)],
        [numpy_helper.from_array(WEIGHTS, "weights")],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7)


@pytest.fixture
def open_on(monkeypatch):
    """Opens a graph as if on another CPU, checks its sums, and returns what the session was made from."""

    def open_graph(graph, machine, saturates=False):
        given, session = [], runtime.onnxruntime.InferenceSession
        monkeypatch.setattr(platform, "machine", lambda: machine)
        monkeypatch.setattr(runtime, "int8_saturates", lambda: saturates)
        monkeypatch.setattr(
            runtime.onnxruntime, "InferenceSession", lambda *a, **k: given.extend(a) or session(*a, **k)
        )
        (sums,) = runtime.open_session(graph).run(None, {"codes": CODES})
        np.testing.assert_array_equal(sums, CODES.astype(int) @ WEIGHTS)
        return given

    return open_graph


@pytest.mark.parametrize("from_file", [False, True])
@pytest.mark.parametrize(
    ("machine", "saturates", "expected"),
    [
        ("x86_64", False, TensorProto.INT8),
        ("AMD64", False, TensorProto.INT8),
        ("x86_64", True, TensorProto.UINT8),
        ("arm64", False, TensorProto.UINT8),
        ("aarch64", False, TensorProto.UINT8),
    ],
)
def test_weights_stay_signed_only_on_x86_with_vnni(
    open_on, tmp_path, from_file, machine, saturates, expected
):
    onnx.save(product(), file := tmp_path / "product.onnx")
    graph, _ = open_on(file if from_file else file.read_bytes(), machine, saturates)
    model = onnx.load_model_from_string(graph) if isinstance(graph, bytes) else onnx.load(graph)
    assert {tensor.data_type for tensor in model.graph.initializer} == {expected}


def test_a_file_with_external_weights_avoids_the_sme_kernels(open_on, tmp_path):
    onnx.save(product(), tmp_path / "product.onnx", save_as_external_data=True)
    _, options = open_on(tmp_path / "product.onnx", "arm64")
    assert options.get_session_config_entry("mlas.disable_kleidiai") == "1"
