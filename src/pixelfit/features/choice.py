"""From what `--features` says and what the training images are, to extractors."""

import math
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pixelfit.data.feature_table import Block
from pixelfit.data.items import Images, Items
from pixelfit.features import dinov2
from pixelfit.features.backbone import TOKEN_POOLS, Backbone
from pixelfit.features.encoder import open_encoder
from pixelfit.features.extractor import Extractor, ImageExtractor, Pixels, Vectors
from pixelfit.features.framing import LARGEST_FRAME, Framing
from pixelfit.features.hog import Hog, hog_cells
from pixelfit.features.hub import DownloadError
from pixelfit.features.pretrained import BACKBONES, DEFAULT_BACKBONE
from pixelfit.features.restore import parse_description
from pixelfit.features.survey import Survey, survey
from pixelfit.runtime.errors import InputError, check_at_least, check_choice
from pixelfit.runtime.progress import note

# Extractors without weights, and the side to which each brings images that are large or of mixed sizes.
PLAIN = {"pixels": 32, "hog": 64}
# The side at which a backbone sees small images: on CIFAR-10 more accurate than 84, 112 or 126 pixels,
# and within two points of 140 at little more than half the cost.
SMALL_FRAME = 98
FEW_PIXELS = 1024  # values in an image, up to which trying its pixels costs no more than a backbone's block
ONNX_FILE = re.compile(r"(?P<path>.+?\.onnx)(:(?P<output>.+))?", re.IGNORECASE)
CHOICES = {"precision": dinov2.PRECISIONS, "crop": ("whole", "center"), "pool": TOKEN_POOLS}
DEFAULTS = {"precision": "int8", "crop": "whole", "pool": None}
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
            if key in CHOICES:
                check_choice(key, value, CHOICES[key])
        if self.size is not None:
            check_at_least("size", self.size, 1)
            if self.size > LARGEST_FRAME:
                raise InputError(f"size is {self.size}. A frame has at most {LARGEST_FRAME} pixels a side.")

    @property
    def names(self) -> str:
        """`features` as one string, with commas between several."""
        given = self.features
        return os.fspath(given) if isinstance(given, str | os.PathLike) else ",".join(map(str, given))

    def given(self) -> dict[str, Any]:
        """The choices that the caller made."""
        return {key: getattr(self, key) for key in (*CHOICES, "size") if getattr(self, key) is not None}


def choose_extractors(items: Items, options: FeatureOptions, device: str = "cpu") -> list[Extractor]:
    """The extractors that `options` name, fitted to the size and depth of the images of `items`."""
    check_names(items, options)
    features = options.names
    extractors: list[Extractor]
    if isinstance(items.source, Images):
        seen = survey(items.source.pictures, items.source.bands)
        names = [
            name
            for given in _split(features)
            for name in (_automatic(seen, options, device) if given == "auto" else [given])
        ]
        extractors = [_open(name, seen, options, device) for name in dict.fromkeys(names)]
    else:
        extractors = [_already_extracted(features, items.source.block, device)]
    labels = [extractor.name for extractor in extractors]
    if len(set(labels)) < len(labels):
        raise InputError(f"Two of these features have one name: {', '.join(labels)}. Rename or drop one.")
    for key, value in options.given().items():
        if not any(settings_of(extractor).get(key) == value for extractor in extractors):
            raise InputError(
                f"--{key} {value} cannot apply to {' or '.join(labels)} here. Leave it out: it is for "
                f"running {DEFAULT_BACKBONE} on images{' on a CPU' if value == 'int8' else ''}."
            )
    return extractors


def choose_extractor(items: Items, options: FeatureOptions, device: str = "cpu") -> Extractor:
    """The one extractor that `options` name. Where "auto" would compare several, the strongest."""
    *others, extractor = choose_extractors(items, options, device)
    if others and options.names != "auto":
        raise InputError(
            f"features is {options.names!r}, but one kind is made at a time here. Take each in turn."
        )
    if others:
        note(f"Embedding with {extractor.name}. --features {others[0].name} is the other choice here.")
    return extractor


