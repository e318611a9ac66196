"""The folder that `embed` writes: features.npy, items.csv and meta.json, and what is kept of the images."""

import csv
import json
import zlib
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import repeat
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from pixelfit.data.arrays.memory import numeric_part
from pixelfit.data.arrays.npy import map_npy
from pixelfit.data.feature_table import Block, FeatureTable
from pixelfit.data.items import Dataset, Items, Request, Skipped
from pixelfit.data.labels import text_labels
from pixelfit.data.refusals import parsing, reading
from pixelfit.data.splits import split_rows
from pixelfit.data.tables.columns import ID_NAMES, IMAGE_NAMES, label_column, named
from pixelfit.data.tables.delimited import open_table, role_in, text_of
from pixelfit.linalg.rows import blocks
from pixelfit.runtime.arrays import Numbers
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.files import PathLike, replacing
from pixelfit.runtime.text import quote_cell, unquote_cell

VERSION = 1
_FORMAT = "pixelfit embeddings"
_ARRAYS = {"block.rows": "features.npy", "thumbnails": "thumbnails.npy", "taken": "taken.npy"}


def write_embeddings(folder: PathLike, dataset: Dataset) -> None:
    """Write a data set of vectors. The folder's earlier contents stay until every new file is whole."""
    folder = Path(folder)
    parts = dataset.parts
    table = dataset.train.source
    assert isinstance(table, FeatureTable)
    arrays = {
        file: [attrgetter(field)(part.source) for part in parts.values()]
        for field, file in _ARRAYS.items()
        if all(attrgetter(field)(part.source) is not None for part in parts.values())
    }
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as drafts:
            for file, pieces in arrays.items():
                _write_npy(drafts.enter_context(replacing(folder / file)), pieces)
            checksum = _write_items(drafts.enter_context(replacing(folder / "items.csv")), parts)
            # The files change places one at a time. Meanwhile, this keeps a reader from mixing two runs.
            _write_meta(folder, {"complete": False})
        for file in _ARRAYS.values() - arrays.keys():
            (folder / file).unlink(missing_ok=True)
        details = {
            "complete": True,
            "extractor": table.block.extractor,
            "columns": table.block.headings,
            "files": list(arrays),
            "items_crc32": checksum,
            "order_crc32": _order([item for part in parts.values() for item in part.names]),
            "parts": {name: _describe(part) for name, part in parts.items()},
        }
        _write_meta(folder, details)
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. Choose another folder.") from error


def is_embeddings(folder: Path) -> bool:
    """Whether `folder` holds embeddings, or the start of them."""
    with suppress(OSError):
        return (folder / "features.npy").is_file() or _FORMAT.encode() in (folder / "meta.json").read_bytes()
    return False


def read_embeddings(folder: Path, request: Request) -> Dataset:
    """The folder as it was written, with its arrays memory-mapped. Only features.npy is required."""
    with reading(folder / "meta.json"):
        meta = _read_meta(folder / "meta.json")
    with reading(folder / "features.npy"):
        part = numeric_part(map_npy(folder / "features.npy"))
    if not (meta or (folder / "items.csv").exists()):
        raise InputError(f"{folder} has features.npy but no items.csv to give each row its label.")
    with reading(folder / "items.csv"):
        part, roles = _read_items(folder / "items.csv", part, meta, request)
    if not meta:
        return split_rows(part, roles)
    with parsing("meta.json"):
        thumbnails, taken = (
            _read_extra(folder / file, len(part)) if file in meta["files"] else None
            for file in (_ARRAYS["thumbnails"], _ARRAYS["taken"])
        )
        columns = meta["columns"] and tuple(meta["columns"])
        block = Block(np.asanyarray(part.inputs), meta["extractor"], columns)
        part = replace(part, source=FeatureTable.of(block, thumbnails, taken))
        dataset = split_rows(part, roles)
        restored = {
            name: _restore(part, meta["parts"].get(name, meta["parts"]["train"] | {"skipped": []}))
            for name, part in vars(dataset).items()
            if part is not None
        }
    return Dataset(**restored)


def _write_npy(path: Path, pieces: Sequence[Numbers]) -> None:
    dtype, shape = np.result_type(*pieces), (sum(map(len, pieces)), *pieces[0].shape[1:])
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": dtype.str, "fortran_order": False, "shape": shape}
        )
        for piece in pieces:
            for rows in blocks(len(piece), piece[:1].size):
                file.write(np.ascontiguousarray(piece[rows], dtype).data)


