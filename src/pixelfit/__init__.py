"""Labelled images or embeddings in, a cross-validated classifier out, on an ordinary CPU."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pixelfit import nn as nn
    from pixelfit.data import read_dataset as read_dataset
    from pixelfit.data.image import read_image as read_image
    from pixelfit.estimators.knn import KNNClassifier as KNNClassifier
    from pixelfit.estimators.linear import SoftmaxClassifier as SoftmaxClassifier
    from pixelfit.estimators.linear import SVMClassifier as SVMClassifier
    from pixelfit.estimators.net import NetClassifier as NetClassifier
    from pixelfit.runtime.errors import InputError as InputError
    from pixelfit.runtime.threads import use_threads as use_threads

# Each name is imported on first use: scikit-learn alone takes longer to load than `predict` takes to run.
_HOMES = {
    "InputError": "runtime.errors",
    "KNNClassifier": "estimators.knn",
    "NetClassifier": "estimators.net",
    "SVMClassifier": "estimators.linear",
    "SoftmaxClassifier": "estimators.linear",
    "read_dataset": "data",
    "read_image": "data.image",
    "use_threads": "runtime.threads",
}
__all__ = [*_HOMES, "nn"]


def __getattr__(name: str) -> object:
    if name == "nn":
        return import_module("pixelfit.nn")
    if name in _HOMES:
        return getattr(import_module(f"pixelfit.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'pixelfit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
