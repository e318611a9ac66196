"""Joining frame, features, scores and calibration into one graph, and writing it."""

import json
from pathlib import Path

import numpy as np
from onnx import ModelProto, helper
from onnx.checker import MAXIMUM_PROTOBUF

from pixelfit.classifiers.stack import AffineStack
from pixelfit.export.framing import frame
from pixelfit.export.probabilities import calibrated
from pixelfit.features.backbone import Backbone
from pixelfit.features.encoder import Encoder, encoder_files
from pixelfit.features.extractor import ImageExtractor, Pixels, Vectors
from pixelfit.model import Model
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.files import PathLike, check_output_file, replacing
from pixelfit.runtime.graph import Graph, port

# A vector goes in as float32 unless rounding would move a column by more than this share of its spread.
ROUNDING_ALLOWED = 1e-3


def export_model(model: Model, path: PathLike) -> None:
    """Write `model` as an ONNX file.

    Its input `image` is one upright (H, W, 3) uint8 image of any size, or one (D,) vector for a model
    that was trained on vectors. Its output `probabilities` is (C,), in the order of the JSON list
    `classes` in its metadata.
    """
    path, extractor = Path(path), model.extractor
    if not isinstance(extractor, Vectors | Pixels | Backbone):
        raise InputError(
            f"A model on {extractor.name} features cannot be exported: ONNX has no operator for them. "
            "Train with --features pixels or --features dinov2-small, and export that model."
        )
    sources = encoder_files(extractor.graph()) if isinstance(extractor, Encoder) else []
    check_output_file(path, sources)
    classifier = model.classifier
    arrays = classifier.weights if isinstance(classifier, AffineStack) else (classifier.rows,)
    _check_size(sum(array.nbytes for array in arrays) + sum(file.stat().st_size for file in sources))

    exported = _assemble(model)
    _check_size(sum(tensor.ByteSize() for tensor in exported.graph.initializer))
    contents = exported.SerializeToString()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            draft.write_bytes(contents)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


def _assemble(model: Model) -> ModelProto:
    g, extractor, classifier = Graph("pixelfit/"), model.extractor, model.classifier
    if isinstance(extractor, ImageExtractor):
        source = port("image", np.uint8, ["height", "width", 3])
        row = frame(g, "image", extractor.framing)
        row, _ = extractor.graph_of(g, row, tokens=False)
    else:
        source, row = port("image", _vector_type(model), [extractor.n_features]), "image"
    row = g("Reshape", row, [1, extractor.n_features])
    scores = classifier.graph(g, row)
    count = len(model.classes)
    probabilities = g.cast(calibrated(g, scores, model.calibration, count), np.float32)
    exported = g.finish(source, {probabilities: port("probabilities", np.float32, [count])})
    helper.set_model_props(exported, {"classes": json.dumps(model.class_names)})
    return exported


def _vector_type(model: Model) -> type[np.floating]:
    origin, spread = model.familiarity.origin, np.ptp(model.familiarity.centres, axis=0)
    rounding = np.abs(origin) * np.finfo(np.float32).eps
    return np.float64 if ((spread > 0) & (rounding > ROUNDING_ALLOWED * spread)).any() else np.float32


def _check_size(size: int) -> None:
    if size > 0.99 * MAXIMUM_PROTOBUF:  # the rest is for the nodes
        raise InputError(
            f"The file would take {size / 1e9:.1f} GB, and one ONNX file holds at most 2 GB. A kNN model "
            "holds all its training rows: train with --models svm,softmax,net, or use a smaller encoder."
        )
