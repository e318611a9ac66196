"""From what `--features` says and what the training images are, to extractors."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pixelfit.data.dataset import Part
from pixelfit.features.description import restore_extractor
from pixelfit.features.extractor import Extractor, Hog, Pixels, Vectors
from pixelfit.features.framing import Framing
from pixelfit.features.survey import survey


@dataclass(frozen=True)
class FeatureOptions:
    """How backbones run."""

    precision: str = "int8"
    crop: str = "whole"
    pool: str | None = None
    device: str = "cpu"


def choose_extractors(features: str, part: Part, options: FeatureOptions) -> list[Extractor]:
    if isinstance(part.inputs, np.ndarray) and part.inputs.ndim == 2:
        return [restore_extractor(part.extractor) if part.extractor else Vectors(part.inputs.shape[1])]
    seen = survey(part.inputs)
    out: list[Any] = []
    for name in ("pixels,hog" if features == "auto" else features).split(","):
        kind, side = {"pixels": (Pixels, 32), "hog": (Hog, 64)}[name]
        framing = Framing(*(seen.size or (side, side)), seen.channels)
        out.append(kind(framing=framing, value_range=seen.value_range, white_level=seen.white_level))
    return out
