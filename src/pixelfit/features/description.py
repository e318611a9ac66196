"""Making an extractor again from its description, which may come from anybody's file."""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from pixelfit.features.backbone import POOLS, TOKEN_POOLS, Backbone
from pixelfit.features.dinov2 import PRECISIONS, Dinov2, weights_hash
from pixelfit.features.encoder import Encoder, encoder_hash
from pixelfit.features.extractor import VERSION, Extractor, Hog, Pixels, Vectors
from pixelfit.features.framing import FILTERS, LARGEST_FRAME, Framing
from pixelfit.features.hub import WEIGHTS_FILE
from pixelfit.runtime.arrays import check_device
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.files import PathLike

MOST_FEATURES = 1 << 26


def restore_extractor(description: Any, weights: PathLike | None = None, device: str = "cpu") -> Extractor:
    """The extractor that `description` stands for. `weights` is where its folder or ONNX file now lies.

    Other weights are refused at once. Missing ones are missed only when an image needs them.
    """
    check_device(device)
    extractor = parse_description(description, device)
    if not isinstance(extractor, Backbone):
        if weights is not None:
            raise InputError(f"--weights was given, but the model uses {extractor.name}, which has none.")
        return extractor
    if weights is None:
        extractor.check_weights()
        return extractor
    path = Path(weights).expanduser().absolute()
    extractor = replace(extractor, path=path)
    found = weights_hash(path / WEIGHTS_FILE) if isinstance(extractor, Dinov2) else encoder_hash(path)
    if found != extractor.sha256:
        raise extractor.wrong_weights(found)
    return extractor


def parse_description(description: Any, device: str = "cpu") -> Extractor:
    """Check every field of `description`, and touch no file."""
    get = _reader(description)
    if (version := get("version", _integer(math.inf))) > VERSION:
        raise InputError(
            f"These features are of version {version}, from a later pixelfit. Upgrade to use them."
        )
    kind = get("kind", _among("vectors", "pixels", "hog", "dinov2", "onnx"))
    columns = get("n_features", _integer(MOST_FEATURES))
    if kind == "vectors":
        return Vectors(columns)

    framing = _framing(get("framing", lambda value: isinstance(value, dict)))
    fields = {
        "framing": framing,
        "value_range": tuple(get("value_range", lambda v: _numbers(2)(v) and 0 < v[1] - v[0] < math.inf)),
        "white_level": get("white_level", lambda value: value is None or _integer(2**130)(value)),
    }
    if kind in ("pixels", "hog"):
        plain = (Pixels if kind == "pixels" else Hog)(**fields)
        get("n_features", _among(plain.n_features))
        return plain

    path = get("path", lambda value: value is None or _text(value))
    fields |= {
        "label": get("name", _text),
        "sha256": get("sha256", lambda value: _text(value) and bool(re.fullmatch("[0-9a-f]{64}", value))),
        # Merely looking at a Windows network path would connect to the host that it names.
        "path": Path(path) if path and not re.match(r"[\\/][\\/?]", path) else None,
        "mean": tuple(get("mean", _numbers(framing.channels))),
        "deviation": tuple(get("deviation", lambda value: _numbers(framing.channels)(value) and all(value))),
        "channels_last": get("channels_last", _among(False, True)),
        "output": get("output", _text),
        "pool": get("pool", _among(*(POOLS if kind == "onnx" else TOKEN_POOLS))),
        "columns": columns,
        "device": device,
    }
    if kind == "onnx":
        return Encoder(**fields)
    return Dinov2(
        heads=get("heads", _integer(1024)),
        epsilon=get("epsilon", lambda value: isinstance(value, float) and 0 < value < 1),
        precision=get("precision", _among(*PRECISIONS)),
        **fields,
    )


def _framing(description: dict[str, Any]) -> Framing:
    get = _reader(description)
    height, width = get("height", _integer(LARGEST_FRAME)), get("width", _integer(LARGEST_FRAME))
    shorter = get(
        "shorter", lambda v: v is None or (_integer(2 * LARGEST_FRAME)(v) and v >= max(height, width))
    )
    return Framing(height, width, get("channels", _among(1, 3)), shorter, get("resample", _among(*FILTERS)))


def _reader(description: Any) -> Callable[[str, Callable[[Any], bool]], Any]:
    def get(key: str, is_valid: Callable[[Any], bool]) -> Any:
        value = description.get(key, ...) if isinstance(description, dict) else ...
        if value is ... or not is_valid(value):
            found = "is missing" if value is ... else f"cannot be {value!r:.80}"
            raise InputError(f"The description of the features is not valid: its {key} {found}.")
        return value

    return get


def _integer(most: float) -> Callable[[Any], bool]:
    return lambda value: type(value) is int and 1 <= value <= most


def _among(*choices: object) -> Callable[[Any], bool]:
    return lambda value: any(type(value) is type(choice) and value == choice for choice in choices)


def _numbers(count: int) -> Callable[[Any], bool]:
    return lambda values: (
        isinstance(values, list)
        and len(values) == count
        and all(type(value) in (int, float) and abs(value) < 1e300 for value in values)
    )


def _text(value: Any) -> bool:
    return isinstance(value, str) and 0 < len(value) < 4096 and "\0" not in value
