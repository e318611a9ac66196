"""Labelled images or embeddings in, a cross-validated classifier out, on an ordinary CPU."""

from importlib import import_module
from typing import TYPE_CHECKING

from pixelfit.runtime.version import VERSION

if TYPE_CHECKING:
    from pixelfit import nn as nn
    from pixelfit.data import read_dataset as read_dataset
    from pixelfit.data.images.decoding import read_image as read_image
    from pixelfit.estimators.embedder import Embedder as Embedder
    from pixelfit.estimators.knn import KNNClassifier as KNNClassifier
    from pixelfit.estimators.linear import SoftmaxClassifier as SoftmaxClassifier
    from pixelfit.estimators.linear import SVMClassifier as SVMClassifier
    from pixelfit.estimators.net import NetClassifier as NetClassifier
    from pixelfit.estimators.search import SearchCV as SearchCV
    from pixelfit.export import export_model as export_model
    from pixelfit.labelling.labeller import Labeller as Labeller
    from pixelfit.model import Model as Model
    from pixelfit.model import load as load
    from pixelfit.runtime.errors import InputError as InputError
    from pixelfit.runtime.jobs import use_executor as use_executor
    from pixelfit.runtime.threads import use_threads as use_threads
    from pixelfit.workflow.embed import embed as embed
    from pixelfit.workflow.evaluate import evaluate as evaluate
    from pixelfit.workflow.probe import probe as probe
    from pixelfit.workflow.sorting import sort_into as sort_into
    from pixelfit.workflow.train import train as train

__version__ = VERSION

# Each name is imported on first use: scikit-learn alone takes longer to load than `predict` takes to run.
_HOMES = {
    "Embedder": "estimators.embedder",
    "InputError": "runtime.errors",
    "KNNClassifier": "estimators.knn",
    "Labeller": "labelling.labeller",
    "Model": "model",
    "NetClassifier": "estimators.net",
    "SVMClassifier": "estimators.linear",
    "SearchCV": "estimators.search",
    "SoftmaxClassifier": "estimators.linear",
    "embed": "workflow.embed",
    "evaluate": "workflow.evaluate",
    "export_model": "export",
    "load": "model",
    "probe": "workflow.probe",
    "read_dataset": "data",
    "read_image": "data.images.decoding",
    "sort_into": "workflow.sorting",
    "train": "workflow.train",
    "use_executor": "runtime.jobs",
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
