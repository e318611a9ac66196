"""`model.safetensors`: plain arrays, with JSON in the metadata. docs/model-file.md has the format."""

import json
from dataclasses import asdict
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from pixelfit.classifiers.knn import KNNSettings, StoredNeighbors
from pixelfit.classifiers.stack import AffineStack
from pixelfit.model.calibration import Calibration
from pixelfit.model.familiarity import Familiarity
from pixelfit.model.model import Model
from pixelfit.runtime.arrays import Numbers, check_device
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.files import PathLike

FILE_NAME = "model.safetensors"
FORMAT_VERSION = 1


def model_bytes(model: Model) -> bytes:
    """The contents of the model's file."""
    classifier = model.classifier
    arrays = {
        "calibration.stated": model.calibration.stated,
        "calibration.observed": model.calibration.observed,
        "familiarity.origin": model.familiarity.origin,
        "familiarity.centres": model.familiarity.centres,
    }
    if isinstance(classifier, AffineStack):
        kind: dict[str, Any] = {"kind": "layers", "count": len(classifier.weights)}
        arrays |= {f"layers.{i}.weight": w for i, w in enumerate(classifier.weights)}
        arrays |= {f"layers.{i}.bias": b for i, b in enumerate(classifier.biases)}
    else:
        kind = {"kind": "neighbors", "settings": asdict(classifier.settings)}
        arrays["neighbors.rows"] = classifier.rows
        arrays["neighbors.labels"] = classifier.labels
        arrays["neighbors.class_weights"] = classifier.class_weights
    header = {
        "format_version": FORMAT_VERSION,
        "classes": model.classes.tolist(),
        "features": model.features,
        "columns": model.columns,
        "classifier": kind,
        "temperature": model.calibration.temperature,
        "radius": model.familiarity.radius,
    }
    # safetensors writes an array's memory as it lies, whatever its strides.
    contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    return save(contiguous, {"pixelfit": json.dumps(header)})


def load(path: PathLike, *, weights: PathLike | None = None, device: str = "cpu") -> Model:
    """Open a model file, or the folder that holds one. `weights` says where a moved backbone now is."""
    check_device(device)
    file = Path(path) / FILE_NAME if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise InputError(f"There is no model at {file}. Give the folder that `pixelfit train` wrote.")
    try:
        with safe_open(file, "numpy") as contents:
            header = _header(file, contents.metadata())
            arrays = {name: contents.get_tensor(name) for name in contents.keys()}  # noqa: SIM118
        model = Model(
            np.array(header["classes"]),
            dict(header["features"]),
            _classifier(header["classifier"], arrays, device),
            Calibration(
                float(header["temperature"]), arrays["calibration.stated"], arrays["calibration.observed"]
            ),
            Familiarity(arrays["familiarity.origin"], arrays["familiarity.centres"], float(header["radius"])),
            header["columns"] and tuple(header["columns"]),
            None if weights is None else Path(weights),
            device,
        )
        _check_fits_together(model)
    except InputError:
        raise
    except SafetensorError as error:
        raise InputError(f"{file} is cut off, or is not a model file ({error}). Copy it again.") from error
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"{file} is damaged ({error}). Copy it again, or train again.") from error
    return model


def _header(file: Path, metadata: dict[str, str] | None) -> Any:
    if "pixelfit" not in (metadata := metadata or {}):
        raise InputError(f"{file} is a safetensors file, but not a model that `pixelfit train` wrote.")
    header = json.loads(metadata["pixelfit"])
    if header["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{file} has format version {header['format_version']}, from a later pixelfit. "
            f"This one reads up to version {FORMAT_VERSION}: upgrade it."
        )
    return header


def _classifier(
    kind: dict[str, Any], arrays: dict[str, Numbers], device: str
) -> AffineStack | StoredNeighbors:
    if kind["kind"] == "layers":
        return AffineStack(
            tuple(arrays[f"layers.{i}.weight"] for i in range(kind["count"])),
            tuple(arrays[f"layers.{i}.bias"] for i in range(kind["count"])),
        )
    rows, labels, weights = (arrays[f"neighbors.{name}"] for name in ("rows", "labels", "class_weights"))
    return StoredNeighbors(rows, labels, weights, KNNSettings(**kind["settings"]))


def _check_fits_together(model: Model) -> None:
    """Compiled loops trust the shapes and labels that they are given, so a file's are checked first."""
    classifier, curve, familiarity = model.classifier, model.calibration, model.familiarity
    (width,), (n_classes,), (points,) = familiarity.origin.shape, model.classes.shape, curve.stated.shape
    if n_classes < 2 or not curve.temperature > 0:
        raise ValueError("it has no classes to choose among, or no temperature")
    _check(familiarity.origin, (width,))
    _check(familiarity.centres, (len(familiarity.centres), width))
    _check(curve.stated, (points,))
    _check(curve.observed, (points,), low=0, high=1)
    if isinstance(classifier, AffineStack):
        sizes = [width, *map(len, classifier.biases[:-1]), n_classes]
        for w, b, shape in zip(classifier.weights, classifier.biases, pairwise(sizes), strict=True):
            _check(w, shape)
            _check(b, shape[1:])
    else:
        _check(classifier.rows, (len(classifier.labels), width), kinds="biuf")
        _check(classifier.labels, (len(classifier.rows),), kinds="i", low=0, high=n_classes - 1)
        _check(classifier.class_weights, (n_classes,), low=0)


def _check(
    array: Numbers, shape: tuple[int, ...], kinds: str = "f", low: float = -np.inf, high: float = np.inf
) -> None:
    if array.shape != shape or array.dtype.kind not in kinds or not array.size:
        raise ValueError(f"it has {array.dtype} {array.shape} where {shape} belongs")
    least, most = float(array.min()), float(array.max())
    if not (low <= least and most <= high and np.isfinite([least, most]).all()):
        raise ValueError(f"it holds values from {least} to {most}")
