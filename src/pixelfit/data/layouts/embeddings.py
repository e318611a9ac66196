"""The folder that `embed` writes: features.npy, items.csv and meta.json, and what is kept of the images."""

import json
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from pixelfit.data.arrays.memory import numeric_part
from pixelfit.data.arrays.npy import load_npy
from pixelfit.data.feature_table import Block, FeatureTable
from pixelfit.data.items import ColumnRole, Dataset, Items, Origin, Request, Skipped
from pixelfit.data.layouts.item_sheet import (
    Sheet,
    carry_edits,
    described_by,
    read_sheet,
    relabelled,
    sheet_of,
    write_sheet,
)
from pixelfit.data.lazy import RowNumbers
from pixelfit.data.refusals import parsing, reading
from pixelfit.data.splits import split_rows
from pixelfit.data.tables.delimited import text_of
from pixelfit.linalg.rows import blocks
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.files import PathLike, replacing_together
from pixelfit.runtime.text import counted, quoted

VERSION = 2
_FORMAT = "pixelfit embeddings"
_ITEMS, _ORIGINAL, _META = "items.csv", "original.csv", "meta.json"
_ARRAYS = {
    "features.npy": "source.block.rows",
    "tokens.npy": "source.block.tokens",
    "thumbnails.npy": "source.thumbnails",
    "taken.npy": "source.taken",
    "origins.npy": "origins",
}
# The number of dimensions and the kind of dtype of each array but the features.
_EXTRAS = {"tokens.npy": (3, "i"), "thumbnails.npy": (4, "u"), "taken.npy": (1, "f"), "origins.npy": (1, "u")}


def check_embeddings_folder(folder: Path) -> None:
    """Refuse a folder in which writing would replace files that `embed` did not write."""
    own = _read_meta(folder)
    names = [*_ARRAYS, _ITEMS, _ORIGINAL, _META] if not own else [_ORIGINAL] if own["version"] == 1 else []
    if others := [name for name in names if (folder / name).exists()]:
        raise InputError(
            f"{folder} holds {quoted(others)}, which embed did not write and will not replace. "
            "Choose another folder."
        )


def write_embeddings(folder: PathLike, dataset: Dataset) -> tuple[Dataset, tuple[str, ...]]:
    """Write a data set of vectors, keeping a person's edits to items.csv. A failure changes no file.

    Returns the data set with those edits, and notes that say what became of them.
    """
    folder = Path(folder)
    check_embeddings_folder(folder)
    parts, table = dataset.parts, dataset.train.source
    assert isinstance(table, FeatureTable)
    if any(part.origins is not None for part in parts.values()):
        blank = {name: np.zeros(len(part), np.uint8) for name, part in parts.items() if part.origins is None}
        parts |= {name: replace(parts[name], origins=origins) for name, origins in blank.items()}
    arrays = {file: [attrgetter(field)(part) for part in parts.values()] for file, field in _ARRAYS.items()}
    arrays = {file: pieces for file, pieces in arrays.items() if all(piece is not None for piece in pieces)}
    fresh = sheet_of(parts)
    sheet, edited, lost = _with_edits(folder, fresh, arrays["features.npy"])
    notes = [f"Kept your edits to {counted(edited, 'item')} in {_ITEMS}."] if edited else []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with replacing_together(folder, remove=_ARRAYS) as draft_of:
            if lost:
                spare = next(
                    name for n in count(1) if not (folder / (name := f"items-earlier-{n}.csv")).exists()
                )
                draft_of(spare).write_bytes((folder / _ITEMS).read_bytes())
                notes.append(f"Some edits to {_ITEMS} have no place in this data, so it is kept as {spare}.")
            for file, pieces in arrays.items():
                _write_npy(draft_of(file), pieces)
            write_sheet(draft_of(_ORIGINAL), fresh)
            write_sheet(draft_of(_ITEMS), sheet)
            meta = {
                "format": _FORMAT,
                "version": VERSION,
                "extractor": table.block.extractor,
                "columns": table.block.headings,
                "gaps": any(
                    isinstance(p.source, FeatureTable) and p.source.block.gaps for p in parts.values()
                ),
                "files": list(arrays),
                "items_crc32": zlib.crc32(draft_of(_ITEMS).read_bytes()),
                "edited": sheet != fresh,
                "order_crc32": _order(fresh["item"]),
                "parts": {name: _describe(part) for name, part in parts.items()},
            }
            draft_of(_META).write_text(json.dumps(meta, indent=2) + "\n", encoding="utf-8")
    except OSError as error:
        raise InputError(
            f"Cannot write {error.filename or folder}: {error.strerror}. Nothing was changed. "
            "Close any program that has it open, or choose another folder."
        ) from error
    return read_embeddings(folder, Request()) if edited else dataset, tuple(notes)


