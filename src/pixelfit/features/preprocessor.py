"""Reading an image size and a normalisation from a Hugging Face `preprocessor_config.json`."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pixelfit.features.framing import FILTERS, LARGEST_FRAME, Framing
from pixelfit.runtime.errors import InputError

CONFIG_FILE = "preprocessor_config.json"
UNSUPPORTED = ("do_flip_channel_order", "rescale_offset", "include_top", "do_color_quantize")
# What transformers' processors assume where their file is silent. Others resize bicubically.
_CROPS = {"do_center_crop": True, "crop_size": 224}
PROCESSOR_DEFAULTS: dict[str, dict[str, Any]] = {
    "beit": {"default_to_square": True, "do_center_crop": False},
    "bit": _CROPS,
    "clip": _CROPS,
    "convnext": {"crop_pct": 0.875},
    "deit": _CROPS | {"default_to_square": True},
    "levit": _CROPS | {"crop_pct": 0.875},
    "mobilenetv1": _CROPS | {"resample": 2},
    "mobilenetv2": _CROPS | {"resample": 2},
    "poolformer": _CROPS | {"crop_pct": 0.9},
    "vit": {"default_to_square": True, "do_center_crop": False, "resample": 2},
}
CONVNEXT_STRETCHES_FROM = 384  # pixels: from this size on, its processor cuts nothing off


def read_json(path: Path) -> dict[str, Any]:
    """The object in a JSON file."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from error


def read_processor(path: Path) -> dict[str, Any]:
    """A processor's file. Old ones do not name their processor, which is then the model's own."""
    model = path.with_name("config.json")
    return {"model_type": read_json(model).get("model_type") if model.exists() else None} | read_json(path)


def preprocessing(
    config: dict[str, Any], where: object, crop: str, channels: int = 3, size: int | None = None
) -> dict[str, Any]:
    """The `framing`, `mean` and `deviation` of a backbone. `size` replaces the frame's own."""
    if asked := [key for key in UNSUPPORTED if config.get(key)]:
        raise InputError(f"{where} asks for {asked[0]}, which pixelfit lacks. Move that step into the model.")
    try:
        scale = config.get("rescale_factor", 1 / 255) if config.get("do_rescale", True) else 1
        normalises = config.get("do_normalize", True)
        mean, deviation = (config["image_mean"], config["image_std"]) if normalises else (0, 1)
        if not np.all(deviation):
            raise ValueError("a deviation is zero")
        framing = _framing(config, crop, channels)
        return {
            "framing": _at_size(framing, size) if size else framing,
            "mean": _in_grey_levels(mean, scale, channels),
            "deviation": _in_grey_levels(deviation, scale, channels),
        }
    except (KeyError, TypeError, ValueError, ZeroDivisionError) as error:
        raise InputError(
            f"{where} does not give a usable size and normalisation ({error}). It should read like "
            '{"size": 224, "image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}.'
        ) from error


def _framing(config: dict[str, Any], crop: str, channels: int) -> Framing:
    """With `crop` at "center", the frame is the one that transformers makes."""
    kinds = (config.get(key) for key in ("image_processor_type", "feature_extractor_type", "model_type"))
    processor = re.sub(
        "(imageprocessor|featureextractor).*|_", "", str(next(filter(None, kinds), "")).lower()
    )
    config = PROCESSOR_DEFAULTS.get(processor, {}) | config
    names = {int(code): name for name, code in FILTERS.items()}
    if (code := config.get("resample", FILTERS["bicubic"])) not in names:
        raise ValueError(f"resample is {code}, not 2 for bilinear or 3 for bicubic")
    crops = config.get("crop_size") and config.get("do_center_crop", True)
    height, width = _sides(config["crop_size" if crops else "size"])
    whole = Framing(height, width, channels, None, names[code])
    if crop != "center":
        return whole

    size, share = config.get("size") or {"shortest_edge": max(height, width)}, config.get("crop_pct")
    sides = _sides(size)
    if processor == "convnext" and height >= CONVNEXT_STRETCHES_FROM:
        return replace(whole, shorter=height, stretch=True)
    if isinstance(size, dict):
        gives_both_sides = not size.get("shortest_edge")
    else:
        gives_both_sides = isinstance(size, list) or config.get("default_to_square", False)
    if share or not gives_both_sides:
        return replace(whole, shorter=max(int(min(sides) / (share or 1)), height, width))
    if sides[0] * width != sides[1] * height or sides[0] < height:
        raise ValueError("crop_size is larger than size, or has other proportions")
    return replace(whole, shorter=min(sides), stretch=True)


def _at_size(framing: Framing, size: int) -> Framing:
    """A square frame that shows the same share of the picture."""
    side = (min if framing.stretch else max)(framing.height, framing.width)
    return replace(
        framing, height=size, width=size, shorter=framing.shorter and framing.shorter * size // side
    )


def _sides(size: Any) -> tuple[int, int]:
    if isinstance(size, dict):
        size = size.get("shortest_edge") or [size["height"], size["width"]]
    height, width = size if isinstance(size, list) else (size, size)
    if not 1 <= min(height, width) <= max(height, width) <= LARGEST_FRAME:
        raise ValueError(f"a side is at least 1 and at most {LARGEST_FRAME} pixels")
    return int(height), int(width)


def _in_grey_levels(values: Any, scale: float, channels: int) -> tuple[float, ...]:
    values = values if isinstance(values, list) else [values]
    if len(values) not in (1, channels):
        raise ValueError(f"{len(values)} values for {channels} channels")
    return tuple(round(value / scale, 6) for value in values * (channels // len(values)))
