"""The only import of ONNX Runtime, whose official builds send telemetry unless told not to beforehand."""

import os
import platform
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from pixelfit.runtime.errors import InputError

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

onnxruntime.disable_telemetry_events()

_CPU = ["CPUExecutionProvider"]


def open_session(graph: bytes | Path, device: str = "cpu", threads: int = 1) -> Any:
    """A session whose int8 sums are those of an exported file. Several threads may run it at once."""
    options = _options(threads)
    if not _signed_weights_are_safe():
        graph = _unsigned(graph, options)
    if not device.startswith("cuda"):
        return onnxruntime.InferenceSession(graph, options, providers=_CPU)
    cuda = "CUDAExecutionProvider"
    if cuda in onnxruntime.get_available_providers():
        settings = {"device_id": device.partition(":")[2] or "0", "use_tf32": "0"}
        session = onnxruntime.InferenceSession(graph, options, providers=[(cuda, settings)])
        session.disable_fallback()
        if cuda in session.get_providers():
            return session
    raise InputError(
        f"Device {device} was asked for, but ONNX Runtime cannot use CUDA here. "
        "Replace the onnxruntime package with onnxruntime-gpu, or use the device cpu."
    )


def _signed_weights_are_safe() -> bool:
    """Whether int8 weights give the same sums here as the uint8 ones of an exported file.

    They do on x86 with VNNI, where they are twice as fast. On Arm with SME, such as Apple's M4, signed
    weights get another kernel, which rounds its input differently.
    """
    return platform.machine().lower() in ("x86_64", "amd64") and not int8_saturates()


@cache
def int8_saturates() -> bool:
    """Whether uint8 × int8 products come out wrong here, silently, as they do on AVX2 without VNNI."""
    from pixelfit.runtime.graph import Graph, port

    a, b = np.full((16, 64), 255, np.uint8), np.full((64, 64), 127, np.int8)
    g = Graph("trial/")
    product = g("MatMulInteger", "a", b)
    model = g.finish(port("a", np.uint8, a.shape), {product: port("c", np.int32, a.shape)})
    session = onnxruntime.InferenceSession(model.SerializeToString(), _options(1), providers=_CPU)
    return not np.array_equal(session.run(None, {"a": a})[0], a.astype(np.int32) @ b)


def _unsigned(graph: bytes | Path, options: Any) -> bytes | Path:
    """`graph` with uint8 weights. A file that must be read where it lies gets `options` that do as much."""
    from onnx import TensorProto, load_model, load_model_from_string

    from pixelfit.runtime.unsigned import make_unsigned

    if isinstance(graph, bytes):
        model = load_model_from_string(graph)
    else:
        # Before ONNX Runtime 1.30, this setting needs each zero point to be spelled out in the file.
        options.add_session_config_entry("session.x64quantprecision", "1")
        model = load_model(graph, load_external_data=False)
    constants = model.graph.initializer
    if not any(tensor.data_type == TensorProto.INT8 for tensor in constants):
        return graph
    if any(tensor.data_location == TensorProto.EXTERNAL for tensor in constants):  # it may pass 2 GB
        options.add_session_config_entry("mlas.disable_kleidiai", "1")
        return graph
    make_unsigned(model)
    return bytes(model.SerializeToString())


def _options(threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # failures are raised; they need not be logged as well
    return options
