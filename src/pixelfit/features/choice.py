"""From what `--features` says and what the training images are, to extractors."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pixelfit.data.dataset import Part
from pixelfit.features import dinov2
from pixelfit.features.backbone import TOKEN_POOLS
from pixelfit.features.description import parse_description
from pixelfit.features.encoder import open_encoder
from pixelfit.features.extractor import Extractor, Hog, Pixels, Vectors
from pixelfit.features.framing import Framing
from pixelfit.features.survey import Survey, survey
from pixelfit.runtime.arrays import check_device
from pixelfit.runtime.errors import InputError, check_choice

# Extractors without weights, and the side to which each brings images that are large or of mixed sizes.
PLAIN: dict[str, tuple[type[Pixels | Hog], int]] = {"pixels": (Pixels, 32), "hog": (Hog, 64)}
ONNX_FILE = re.compile(r"(?P<path>.+?\.onnx)(:(?P<output>.+))?", re.IGNORECASE)
CHOICES = {"precision": dinov2.PRECISIONS, "crop": ("whole", "center"), "pool": TOKEN_POOLS}
# Of the poolings, this one was the most accurate in cross-validation on field photos.
DEFAULTS = {"precision": "int8", "crop": "whole", "pool": "cls+mean"}
PUBLISHED = {"precision": "float32", "crop": "center", "pool": "cls"}


@dataclass(frozen=True)
class FeatureOptions:
    """How backbones run. None leaves the choice to pixelfit; anything else must be honoured or refused."""

    precision: str | None = None
    crop: str | None = None
    pool: str | None = None
    device: str = "cpu"
    published: bool = False  # choose as the papers' protocols do, rather than for speed and accuracy

    def __post_init__(self) -> None:
        for key, value in self.given().items():
            check_choice(key, value, CHOICES[key])

    def given(self) -> dict[str, str]:
        """The choices that the caller made."""
        return {key: getattr(self, key) for key in CHOICES if getattr(self, key) is not None}


def choose_extractors(
    features: str | Sequence[str], part: Part, options: FeatureOptions | None = None
) -> list[Extractor]:
    """The extractors that `features` names, fitted to the size and depth of the images in `part`."""
    features = features if isinstance(features, str) else ",".join(map(str, features))
    options = options or FeatureOptions()
    check_device(options.device)
    if isinstance(part.inputs, np.ndarray) and part.inputs.ndim <= 2:
        extractors = [_already_extracted(features, part, part.inputs.shape, options.device)]
    else:
        seen = survey(part.inputs)
        names = [name for given in _split(features) for name in _automatic(given, seen)]
        extractors = [_open(name, seen, options) for name in dict.fromkeys(names)]
    labels = [extractor.name for extractor in extractors]
    if len(set(labels)) < len(labels):
        raise InputError(f"Two of these features have one name: {', '.join(labels)}. Rename or drop one.")
    for key, value in options.given().items():
        if not any(_settings(extractor).get(key) == value for extractor in extractors):
            raise InputError(
                f"--{key} {value} cannot apply to {' or '.join(labels)} here. Leave it out: it is for "
                f"running {dinov2.NAME} on images{' on a CPU' if value == 'int8' else ''}."
            )
    return extractors


def _split(features: str) -> list[str]:
    """A path may have commas in it."""
    match = ONNX_FILE.fullmatch(features)
    is_one_path = "," in features and Path(match["path"] if match else features).exists()
    return [features] if is_one_path else [name.strip() for name in features.split(",")]


def _automatic(name: str, seen: Survey) -> list[str]:
    return [name] if name != "auto" else list(PLAIN) if seen.small else [dinov2.NAME]


def _open(name: str, seen: Survey, options: FeatureOptions) -> Extractor:
    levels: dict[str, Any] = {"value_range": seen.value_range, "white_level": seen.white_level}
    if name in PLAIN:
        kind, side = PLAIN[name]
        return kind(framing=Framing(*(seen.size or (side, side)), seen.channels), **levels)
    chosen = (PUBLISHED if options.published else DEFAULTS) | options.given()
    precision = chosen.pop("precision")
    shared = levels | chosen | {"device": options.device}
    if name == dinov2.NAME:
        return dinov2.open_dinov2(None, precision, **shared)
    if name and (folder := Path(name).expanduser()).is_dir():
        return _checked(dinov2.open_dinov2(folder, precision, **shared))
    if match := ONNX_FILE.fullmatch(name):
        return _checked(open_encoder(Path(match["path"]).expanduser(), match["output"], **shared))
    raise InputError(
        f"features is {name!r}. Choose from auto, pixels, hog, {dinov2.NAME}, a folder of DINOv2 weights, "
        "FILE.onnx and FILE.onnx:OUTPUT, or give several with commas between."
    )


def _checked(extractor: Extractor) -> Extractor:
    """Settings from a user's files pass, before the work starts, the checks that a saved model must."""
    parse_description(extractor.describe())
    return extractor


def _already_extracted(features: str, part: Part, shape: tuple[int, ...], device: str) -> Extractor:
    if len(shape) < 2 or shape[1] == 0:
        raise InputError(f"The array has shape {shape}. Give (N, D) vectors, or images.")
    extractor = parse_description(part.extractor, device) if part.extractor else Vectors(shape[1])
    match = ONNX_FILE.fullmatch(features)
    named = Path(match["path"]).name + features[match.end("path") :] if match else Path(features).name
    if features != "auto" and named != extractor.name and features != extractor.describe().get("path"):
        made = f" made by {extractor.name}" if part.extractor else ""
        raise InputError(
            f"--features {features} needs images, but the data holds vectors{made}. Leave the option out, "
            "or give the images: files, or an (N, H, W) or (N, H, W, 3) array."
        )
    return extractor


def _settings(extractor: Extractor) -> dict[str, Any]:
    description = extractor.describe()
    if "framing" not in description:
        return {}
    return description | {"crop": "center" if description["framing"]["shorter"] else "whole"}
