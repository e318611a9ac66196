"""A project at one moment. It never changes, so any thread may work on it while labelling goes on."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pixelfit.labelling.collection import Collection
from pixelfit.labelling.embedding import Embedded
from pixelfit.labelling.labels import Classes, Labels
from pixelfit.labelling.live_model import LiveModel, fit_live
from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.targets import LabelSets, OneClass, Targets


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The photos, their labels and their vectors, and the model that follows from them."""

    collection: Collection
    labels: Labels
    embedded: Embedded
    drawn: Mapping[int, int]  # the photos that the check has drawn, each with its `Drawn`
    seed: int

    @cached_property
    def usable(self) -> NumpyArray:
        """By number, flags for the photos that are there and are not known to be unreadable."""
        usable: NumpyArray = self.collection.rows >= 0
        usable[list(self.embedded.unreadable)] = False
        return usable

    @cached_property
    def labelled(self) -> NumpyArray:
        """By number, flags for the usable photos that a person has labelled."""
        photos = [photo for photo, entry in self.labels.entries.items() if entry.classes is not None]
        return np.asarray(self._flags(photos) & self.usable)

    @cached_property
    def skipped(self) -> NumpyArray:
        photos = [photo for photo, entry in self.labels.entries.items() if entry.skipped]
        return np.asarray(self._flags(photos) & self.usable & ~self.labelled)

    @cached_property
    def open(self) -> Indices:
        """The photos that may be offered for labelling. One that the check has drawn must not be."""
        closed = self.labelled | self.skipped | self._flags(list(self.drawn)) | self.collection.held_out
        return np.flatnonzero(self.embedded.ready & ~closed)

    @cached_property
    def teaching(self) -> Indices:
        """The photos that the model may learn from."""
        return np.flatnonzero(self.labelled & self.embedded.ready & ~self.collection.held_out)

    @cached_property
    def digest(self) -> str:
        """Of the labels that training would see. An added photo, a skip or an empty class leaves it alone."""
        photos = np.flatnonzero(self.labelled).tolist()
        given = [(self.labels[photo].classes or (), self.labels[photo].is_independent) for photo in photos]
        texts = {label: self.labels.text(label) for label in {label for label, _ in given}}
        seen = photos, [(texts[label], independent) for label, independent in given]
        return hashlib.sha256(ascii(seen).encode()).hexdigest()

    @cached_property
    def model(self) -> LiveModel | None:
        """None until two photos have different labels."""
        classes, targets = self.targets_of(self.teaching)
        return fit_live(self.embedded.X, self.teaching, targets, classes, self.seed)

    def targets_of(self, photos: Indices) -> tuple[list[int], Targets]:
        """The classes that labelled `photos` have, in the order of their names, and their targets."""
        labels = [self.labels[photo].classes or () for photo in photos.tolist()]
        distinct = {label: index for index, label in enumerate(dict.fromkeys(labels))}
        classes = sorted({n for label in distinct for n in label}, key=lambda n: self.labels.names[n] or "")
        columns = {number: column for column, number in enumerate(classes)}
        which = np.array([distinct[label] for label in labels], np.intp)
        if not self.labels.multi_label:
            y = np.array([columns[label[0]] for label in distinct], np.intp)
            return classes, OneClass(y[which], len(classes))
        matrix = np.zeros((len(distinct), len(classes)), np.float32)
        for label, index in distinct.items():
            matrix[index, [columns[number] for number in label]] = 1
        return classes, LabelSets(matrix[which], len(classes))

    def guesses(self, photos: Indices) -> Sequence[Classes | None]:
        """The model's answer for each photo, where it has one."""
        if self.model is None:
            return [None] * len(photos)
        pairs = zip(self.model.guesses(photos), self.embedded.ready[photos].tolist(), strict=True)
        return [guess if ready else None for guess, ready in pairs]

    def _flags(self, photos: list[int]) -> NumpyArray:
        flags = np.zeros(len(self.collection.tickets), bool)
        flags[photos] = True
        return flags