def is_embeddings(folder: Path) -> bool:
    """Whether `folder` holds embeddings, or the start of them."""
    with suppress(OSError):
        if (folder / "features.npy").is_file() and (folder / _ITEMS).exists():
            return True
        return _FORMAT.encode() in (folder / _META).read_bytes()
    return False


def read_embeddings(folder: Path, request: Request) -> Dataset:
    """The folder as it was written, with its arrays memory-mapped. One made by hand needs no meta.json."""
    meta = _read_meta(folder)
    if not meta.get("complete", True):  # version 1 replaced its files one at a time
        raise InputError(f"{folder}: The run that wrote this folder did not finish. Run embed again.")
    with reading(folder / "features.npy"):
        rows = load_npy(folder / "features.npy")
        with_gaps = meta.get("gaps") and rows.ndim == 2 and rows.dtype.kind == "f"
        part = (
            Items(RowNumbers(range(len(rows))), FeatureTable.of(Block(rows)))
            if with_gaps
            else numeric_part(rows)
        )
    untouched = _is_untouched(folder, meta)
    sheet = read_sheet(folder / _ITEMS, untouched, None if untouched else request.label_column)
    with reading(folder / _ITEMS):
        if (size := len(next(iter(sheet.values()), []))) != len(part):
            raise InputError(
                f"It has {size:,} rows, but features.npy has {len(part):,}. They must match, row for row."
            )
        if meta and not untouched and _order(sheet.get("item", part.names)) != meta.get("order_crc32"):
            raise InputError(
                "Its items were sorted or changed, so they no longer line up with features.npy. "
                "Edit only the columns label, group and part, or run embed again."
            )
        edited = not untouched or bool(meta.get("edited"))
        part, roles = described_by(sheet, part, edited)
    if not meta:
        return split_rows(part, roles)
    with parsing(_META):
        extra = {file: _read_extra(folder / file, len(part)) for file in _EXTRAS if file in meta["files"]}
        columns = meta["columns"] and tuple(meta["columns"])
        block = Block(
            np.asanyarray(part.inputs), meta["extractor"], columns, extra.get("tokens.npy"), bool(with_gaps)
        )
        source = FeatureTable.of(block, extra.get("thumbnails.npy"), extra.get("taken.npy"))
        if (origins := extra.get("origins.npy")) is not None and edited:
            corrected = relabelled(sheet, read_sheet(folder / _ORIGINAL, True)) & (origins == Origin.MODEL)
            origins = np.where(corrected, np.uint8(Origin.PICKED), origins)
        parts = split_rows(replace(part, source=source, origins=origins), roles).parts
        described = {"test": meta["parts"]["train"] | {"skipped": []}} | meta["parts"]
        return Dataset(*(_restore(part, described[name]) for name, part in parts.items()))


