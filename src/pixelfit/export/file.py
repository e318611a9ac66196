"""Joining frame, features, scores and calibration into one graph, and writing it."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx
from onnx import ModelProto, helper

from pixelfit.export.framing import brightened, frame
from pixelfit.export.signed import embed
from pixelfit.features.extractor import ImageExtractor
from pixelfit.model import Model, load
from pixelfit.model.file import model_bytes
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.files import PathLike, check_output_file, replacing
from pixelfit.runtime.graph import Graph, port

LARGEST_FILE = 1 << 31  # bytes: the limit of Protocol Buffers


def export_model(model: Model, path: PathLike) -> None:
    """Write `model` as an ONNX file.

    Its input `image` is one upright (H, W, 3) uint8 image of any size, or one (D,) vector for a model
    that was trained on vectors. Its outputs are `probabilities`, (C,) in the order of the JSON list
    `classes` in its metadata; `label`, the index of the answer or, with several labels, (C,) of 0 and 1;
    and the flag `unfamiliar`.
    """
    path, extractor = Path(path), model.extractor
    sources = extractor.weight_files() if isinstance(extractor, ImageExtractor) else []
    check_output_file(path, sources)
    arrays = [array for member in model.members for array in member.stored().arrays.values()]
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


def is_export_of(file: Path, model_file: Path) -> bool:
    """Whether `file` is one that `export_model` wrote of the model in `model_file`."""
    # Each library has its own error for a file that is no ONNX model, or for a damaged model.
    with suppress(Exception):
        recorded = {
            entry.key: entry.value for entry in onnx.load(file, load_external_data=False).metadata_props
        }
        return bool(recorded.get("model_sha256") == _digest(load(model_file)))
    return False


def _assemble(model: Model) -> ModelProto:
    g, extractor, tokens = Graph("pixelfit/"), model.extractor, None
    if isinstance(extractor, ImageExtractor):
        source = port("image", np.uint8, ["height", "width", 3])
        framed = frame(g, brightened(g, "image", extractor.levels), extractor.framing)
        row, tokens = embed(g, extractor, framed, model.reads_tokens)
    else:
        dtype = np.float64 if model.familiarity.needs_float64 else np.float32
        source, row = port("image", dtype, [extractor.n_features]), "image"
    row = g("Reshape", row, [1, extractor.n_features])
    row = row if model.filler is None else model.filler.graph(g, row)
    scores = g("Sum", *(member.graph(g, row, tokens) for member in model.members))
    unfamiliar = model.familiarity.graph(g, g("Slice", row, [0], [extractor.n_features], [1]))
    exported = g.finish(source, model.rule.graph(g, scores) | {unfamiliar: port("unfamiliar", np.bool_, [])})
    helper.set_model_props(
        exported, {"classes": json.dumps(model.class_names), "model_sha256": _digest(model)}
    )
    return exported


def _digest(model: Model) -> str:
    return hashlib.sha256(model_bytes(model)).hexdigest()


def _check_size(size: int) -> None:
    if size > 0.99 * LARGEST_FILE:  # the rest is for the nodes
        raise InputError(
            f"The file would take {size / 1e9:.1f} GB, and one ONNX file holds at most 2 GB. A kNN model "
            "holds all its training rows: train with --models svm,softmax,net, or use a smaller encoder."
        )
