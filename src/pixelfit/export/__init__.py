"""A model as one ONNX file, which needs only ONNX Runtime."""

from pixelfit.export.file import export_model, is_export_of

__all__ = ["export_model", "is_export_of"]