def _with_edits(folder: Path, fresh: Sheet, features: Sequence[NumpyArray]) -> tuple[Sheet, int, bool]:
    """As `carry_edits`, from the items.csv that is in `folder`."""
    meta = _read_meta(folder)
    if not (folder / _ITEMS).exists():
        return fresh, 0, False
    untouched = _is_untouched(folder, meta)
    original = read_sheet(folder / _ORIGINAL, True) if (folder / _ORIGINAL).exists() else None
    edited = read_sheet(folder / _ITEMS, untouched)
    if edited == original or (untouched and original is None):
        return fresh, 0, False
    try:
        earlier = load_npy(folder / "features.npy")
    except (InputError, OSError):  # items can still be matched by their paths
        earlier = np.empty((len((original or edited).get("item", [])), 0))
    first, last = features[0], features[-1]
    return carry_edits(
        edited, original, earlier, fresh, lambda n: first[n] if n < len(first) else last[n - len(first)]
    )


def _is_untouched(folder: Path, meta: dict[str, Any]) -> bool:
    with reading(folder / _ITEMS):
        return bool(zlib.crc32((folder / _ITEMS).read_bytes()) == meta.get("items_crc32"))


def _write_npy(path: Path, pieces: Sequence[NumpyArray]) -> None:
    dtype, shape = np.result_type(*pieces), (sum(map(len, pieces)), *pieces[0].shape[1:])
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": dtype.str, "fortran_order": False, "shape": shape}
        )
        for piece in pieces:
            for rows in blocks(len(piece), piece[:1].size):
                file.write(np.ascontiguousarray(piece[rows], dtype).data)


def _describe(part: Items) -> dict[str, Any]:
    numeric = part.labels is not None and part.labels.dtype.kind != "U"
    return {
        "label_dtype": part.labels.dtype.name if part.labels is not None and numeric else "str",
        "skipped": [entry._asdict() for entry in part.skipped],
        "roles": [role._asdict() for role in part.roles],
        "notes": part.notes,
    }


def _restore(part: Items, described: dict[str, Any]) -> Items:
    """Undo `_describe`. Labels that were edited into words stay words."""
    labels, dtype = part.labels, np.dtype(described["label_dtype"])
    if labels is not None and part.label_names is None and dtype.kind in "biuf":
        names, codes = np.unique(labels, return_inverse=True)
        with suppress(ValueError, OverflowError):
            values = names == "True" if dtype.kind == "b" else names.astype(dtype)
            labels = values[codes] if list(map(str, values.tolist())) == names.tolist() else labels
    return replace(
        part,
        labels=labels,
        skipped=tuple(Skipped(**entry) for entry in described["skipped"]),
        roles=tuple(
            ColumnRole(r["file"], r["role"], tuple(r["columns"])) for r in described.get("roles", ())
        ),
        notes=(*map(str, described.get("notes", ())), *part.notes),
    )


def _order(items: Sequence[str]) -> int:
    """A checksum of the items in their order, which no way of saving the file changes."""
    return zlib.crc32("".join("".join(map(text_of, items)).split()).encode(errors="surrogatepass"))


def _read_meta(folder: Path) -> dict[str, Any]:
    """Empty for a folder made by hand, even if it has a meta.json of its own."""
    if not (path := folder / _META).exists():
        return {}
    with reading(path), parsing("JSON"):
        meta = json.loads(path.read_bytes())
        if not isinstance(meta, dict) or meta.get("format") != _FORMAT:
            return {}
        if meta.get("version") not in (1, VERSION):
            raise InputError(
                f"It is in version {meta.get('version')} of the format, from a later pixelfit. This one "
                f"reads up to version {VERSION}. Upgrade pixelfit, or embed into another folder."
            )
    return meta


def _read_extra(path: Path, count: int) -> NumpyArray:
    with reading(path):
        array = load_npy(path)
        if (array.ndim, array.dtype.kind) != _EXTRAS[path.name] or len(array) != count:
            raise InputError(f"Its shape, {array.shape}, does not match features.npy. Run embed again.")
        return array
