"""Making an extractor again from its description."""

from typing import Any

from pixelfit.features.extractor import Extractor, Hog, Pixels, Vectors
from pixelfit.features.framing import Framing


def restore_extractor(description: Any, weights: Any = None, device: str = "cpu") -> Extractor:
    d = description
    if d["kind"] == "vectors":
        return Vectors(d["n_features"])
    return {"pixels": Pixels, "hog": Hog}[d["kind"]](
        framing=Framing(**d["framing"]), value_range=tuple(d["value_range"]), white_level=d["white_level"]
    )
