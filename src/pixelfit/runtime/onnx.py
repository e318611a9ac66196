"""The only import of ONNX Runtime, whose official builds send telemetry unless told not to beforehand."""

import os
from pathlib import Path
from typing import Any

from pixelfit.runtime.errors import InputError

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

onnxruntime.disable_telemetry_events()


def open_session(graph: bytes | Path, device: str = "cpu", threads: int = 1) -> Any:
    """A session whose int8 products are exact on every CPU. Several threads may run it at once."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # failures are raised; they need not be logged as well
    # Without this, uint8 × int8 products saturate, silently, on AVX2 without VNNI.
    options.add_session_config_entry("session.x64quantprecision", "1")
    if not device.startswith("cuda"):
        return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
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
