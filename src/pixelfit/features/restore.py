"""Making an extractor again from its description."""

import math
from pathlib import Path
from typing import Any

from pixelfit.features.description import VERSION, Fields, among, integer
from pixelfit.features.dinov2 import Dinov2
from pixelfit.features.encoder import Encoder
from pixelfit.features.extractor import Extractor, Pixels, Vectors
from pixelfit.features.hog import Hog
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.files import PathLike

KINDS: dict[str, type[Extractor]] = {kind.kind: kind for kind in (Vectors, Pixels, Hog, Dinov2, Encoder)}


def restore_extractor(description: Any, weights: PathLike | None = None, device: str = "cpu") -> Extractor:
    """The extractor that `description` stands for. `weights` is where its folder or ONNX file now lies.

    Other weights are refused at once. Missing ones are missed only when an image needs them.
    """
    moved = None if weights is None else Path(weights).expanduser().absolute()
    return parse_description(description, device).with_weights(moved)


def parse_description(description: Any, device: str = "cpu") -> Extractor:
    """Check every field of `description`, and touch no file."""
    fields = Fields(description)
    if (version := fields.get("version", integer(math.inf))) > VERSION:
        raise InputError(
            f"These features are of version {version}, from a later pixelfit. Upgrade to use them."
        )
    kind = KINDS[fields.get("kind", among(*KINDS))]
    extractor = kind(**kind.read_fields(fields)).on(device)
    fields.get("n_features", among(extractor.n_features))
    return extractor
