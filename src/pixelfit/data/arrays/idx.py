"""IDX, the format of MNIST, plain or gzipped."""

import gzip
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pixelfit.data.arrays.declared import MAX_DEFLATE_RATIO, Declared
from pixelfit.data.arrays.memory import numeric_part
from pixelfit.data.items import Dataset, Items, Request
from pixelfit.data.refusals import parsing, reading
from pixelfit.data.splits import assemble, role_in_name
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.text import listed

IDX_IMAGES = re.compile(r".*images.*[-._](idx\d?(-\w+)?|ubyte)(\.gz)?", re.IGNORECASE)
_DTYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def read_idx(files: Sequence[Path], request: Request) -> Dataset:
    """Files of images, each with the file of labels that lies beside it."""
    by_role: dict[str, Path] = {}
    for path in sorted(files, key=lambda path: path.suffix == ".gz"):
        other = by_role.setdefault(role_in_name(path.name) or "train", path)
        if _plain(other.name) != _plain(path.name):
            raise InputError(
                f"There are several data sets here: {listed([other.name, path.name])}. Name one file."
            )
    return assemble({role: _part(path, request) for role, path in by_role.items()})


def _part(path: Path, request: Request) -> Items:
    with reading(path):
        images = _array(path)
        if images.ndim == 1:
            raise InputError(
                "This file holds labels. Name the file of images, or the folder that holds both."
            )
    wanted = _plain(path.name).replace("images", "labels")
    beside = [
        file for file in sorted(path.parent.iterdir()) if _plain(file.name) == wanted and file.is_file()
    ]
    if request.predicting or "images" not in path.name.lower() or not beside:
        return numeric_part(images)
    with reading(beside[0]):
        return numeric_part(images, _array(beside[0]))


def _plain(name: str) -> str:
    """A name without what varies between copies of one file, and between images and their labels."""
    return re.sub(r"\.gz$|idx\d?|[-._]", "", name.lower())


def _array(path: Path) -> NumpyArray:
    with path.open("rb") as file, parsing("IDX"):
        zipped = file.peek(2)[:2] == b"\x1f\x8b"  # browsers unzip a download and keep its name
        stream = gzip.GzipFile(fileobj=file) if zipped else file
        magic = stream.read(4)
        if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in _DTYPES or not 1 <= magic[3] <= 4:
            raise InputError("This is not an IDX file: it does not start as one.")
        shape = np.frombuffer(stream.read(4 * magic[3]), ">u4", magic[3])
        declared = Declared(tuple(shape.tolist()), np.dtype(_DTYPES[magic[2]]))
        return declared.unpacked(stream, path.stat().st_size * (MAX_DEFLATE_RATIO if zipped else 1))