def _write_items(path: Path, parts: dict[str, Items]) -> int:
    with path.open("w", encoding="utf-8", errors="surrogatepass", newline="") as file:
        plain, quoting = csv.writer(file), csv.writer(file, quoting=csv.QUOTE_ALL)
        plain.writerow(["item", "label", "group", "part"])
        for name, part in parts.items():
            labels, groups = (repeat("") if v is None else v.tolist() for v in (part.labels, part.groups))
            for cells in zip(part.names, labels, groups, repeat(name)):
                texts = [quote_cell(str(cell)) for cell in cells]
                padded = " " in (texts[0][:1], texts[1][:1], texts[2][:1])  # a reader drops bare padding
                (quoting if padded else plain).writerow(texts)
    return zlib.crc32(path.read_bytes())


def _write_meta(folder: Path, details: dict[str, Any]) -> None:
    with replacing(folder / "meta.json") as draft:
        meta = {"format": _FORMAT, "version": VERSION} | details
        draft.write_text(json.dumps(meta, indent=2) + "\n", encoding="utf-8")


def _describe(part: Items) -> dict[str, Any]:
    numeric = part.labels is not None and part.labels.dtype.kind != "U"
    return {
        "label_dtype": part.labels.dtype.name if part.labels is not None and numeric else "str",
        "skipped": [entry._asdict() for entry in part.skipped],
    }


def _restore(part: Items, described: dict[str, Any]) -> Items:
    """Undo `_describe`. Labels that were edited into words stay words."""
    labels, dtype = part.labels, np.dtype(described["label_dtype"])
    if labels is not None and dtype.kind in "biuf":
        names, codes = np.unique(labels, return_inverse=True)
        with suppress(ValueError, OverflowError):
            values = names == "True" if dtype.kind == "b" else names.astype(dtype)
            labels = values[codes] if list(map(str, values.tolist())) == names.tolist() else labels
    return replace(part, labels=labels, skipped=tuple(Skipped(**entry) for entry in described["skipped"]))


def _order(items: Sequence[str]) -> int:
    """A checksum of the items in their order, which no way of saving the file changes."""
    return zlib.crc32("".join("".join(map(text_of, items)).split()).encode(errors="surrogatepass"))


def _read_meta(path: Path) -> dict[str, Any]:
    """Empty for a folder made by hand, even if it has a meta.json of its own."""
    if not path.exists():
        return {}
    with parsing("JSON"):
        meta = json.loads(path.read_bytes())
    if not isinstance(meta, dict) or meta.get("format") != _FORMAT:
        return {}
    if meta.get("version") != VERSION:
        raise InputError(
            f"It is in version {meta.get('version')} of the format, from a later pixelfit. This one reads "
            f"version {VERSION}. Upgrade pixelfit, or run embed again."
        )
    if not meta.get("complete"):
        raise InputError("The run that wrote this folder did not finish. Run embed again.")
    return meta


def _read_items(
    path: Path, part: Items, meta: dict[str, Any], request: Request
) -> tuple[Items, list[str] | None]:
    table = open_table(path, request)
    untouched = zlib.crc32(path.read_bytes()) == meta.get("items_crc32")
    clean = unquote_cell if untouched else text_of
    item = next(iter(named(table.columns, IMAGE_NAMES) or named(table.columns, ID_NAMES - {""})), None)
    group, split = table.group_column(), table.split_column()
    if item is None and table.header is None and len(table.columns) > 1:
        item = 0
    spare = [c for c in range(len(table.columns)) if c not in (item, group, split) and table.columns[c]]
    label = label_column(table.columns, replace(request, label_column=None) if untouched else request, spare)

    texts: dict[int | None, list[str]] = {column: [] for column in (item, label, group) if column is not None}
    roles, count = [], 0
    for count, row in enumerate(table.rows(), 1):  # noqa: B007
        for column, cells in texts.items():
            cells.append(clean(row.cells[column or 0]))
        if split is not None:
            roles.append(role_in(row, split))
    if count != len(part):
        raise InputError(
            f"It has {count:,} rows, but features.npy has {len(part):,}. They must match, row for row."
        )
    items = texts.get(item, part.names)
    if meta and not untouched and _order(items) != meta.get("order_crc32"):
        raise InputError(
            "Its items were sorted or changed, so they no longer line up with features.npy. "
            "Edit only the columns label, group and part, or run embed again."
        )
    labels, groups = (text_labels(texts.get(column, [])) for column in (label, group))
    items = part.names if part.names == items else items  # row numbers stay lazy
    return replace(part, names=items, labels=labels, groups=groups), roles or None


def _read_extra(path: Path, count: int) -> Numbers:
    with reading(path):
        array = map_npy(path)
        if array.shape not in ((count,), (count, 16, 16, 3)):
            raise InputError(f"Its shape, {array.shape}, does not match features.npy. Run embed again.")
        return array
