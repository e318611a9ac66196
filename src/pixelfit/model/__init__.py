"""The saved model: prediction, and its file."""

from pixelfit.model.file import load
from pixelfit.model.model import Model, Predictions

__all__ = ["Model", "Predictions", "load"]
