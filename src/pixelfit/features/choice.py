"""From what `--features` says and what the training images are, to extractors."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pixelfit.data.feature_table import Block
from pixelfit.data.items import Images, Items
from pixelfit.features import dinov2
from pixelfit.features.backbone import TOKEN_POOLS
from pixelfit.features.encoder import open_encoder
from pixelfit.features.extractor import Extractor, Pixels, Vectors
from pixelfit.features.framing import Framing
from pixelfit.features.hog import Hog
from pixelfit.features.restore import parse_description
from pixelfit.features.survey import Survey, survey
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
    """What to make of images. None leaves a choice to pixelfit; anything else is honoured or refused."""

    features: Any = "auto"  # names or paths: one, several, or a string with commas
    precision: str | None = None
    crop: str | None = None
    pool: str | None = None
    size: int | None = None  # the side of a backbone's frame, in pixels
    published: bool = False  # choose as the papers' protocols do, rather than for speed and accuracy

    def __post_init__(self) -> None:
        for key, value in self.given().items():
            check_choice(key, value, CHOICES[key])

    def given(self) -> dict[str, str]:
        """The choices that the caller made."""
        return {key: getattr(self, key) for key in CHOICES if getattr(self, key) is not None}


def choose_extractors(items: Items, options: FeatureOptions, device: str = "cpu") -> list[Extractor]:
    """The extractors that `options` name, fitted to the size and depth of the images of `items`."""
    given = options.features
    features = os.fspath(given) if isinstance(given, str | os.PathLike) else ",".join(map(str, given))
    if isinstance(items.source, Images):
        seen = survey(items.source.pictures)
        names = [name for given in _split(features) for name in _automatic(given, seen)]
        extractors = [_open(name, seen, options, device) for name in dict.fromkeys(names)]
    else:
        extractors = [_already_extracted(features, items.source.block, device)]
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


def _open(name: str, seen: Survey, options: FeatureOptions, device: str) -> Extractor:
    levels: dict[str, Any] = {"value_range": seen.value_range, "white_level": seen.white_level}
    if name in PLAIN:
        kind, side = PLAIN[name]
        return kind(framing=Framing(*(seen.size or (side, side)), seen.channels), **levels)
    chosen = (PUBLISHED if options.published else DEFAULTS) | options.given()
    precision = chosen.pop("precision")
    shared = levels | chosen | {"device": device}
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


def _already_extracted(features: str, block: Block, device: str) -> Extractor:
    extractor = (
        parse_description(block.extractor, device) if block.extractor else Vectors(block.rows.shape[1])
    )
    match = ONNX_FILE.fullmatch(features)
    named = Path(match["path"]).name + features[match.end("path") :] if match else Path(features).name
    if features != "auto" and named != extractor.name and features != extractor.describe().get("path"):
        made = f" made by {extractor.name}" if block.extractor else ""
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