def _split(features: str) -> list[str]:
    """A path may have commas in it."""
    match = ONNX_FILE.fullmatch(features)
    is_one_path = "," in features and Path(match["path"] if match else features).exists()
    return [features] if is_one_path else [name.strip() for name in features.split(",")]


def _automatic(seen: Survey, options: FeatureOptions, device: str) -> list[str]:
    """The default backbone, last. Unless an option is meant for it, small images can do without it."""
    if not seen.small or options.given():
        return [DEFAULT_BACKBONE]
    if options.published:  # at its published size and precision, the backbone takes ten times as long
        return list(PLAIN)
    try:
        _open(DEFAULT_BACKBONE, seen, options, device).prepare()
    except DownloadError:
        note(
            f"The weights of {DEFAULT_BACKBONE} cannot be downloaded, so these small images use "
            f"{','.join(PLAIN)}, which is usually less accurate. "
            f"To see what stops the download, give --features {DEFAULT_BACKBONE}."
        )
        return list(PLAIN)
    # Tiny images are often aligned measurements, and a backbone misses a faint, fixed pattern in noise.
    is_tiny = seen.size and math.prod(seen.size) * seen.channels <= FEW_PIXELS
    return ["pixels", DEFAULT_BACKBONE] if is_tiny else [DEFAULT_BACKBONE]


def _open(name: str, seen: Survey, options: FeatureOptions, device: str) -> ImageExtractor:
    if name in PLAIN:
        framing = Framing(*(seen.size or (PLAIN[name], PLAIN[name])), seen.channels)
        if name == "hog":
            return Hog(framing=framing, cells=hog_cells(framing.height, framing.width), levels=seen.levels)
        return Pixels(framing=framing, levels=seen.levels)
    chosen: dict[str, Any] = {**(PUBLISHED if options.published else DEFAULTS), **options.given()}
    precision = chosen.pop("precision")
    shared: dict[str, Any] = chosen | {
        "size": options.size and int(options.size),
        "levels": seen.levels,
        "device": device,
    }
    if name in BACKBONES or _is_folder(name):
        source = name if name in BACKBONES else Path(name).expanduser()
        backbone = dinov2.open_dinov2(source, precision, **shared)
        # A named pooling stands for the published frame too, and a user's own weights keep theirs.
        if seen.small and backbone.name in BACKBONES and not (chosen["pool"] or options.size):
            shared["size"] = SMALL_FRAME
            backbone = dinov2.open_dinov2(source, precision, **shared)
        return _checked(backbone)
    match = ONNX_FILE.fullmatch(name)
    assert match is not None
    return _checked(open_encoder(Path(match["path"]).expanduser(), match["output"], **shared))


def check_names(items: Items, options: FeatureOptions) -> None:
    """Refuse features that are no name, folder or encoder. It takes no time, so it can come first."""
    for name in _split(options.names) if isinstance(items.source, Images) else ():
        if not (name in ("auto", *PLAIN, *BACKBONES) or _is_folder(name) or ONNX_FILE.fullmatch(name)):
            raise InputError(
                f"features is {name!r}. Choose from auto, pixels, hog, {', '.join(BACKBONES)}, a folder of "
                "DINOv2 weights, FILE.onnx and FILE.onnx:OUTPUT, or give several with commas between."
            )


def _is_folder(name: str) -> bool:
    return bool(name) and Path(name).expanduser().is_dir()


def _checked(extractor: ImageExtractor) -> ImageExtractor:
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


def settings_of(extractor: Extractor) -> dict[str, Any]:
    """How a backbone runs, by the names of `FeatureOptions`. Other extractors have no such settings."""
    if not isinstance(extractor, Backbone):
        return {}
    framing = extractor.framing
    return extractor.describe() | {"crop": "center" if framing.shorter else "whole", "size": framing.height}
