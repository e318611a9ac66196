"""Image data sets in Parquet, as the Hugging Face hub stores them."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pixelfit.data.items import Dataset, Images, Items, Request, Skipped
from pixelfit.data.labels import array_labels, named_labels
from pixelfit.data.lazy import RowNumbers, Spool, SpooledImages
from pixelfit.data.merge import concatenate, matched
from pixelfit.data.refusals import parsing, reading
from pixelfit.data.splits import assemble, role_in_name, role_of
from pixelfit.data.tables.columns import ID_NAMES, IMAGE_NAMES, group_column, headings, label_column, named
from pixelfit.runtime.arrays import Numbers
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

    spool, parts = Spool(), {}
    with progress_bar("Reading Parquet", len(files) - len(unnamed)) as advance:
        for role, paths in by_role.items():
            shards = []
            for path in paths:
                with reading(path):
                    shards.append(_read_shard(path, spool, request))
                advance(1)
            part = concatenate(matched(shards))
            distinct = len(set(part.names) - {""}) == len(part)
            parts[role or "train"] = part if distinct else replace(part, names=RowNumbers(range(len(part))))
    dataset = assemble(parts)
    skipped = tuple(Skipped(str(path), "its name has none of train, validation and test") for path in unnamed)
    return replace(dataset, train=replace(dataset.train, skipped=skipped))


def _read_shard(path: Path, spool: Spool, request: Request) -> Items:
    parquet = import_extra("pyarrow.parquet", "parquet", "Reading Parquet")
    with parsing("Parquet"), parquet.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
        schema, names = file.schema_arrow, file.schema_arrow.names
        image, classes = _image_column(schema), _class_names(schema)
        group = group_column(names)
        spare = [
            column
            for column, field in enumerate(schema)
            if column not in (image, group, *named(names, ID_NAMES | IMAGE_NAMES))
            and not field.type.num_fields
        ]
        label = label_column(names, request, [names.index(name) for name in classes if name in names], spare)

        items, sources = [], []
        for batch in file.iter_batches(_BATCH_ROWS, columns=[names[image]], use_threads=False):
            for cell in batch.column(0).to_pylist():
                contents, name = (cell["bytes"], cell.get("path")) if isinstance(cell, dict) else (cell, None)
                items.append(name or "")
                sources.append(
                    path.parent / name if name and not contents else _store(spool, contents or b"")
                )
        if not items:
            raise InputError("The table has no rows.")

        def values(column: int | None) -> Numbers | None:
            if column is None:
                return None
            cells = file.read([names[column]]).column(0).to_pylist()
            if names[column] in classes:
                numbers = np.array([-1 if cell is None else cell for cell in cells], np.int64)
                return named_labels(numbers, classes[names[column]])
            return array_labels(
                [None if cell == -1 and column == label else cell for cell in cells], len(items)
            )

        groups = None if group == label else values(group)
        labels = None if request.predicting else values(label)
        return Items(
            items, Images(SpooledImages(sources)), labels, None if groups is None else groups.astype(str)
        )


def _store(spool: Spool, contents: bytes) -> Any:
    try:
        return spool.write(contents)
    except OSError as error:
        raise InputError(
            f"Its images cannot be copied to the temporary folder: {error.strerror}. "
            "Make room there, or set TMPDIR to another folder."
        ) from error


def _image_column(schema: Any) -> int:
    def holds_images(kind: Any) -> bool:
        return bool(re.match(r"(large_)?binary|struct<(.*, )?bytes: (large_)?binary", str(kind)))

    columns = [column for column, field in enumerate(schema) if holds_images(field.type)]
    columns = [column for column in named(schema.names, IMAGE_NAMES) if column in columns] or columns
    if len(columns) != 1:
        raise InputError(
            f"Expected one column of encoded images, and found {len(columns)}. "
            f"The columns are: {headings(schema.names)}."
        )
    return columns[0]


def _class_names(schema: Any) -> dict[str, list[str]]:
    """The names of each ClassLabel column's classes."""
    described = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    features = described.get("info", {}).get("features") or {}
    return {
        column: [str(name) for name in feature["names"]]
        for column, feature in features.items()
        if isinstance(feature, dict) and feature.get("_type") == "ClassLabel" and feature.get("names")
    }
