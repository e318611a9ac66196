"""Reading an image size and a normalisation from a Hugging Face `preprocessor_config.json`."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pixelfit.features.framing import FILTERS, LARGEST_FRAME, Framing
from pixelfit.runtime.errors import InputError

CONFIG_FILE = "preprocessor_config.json"
UNSUPPORTED = ("do_flip_channel_order", "rescale_offset", "include_top", "do_color_quantize")


def read_json(path: Path) -> dict[str, Any]:
    """The object in a JSON file."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from error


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
    crops = config.get("crop_size") and config.get("do_center_crop", True)
    height, width = _sides(config["crop_size" if crops else "size"])
    shorter = None
    if crop == "center":
        scaled = min(_sides(config.get("size") or height)) / ((not crops and config.get("crop_pct")) or 1)
        shorter = max(int(scaled), height, width)
    names = {int(code): name for name, code in FILTERS.items()}
    if (code := config.get("resample", FILTERS["bicubic"])) not in names:
        raise ValueError(f"resample is {code}, not 2 for bilinear or 3 for bicubic")
    return Framing(height, width, channels, shorter, names[code])


def _at_size(framing: Framing, size: int) -> Framing:
    """A square frame that shows the same share of the picture."""
    shorter = framing.shorter and framing.shorter * size // max(framing.height, framing.width)
    return replace(framing, height=size, width=size, shorter=shorter)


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
