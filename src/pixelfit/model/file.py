"""`model.safetensors`: plain arrays, with JSON in the metadata. docs/model-file.md has the format."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from pixelfit.features.restore import parse_description
from pixelfit.model.familiarity import Familiarity
from pixelfit.model.filler import Filler
from pixelfit.model.fingerprints import Fingerprints
from pixelfit.model.member import Member
from pixelfit.model.model import Model
from pixelfit.runtime.arrays import NumpyArray, check_device
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.files import PathLike
from pixelfit.runtime.stored import Stored
from pixelfit.targets import RULES

FILE_NAME = "model.safetensors"
FORMAT_VERSION = 2


def model_bytes(model: Model) -> bytes:
    """The contents of the model's file."""
    members = [member.stored() for member in model.members]
    header = {
        "format_version": FORMAT_VERSION,
        "classes": model.classes.tolist(),
        "features": model.features,
        "columns": model.columns,
        "members": [member.header for member in members],
        "rule": model.rule.kind,
    }
    arrays = {
        _prefix(i) + name: array for i, member in enumerate(members) for name, array in member.arrays.items()
    }
    for part in (model.rule, model.familiarity, model.fingerprints, model.filler):
        if part is not None:
            stored = part.stored()
            header |= stored.header
            arrays |= stored.arrays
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
        stored = _from_version_1(header, arrays) if header["format_version"] == 1 else Stored(header, arrays)
        return _restore(stored, None if weights is None else Path(weights), device)
    except InputError:
        raise
    except SafetensorError as error:
        raise InputError(f"{file} is cut off, or is not a model file ({error}). Copy it again.") from error
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"{file} is damaged ({error}). Copy it again, or train again.") from error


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


def _from_version_1(header: dict[str, Any], arrays: dict[str, NumpyArray]) -> Stored:
    """Version 1 has one classifier, which reads every column, and a calibration that treats classes alike."""
    classifier, zeros = header["classifier"], np.zeros(len(header["classes"]))
    family = "knn" if classifier["kind"] == "neighbors" else "net" if classifier["count"] > 1 else "softmax"
    member = {
        "family": family,
        "columns": header["features"]["n_features"],
        "weight": 1.0,
        "classifier": classifier,
    }
    return Stored(
        header | {"members": [member], "rule": "one class", "tilted": False},
        arrays | {"calibration.biases": zeros, "calibration.offsets": zeros},
    )


def _restore(stored: Stored, weights: Path | None, device: str) -> Model:
    header, arrays = stored
    classes, extractor = np.array(header["classes"]), parse_description(header["features"])
    (n_classes,), width = classes.shape, extractor.n_features
    filler = Filler.restore(stored, width) if "marked" in header else None
    n_columns = width + (len(filler.marked) if filler else 0)
    token_width = extractor.token_shape[1] if extractor.token_shape else None

    def member(place: int) -> Member:
        prefix = _prefix(place)
        own = {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
        return Member.restore(Stored(header["members"][place], own), n_columns, token_width, n_classes)

    return Model(
        classes,
        header["features"],
        tuple(map(member, range(max(len(header["members"]), 1)))),
        RULES[header["rule"]].restore(stored, n_classes),
        Familiarity.restore(stored, width),
        Fingerprints.restore(stored),
        filler,
        header["columns"] and tuple(header["columns"]),
        weights,
        device,
    )


def _prefix(place: int) -> str:
    """Of the names of a member's arrays. Most models have one member, whose names are plain."""
    return f"member{place}." if place else ""
