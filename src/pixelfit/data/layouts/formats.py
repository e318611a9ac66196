"""Which reader a file or a folder calls for."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from pixelfit.data.arrays.cifar import CIFAR_BATCH, read_cifar
from pixelfit.data.arrays.idx import IDX_IMAGES, read_idx
from pixelfit.data.arrays.npy import read_npy, read_npz, read_safetensors
from pixelfit.data.images.containers import FORMAT_NAMES, has_image_suffix, is_image
from pixelfit.data.items import Dataset, Images, Items, Request
from pixelfit.data.layouts.archives import archive_of, read_in_archive
from pixelfit.data.layouts.arrangement import STRAY_IMAGES
from pixelfit.data.layouts.embeddings import is_embeddings, read_embeddings
from pixelfit.data.layouts.folders import read_image_folder
from pixelfit.data.layouts.metadata import is_metadata
from pixelfit.data.layouts.npy_files import has_labels_file, read_npy_files
from pixelfit.data.layouts.subject_paths import grouped_by_path
from pixelfit.data.layouts.walk import Listing, walk
from pixelfit.data.refusals import reading
from pixelfit.data.tables.label_files import read_table
from pixelfit.data.tables.parquet import read_parquet
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.text import listed, quoted

_TABLE = r".*\.(csv|tsv|tab|txt|data|jsonl|ndjson)"
_EXPECTED = (
    "Expected a folder of images with one subfolder a class, a .csv, .tsv, .jsonl, .npz, .npy, .safetensors "
    "or .parquet file, CIFAR batches, IDX files, a folder that embed wrote, or a .zip of any of these."
)
_ADVICE = {
    r".*\.(tar|tgz|7z|rar|gz|bz2|xz)": "It is an archive other than .zip: unpack it first.",
    r".*\.(xlsx?|ods|numbers)": 'It is a spreadsheet: save it as "CSV UTF-8" first.',
}

# Formats of one file, by the pattern of its name.
_FILES: dict[str, Callable[[Path, Request], Dataset]] = {
    r".*\.npy": read_npy,
    r".*\.npz": read_npz,
    r".*\.safetensors": read_safetensors,
    _TABLE: read_table,
    r".*\.parquet": lambda path, request: read_parquet([path], request),
    rf"{CIFAR_BATCH.pattern}|.*\.(bin|pkl|pickle)": lambda path, request: read_cifar([path], request),
    r".*[-._](idx\d?(-\w+)?|ubyte)(\.gz)?": lambda path, request: read_idx([path], request),
}


def read_path(path: Path, request: Request) -> Dataset:
    """Whatever is at `path`."""
    with reading(path):
        if archive := archive_of(path):
            dataset = read_in_archive(path, archive, lambda inside: _read_unpacked(inside, request))
    if not archive:
        dataset = _read_unpacked(path, request)
    return dataset if request.predicting or request.group_column else grouped_by_path(dataset)


def _read_unpacked(path: Path, request: Request) -> Dataset:
    with reading(path):
        if path.is_dir():
            return _read_folder(path, request)
        if not path.exists():
            nearest = next(folder for folder in path.absolute().parents if folder.is_dir())
            near = sorted(entry.name for entry in nearest.iterdir() if not entry.name.startswith("."))
            raise InputError(f"{path} does not exist. {nearest} holds: {listed(near) or 'nothing'}.")
        if not path.is_file():
            raise InputError(f"{path} is a pipe or a device. Save its contents to a file first.")
        if not has_image_suffix(path.name):
            for pattern, read in _FILES.items():
                if _matches(pattern, path.name):
                    return read(path, request)
            if not is_image(path):
                advice = next(
                    (text for name, text in _ADVICE.items() if _matches(name, path.name)), _EXPECTED
                )
                raise InputError(f"{path} is not in a format that pixelfit reads. {advice}")
        return Dataset(Items([str(path)], Images([path])))


def _read_folder(folder: Path, request: Request) -> Dataset:
    listing = walk(folder)
    others = [folder.joinpath(*place) for place in listing.others]
    if not _is_mostly_images(listing):
        arrays = [path for path in others if path.suffix.lower() == ".npy"]
        homes = {path.parent for path in arrays}
        home = homes.pop() if len(homes) == 1 and not listing.images else folder  # it may lie in a wrapper
        for candidate in (folder, home):
            if is_embeddings(candidate):
                return read_embeddings(candidate, request)
        if has_labels_file(arrays):
            return read_npy_files(arrays, request)
        if shards := [path for path in others if path.suffix == ".parquet"]:
            return read_parquet(shards, request)
        for pattern, read in ((CIFAR_BATCH, read_cifar), (IDX_IMAGES, read_idx)):
            if files := [path for path in others if pattern.fullmatch(path.name)]:
                return read(_outermost(files), request)
        if (home / "features.npy") in arrays:
            raise InputError(f"{home} has features.npy but no items.csv or labels.npy to label its rows.")
    readable = [str(path) for path in others if any(_matches(pattern, path.name) for pattern in _FILES)]
    if not listing.images:
        found = ["/".join(place) for place in (*listing.others, *(place for place, _ in listing.passed_over))]
        advice = f"Name the file to read, as in {readable[0]}." if readable else _EXPECTED
        holds = f"It holds: {listed(found)}." if found else "It holds no files."
        raise InputError(f"{folder} has no images ({FORMAT_NAMES}). {holds} {advice}")
    dataset = read_image_folder(folder, listing, request)
    tables = [
        "/".join(place)
        for place in listing.others
        if len(place) <= 2 and place[-1].lower().endswith((".csv", ".tsv")) and not is_metadata(place)
    ]
    if not tables or request.predicting:
        return dataset
    note = f"Not using {quoted(tables)}. To take the labels from a table, name that file as DATA."
    return Dataset(*(replace(part, notes=(*part.notes, note)) for part in dataset.parts.values()))


def _is_mostly_images(listing: Listing) -> bool:
    subfolders = {place[0] for place in listing.images if len(place) > 1}
    return len(subfolders) > 1 or len(listing.images) > STRAY_IMAGES


def _outermost(files: Sequence[Path]) -> list[Path]:
    """The files that lie least deep, which must share one folder."""
    depth = min(len(path.parts) for path in files)
    outermost = [path for path in files if len(path.parts) == depth]
    if len(folders := sorted({str(path.parent) for path in outermost})) > 1:
        raise InputError(f"There are data sets in several folders: {listed(folders)}. Name one.")
    return outermost


def _matches(pattern: str, name: str) -> bool:
    return bool(re.fullmatch(pattern, name, re.IGNORECASE))
