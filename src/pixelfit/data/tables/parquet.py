"""Parquet: image data sets as the Hugging Face hub stores them, label files, and tables of numbers."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pixelfit.data.items import Dataset, Images, Items, Request, Skipped
from pixelfit.data.labels import named_labels
from pixelfit.data.lazy import RowNumbers, Spool, SpooledImages
from pixelfit.data.refusals import parsing, reading
from pixelfit.data.splits import role_in_name, role_of
from pixelfit.data.tables.headings import IMAGE_NAMES, LABEL_WORDS, answering, named, which_column, words
from pixelfit.data.tables.label_files import as_dataset
from pixelfit.data.tables.roles import Given, decide_roles
from pixelfit.data.tables.sheet import Column, Sheet, typed_columns
from pixelfit.runtime.errors import InputError, import_extra
from pixelfit.runtime.progress import progress_bar
from pixelfit.runtime.text import listed

_BATCH_ROWS = 32  # a few hundred megabytes even of full-size photos


def read_parquet(files: Sequence[Path], request: Request) -> Dataset:
    """Shards, sorted into parts by their names or their folders'. The images wait in a temporary file."""
    by_role: dict[str | None, list[Path]] = defaultdict(list)
    for path in files:
        by_role[role_in_name(path.stem) or role_of(path.parent.name.removeprefix("partial-"))].append(path)
    if len(folders := {p.parent.parent if role_in_name(p.parent.name) else p.parent for p in files}) > 1:
        raise InputError(
            f"There are data sets in several folders: {listed(sorted(map(str, folders)))}. Name one."
        )
    unnamed = by_role.pop(None, []) if "train" in by_role else []

    spool, shards, parts = Spool(), [], []
    with progress_bar("Reading Parquet", len(files) - len(unnamed)) as advance:
        for role, paths in by_role.items():
            for path in paths:
                with reading(path):
                    shards.append(_read_shard(path, spool, request))
                parts += [role or "train"] * len(shards[-1].table)
                advance(1)
    # The roles are decided once for all the shards, so that every shard has the same.
    first, has_split = shards[0], len(by_role) > 1
    if any(shard.heading != first.heading for shard in shards):
        raise InputError("The files do not have the same column of images. Name the files of one data set.")
    skipped = tuple(Skipped(str(path), "its name has none of train, validation and test") for path in unnamed)
    sheet = Sheet(_columns(shards), first.path, skipped=skipped)
    if first.heading is None:
        return as_dataset(decide_roles(sheet, request, Given(has_split=has_split)), None, parts * has_split)

    roles = decide_roles(sheet, request, Given(images=first.heading, has_split=has_split))
    names = [name for shard in shards for name in shard.names]
    images = Images(SpooledImages([source for shard in shards for source in shard.sources]))
    dataset = as_dataset(roles, Items(names, images), parts * has_split)
    return Dataset(*map(_numbered, dataset.parts.values()))


def _numbered(part: Items) -> Items:
    """Rows keep their images' names only if each has one of its own."""
    distinct = len(set(part.names) - {""}) == len(part)
    return part if distinct else replace(part, names=RowNumbers(range(len(part))))


class _Shard(NamedTuple):
    """One file."""

    path: Path
    table: Any  # the columns that are not images
    classes: dict[str, list[str]]  # the names of each ClassLabel column's classes
    heading: str | None  # of the column of images
    names: list[str]
    sources: list[Any]


def _read_shard(path: Path, spool: Spool, request: Request) -> _Shard:
    parquet = import_extra("pyarrow.parquet", "parquet", "Reading Parquet")
    with parsing("Parquet"), parquet.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
        schema = file.schema_arrow
        if not file.metadata.num_rows:
            raise InputError("The table has no rows.")
        heading, names, sources = _image_column(schema, request), [], []
        for batch in file.iter_batches(_BATCH_ROWS, columns=[heading], use_threads=False) if heading else ():
            for cell in batch.column(0).to_pylist():
                contents, name = (cell["bytes"], cell.get("path")) if isinstance(cell, dict) else (cell, None)
                names.append(name or "")
                sources.append(
                    path.parent / name if name and not contents else _store(spool, contents or b"")
                )
        table = file.read([field.name for field in schema if "binary" not in str(field.type)])
        for name in (field.name for field in schema if "binary" in str(field.type)):
            # An empty column holds its place, so that columns keep their numbers.
            blank = import_extra("pyarrow", "parquet", "Reading Parquet").nulls(file.metadata.num_rows)
            table = table.add_column(schema.names.index(name), name, blank)
        if heading and len(names) != len(table):
            raise ValueError("its columns differ in length")
        return _Shard(path, table, _class_names(schema), heading, names, sources)


