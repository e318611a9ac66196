"""The tables that pixelfit writes, read back with where each label came from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pixelfit.data.items import Origin, Request
from pixelfit.data.labels import Labels, set_labels, spelling_key
from pixelfit.data.tables.label_cells import one_class, parted
from pixelfit.data.tables.sheet import Column
from pixelfit.runtime.arrays import NumpyArray

_SOURCES = {"checked": Origin.PERSON, "person": Origin.PICKED, "model": Origin.MODEL, "": Origin.PERSON}


class OwnFile(NamedTuple):
    """The columns of `predict`'s file, of a labelling project's, or of out_of_fold.csv."""

    label: Column
    said: Column | None  # what the model said
    source: Column | None
    predicted: bool  # whether a model wrote the labels
    others: Sequence[Column]  # confidences and the like, which are neither labels nor features


def recognise(columns: Sequence[Column]) -> OwnFile | None:
    """Which of pixelfit's files this is, even with columns deleted, added or moved."""
    by_name = {column.name: column for column in reversed(columns)}  # a class may be named "label" too
    said = by_name.get("modellabel")
    label = by_name.get("label", said)
    if label is None:
        return None
    if {"item", "fold", "predicted"} <= by_name.keys():
        kept = (label, by_name["item"], by_name.get("group"))
        return OwnFile(label, None, None, False, [column for column in columns if column not in kept])
    source = by_name.get("source")
    if source and source.values and {text.lower() for text in source.texts} <= _SOURCES.keys():
        return OwnFile(label, None, source, False, [])
    scores = [c for c in columns if c.name.rstrip("0123456789") in ("confidence", "unfamiliar")]
    if not (said or "unfamiliar" in by_name or (scores and "item" in by_name)):
        return None
    runners_up = [c for c in columns if c.words == {"label"} and c is not label]
    return OwnFile(label, said, None, True, scores + runners_up)


def read_own_labels(file: OwnFile, request: Request) -> tuple[Labels, NumpyArray | None]:
    """The labels, and their origins. Several are joined by `|`, and then an empty one means "no label"."""
    texts = file.label.texts
    said = file.said.texts if file.said else texts
    if file.source:
        origins = [_SOURCES[text.lower()] for text in file.source.texts]
        answered = [bool(text or source) for text, source in zip(texts, file.source.texts, strict=True)]
        says_none = any(known and not text for text, known in zip(texts, answered, strict=True))
    elif file.predicted:
        origins = [
            Origin.MODEL if _key(a) == _key(b) else Origin.PICKED for a, b in zip(texts, said, strict=True)
        ]
        answered = [True] * len(texts)
        # The model gave a row no label, unless a person added that row, which then has no confidence either.
        scored: Sequence[object] = next(
            (column.texts for column in file.others if column.name == "confidence"), answered
        )
        rows = zip(texts, said, scored, strict=True)
        says_none = file.said is not None and any(score and not (a or b) for a, b, score in rows)
    else:
        origins, answered, says_none = None, [True] * len(texts), False
    has_runners_up = file.predicted and any(column.words == {"label"} for column in file.others)
    joined = not has_runners_up and any("|" in text for text in {*texts, *said})
    if request.multi_label or joined or says_none:
        sets = [parted(text, "|") if known else None for text, known in zip(texts, answered, strict=True)]
        labels = set_labels(sets)
    else:
        labels = one_class(texts)
    return labels, None if origins is None else np.array(origins, np.uint8)


def _key(cell: str) -> set[str]:
    return set(map(spelling_key, parted(cell, "|")))
