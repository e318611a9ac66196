"""A model as one ONNX file, which needs only ONNX Runtime."""

from pixelfit.export.file import export_model

__all__ = ["export_model"]
