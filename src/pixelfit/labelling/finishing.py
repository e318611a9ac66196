"""From a project to what the rest of pixelfit takes and gives: data to train on, predictions, a table."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pixelfit.classifiers.families import FAMILIES
from pixelfit.data.feature_table import Block, FeatureTable
from pixelfit.data.items import Dataset, Items, Origin, Skipped
from pixelfit.labelling.checking import measure
from pixelfit.labelling.embedding import keeps_tokens
from pixelfit.labelling.snapshot import Snapshot
from pixelfit.linalg.rows import blocks
from pixelfit.model import Model, Predictions
from pixelfit.runtime.arrays import Indices
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.progress import progress_bar, silence
from pixelfit.runtime.tables import csv_text, spreadsheet_bytes
from pixelfit.runtime.text import counted

PHOTOS_AT_ONCE = 2048  # whose full features are held while a trained model answers
TOO_FEW = "There is no model yet. Label some photos of at least two classes first."


def training_data(state: Snapshot) -> Dataset:
    """The labels that a person gave. The model's own would only teach it what it already believes."""
    if state.model is None:
        raise InputError(TOO_FEW)
    train, checked = _labelled(state, state.teaching), measure(state)
    if checked.unanswered or checked.revised:
        note = (
            f"The random check lacks an answer for {counted(checked.unanswered, 'photo')} that it drew, and "
            f"{checked.revised:,} of its answers were changed afterwards. If those are the harder ones, "
            "this accuracy is too high."
        )
        train = replace(train, notes=(note,))
    tested = np.flatnonzero(state.labelled & state.collection.held_out)
    return Dataset(train, _labelled(state, tested) if len(tested) else None)


def search_options(state: Snapshot) -> dict[str, Any]:
    """A large collection's patch tokens were not kept, and a model of them would embed it all again."""
    if not (extractor := state.embedded.extractor) or keeps_tokens(extractor, len(state.collection)):
        return {}
    return {"models": [name for name, listing in FAMILIES.items() if not listing.family.reads_tokens]}


def predictions(state: Snapshot, trained: Model | None) -> Predictions:
    """An answer for every photo that can be read: a person's, or else the `trained` or the live model's."""
    if state.model is None:
        raise InputError(TOO_FEW)
    collection = state.collection
    photos = collection.numbers[state.embedded.ready[collection.numbers]]
    items = replace(collection.take(photos), skipped=unreadable(state))
    if trained is None:
        live = state.model.of_vectors([state.labels.classes[number] for number in state.model.classes])
        return _overruled(live.answer(items, FeatureTable.of(Block(state.embedded.X[photos]))), state)
    parts = []
    with progress_bar("Labelling every photo", len(items)) as advance, silence():
        for part in blocks(len(items), 1, PHOTOS_AT_ONCE):
            some = replace(items.take(np.arange(part.start, part.stop)), skipped=())
            parts.append(trained.answer(*trained.embed(some)))
            advance(len(some))
    joined = replace(
        parts[0],
        items=[item for part in parts for item in part.items],
        paths=parts[0].paths and [path for part in parts for path in part.paths or ()],
        skipped=(*items.skipped, *(skipped for part in parts for skipped in part.skipped)),
        probabilities=np.concatenate([part.probabilities for part in parts]),
        unfamiliar=np.concatenate([part.unfamiliar for part in parts]),
        answers=np.concatenate([part.answers for part in parts]),
    )
    return _overruled(joined, state)


def unreadable(state: Snapshot) -> tuple[Skipped, ...]:
    """The files that the reader passed over, and those that could not be decoded."""
    reasons = sorted(state.embedded.unreadable.items())
    return (*state.collection.items.skipped, *(Skipped(state.collection.name(p), why) for p, why in reasons))


def table(state: Snapshot, final: Predictions | None) -> bytes:
    """labels.csv. A photo that no person labelled has the `final` answer, or the live model's, or none."""
    collection, labels, groups = state.collection, state.labels, state.collection.items.groups
    said: dict[str, str] = {} if final is None else dict(zip(final.items, final.label_texts, strict=True))
    rows = np.flatnonzero(state.usable[collection.numbers])
    has_parts = bool(collection.held_out.any())
    lines: list[list[str]] = [
        ["item", "label", "source", *["group"] * (groups is not None), *["part"] * has_parts]
    ]
    photos = collection.numbers[rows]
    for row, photo, guess in zip(rows.tolist(), photos.tolist(), state.guesses(photos), strict=True):
        entry, name = labels[photo], collection.items.names[row]
        if entry.classes is not None:
            cells = [labels.text(entry.classes), "checked" if entry.is_independent else "person"]
        else:
            cells = (
                ["", ""] if guess is None else [said[name] if name in said else labels.text(guess), "model"]
            )
        cells += [] if groups is None else [str(groups[row])]
        cells += ["test" if collection.held_out[photo] else "train"] * has_parts
        lines.append([collection.paths[row] if collection.has_paths else name, *cells])
    return spreadsheet_bytes(csv_text(lines))


def unused_name(folder: Path, stem: str, suffix: str = "") -> Path:
    """The first of `stem`, `stem-2`, `stem-3` and so on that nothing in `folder` has."""
    path, number = folder / f"{stem}{suffix}", 1
    while path.exists() or path.is_symlink():
        path = folder / f"{stem}-{(number := number + 1)}{suffix}"
    return path


def _labelled(state: Snapshot, photos: Indices) -> Items:
    photos = photos[np.argsort(state.collection.rows[photos])]
    classes, targets = state.targets_of(photos)
    names = tuple(state.labels.classes[number] for number in classes)
    origins = [Origin.PERSON if state.labels[p].is_independent else Origin.PICKED for p in photos.tolist()]
    items = replace(state.collection.take(photos), origins=np.array(origins, np.uint8), skipped=(), notes=())
    if targets.rule.exclusive:
        return replace(items, labels=np.array(names)[targets.y])
    return replace(items, labels=targets.y, label_names=names)


def _overruled(said: Predictions, state: Snapshot) -> Predictions:
    """`said`, with a person's label wherever there is one. Such a label is certain, and familiar."""
    photos = np.array([state.collection.number_of(item) for item in said.items], np.intp)
    rows = np.flatnonzero(state.labelled[photos])
    classes, targets = state.targets_of(photos[rows])
    # The data's test part may have a class that the model never learnt.
    names = np.array(sorted(state.labels.classes[number] for number in classes))
    columns = np.searchsorted(names, said.classes)
    probabilities = np.zeros((len(photos), len(names)))
    probabilities[:, columns] = said.probabilities
    if targets.rule.exclusive:
        answers = columns[said.answers]
    else:
        answers = np.zeros(probabilities.shape, bool)
        answers[:, columns] = said.answers
    probabilities[rows], answers[rows] = targets.matrix(), targets.y
    unfamiliar = said.unfamiliar & ~state.labelled[photos]
    return replace(said, classes=names, probabilities=probabilities, answers=answers, unfamiliar=unfamiliar)
