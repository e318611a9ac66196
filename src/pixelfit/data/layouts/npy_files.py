"""One data set in several .npy files, such as features.npy with labels.npy."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pixelfit.data.arrays.memory import numeric_part
from pixelfit.data.arrays.npy import load_npy
from pixelfit.data.items import Dataset, Items, Request
from pixelfit.data.joining import concatenate, matched
from pixelfit.data.refusals import reading
from pixelfit.data.splits import assemble, role_of
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.text import quoted

_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_KINDS = {"labels": {"y", "label", "labels", "target", "targets"}, "groups": {"group", "groups"}}


def has_labels_file(paths: Sequence[Path]) -> bool:
    """Whether these .npy files are rows with their labels, and not rows alone."""
    return len(paths) > 1 and {"rows", "labels"} <= set(_kinds(paths).values())


def read_npy_files(paths: Sequence[Path], request: Request) -> Dataset:
    """Each file of rows with the labels and groups of its split. Several of one split pair up in order."""
    files: dict[str, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    kinds = _kinds(paths)
    for path, kind in kinds.items():
        role = next(filter(None, map(role_of, [*_words(path), path.parent.name])), "train")
        files[role][kind].append(path)
    unused = [path.name for path in paths if path not in kinds]
    notes = (f"Not using {quoted(unused)}, which holds neither rows nor labels.",) if unused else ()
    parts = {}
    for role, its in files.items():
        rows = its.pop("rows", [])
        for kind, some in its.items():
            if len(some) != len(rows):
                raise InputError(
                    f"The {kind} in {quoted([str(path) for path in some])} cannot be paired with the rows in "
                    f"{quoted([str(path) for path in rows]) or 'any file'}. Name one file of rows and one of "
                    "labels, as in features.npy labels.npy."
                )
        pieces = [
            _paired(path, {kind: some[n] for kind, some in its.items()}, request)
            for n, path in enumerate(rows)
        ]
        part = concatenate(matched(pieces))
        parts[role] = replace(part, notes=(*part.notes, *notes))
    return assemble(parts)


def _paired(rows: Path, others: dict[str, Path], request: Request) -> Items:
    with reading(" with ".join(map(str, (rows, *others.values())))):
        arrays = {kind: load_npy(path) for kind, path in others.items()}
        part = numeric_part(load_npy(rows), arrays.get("labels"), arrays.get("groups"), request.multi_label)
    notes = [
        f"The {kind} of {quoted([rows.name])} come from {quoted([path.name])}."
        for kind, path in others.items()
    ]
    return replace(part, notes=(*part.notes, *notes))


def _kinds(paths: Sequence[Path]) -> dict[Path, str]:
    """What each file holds. One value a row is a label, unless another file is named for the labels."""
    kinds, single = {}, []
    for path in paths:
        words = _words(path)
        if kind := next((kind for kind, names in _KINDS.items() if names.intersection(words)), None):
            kinds[path] = kind
            continue
        with reading(path):
            array = load_npy(path)
        if array.shape[1:] in ((), (1,)):
            single.append(path)
        else:
            kinds[path] = "rows"
    return kinds if "labels" in kinds.values() else kinds | dict.fromkeys(single, "labels")


def _words(path: Path) -> list[str]:
    return [word.lower() for word in _WORDS.findall(path.stem)]