def _columns(shards: Sequence[_Shard]) -> list[Column]:
    """Every shard's columns, end to end. A shard that lacks a column has blanks in it."""
    columns = []
    with parsing("Parquet"):
        for name in dict.fromkeys(name for shard in shards for name in shard.table.column_names):
            pieces = [_cells(shard, name) for shard in shards]
            if all(isinstance(piece, np.ndarray) for piece in pieces):
                cells: Any = np.concatenate(pieces)
            else:
                cells = [cell for piece in pieces for cell in piece]
            declared = any(name in shard.classes for shard in shards)
            columns += [replace(column, holds_classes=declared) for column in typed_columns(name, cells)]
    return columns


def _cells(shard: _Shard, name: str) -> Any:
    """One column, as an array of numbers where it is one, and with classes by their names."""
    if name not in shard.table.column_names:
        return [None] * len(shard.table)
    column = shard.table.column(name)
    if name in shard.classes:
        return _class_cells(column.to_pylist(), shard.classes[name])
    if str(column.type).startswith(("struct", "map")):  # boxes and the like
        return [None] * len(column)
    cells = column.to_numpy()
    if (
        cells.dtype.kind == "i"
        and shard.heading
        and LABEL_WORDS.intersection(words(name))
        and (cells == -1).any()
    ):
        return [None if cell == -1 else cell for cell in cells.tolist()]  # the hub's mark for unlabelled
    return cells if cells.dtype.kind in "biuf" else cells.tolist()


def _class_cells(cells: list[Any], names: Sequence[str]) -> list[Any]:
    def spelled(numbers: Sequence[int | None]) -> list[str]:
        labels = named_labels(np.array([-1 if n is None else n for n in numbers], np.int64), names)
        return [""] * len(numbers) if labels is None else list(labels.tolist())

    if not any(isinstance(cell, list) for cell in cells):
        return spelled(cells)
    flat = iter(spelled([number for cell in cells for number in cell or ()]))
    return [cell and [next(flat) for _ in cell] for cell in cells]


def _store(spool: Spool, contents: bytes) -> Any:
    try:
        return spool.write(contents)
    except OSError as error:
        raise InputError(
            f"Its images cannot be copied to the temporary folder: {error.strerror}. "
            "Make room there, or set TMPDIR to another folder."
        ) from error


def _image_column(schema: Any, request: Request) -> str | None:
    """The heading of the column of encoded images, if there is one."""

    def holds_images(kind: Any) -> bool:
        return bool(re.match(r"(large_)?binary|struct<(.*, )?bytes: (large_)?binary", str(kind)))

    encoded = [field.name for field in schema if holds_images(field.type)]
    if asked := answering(schema.names, request.image_column) if request.image_column else []:
        return schema.names[asked[0]] if schema.names[asked[0]] in encoded else None
    ignored = [
        schema.names[place] for name in request.ignore_columns for place in answering(schema.names, name)
    ]
    encoded = [name for name in encoded if name not in ignored]
    encoded = [encoded[place] for place in named(encoded, IMAGE_NAMES)] or encoded
    if len(encoded) > 1:
        raise which_column("images", encoded, "--image-column")
    return str(encoded[0]) if encoded else None


def _class_names(schema: Any) -> dict[str, list[str]]:
    """The names of the classes of each column that is a ClassLabel, or a list of them."""
    described = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    classes = {}
    for column, feature in (described.get("info", {}).get("features") or {}).items():
        inner = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
        if isinstance(inner, dict) and inner.get("_type") == "ClassLabel" and inner.get("names"):
            classes[column] = [str(name) for name in inner["names"]]
    return classes
