"""An open project: its one changing state, kept in step with the disk. Any thread may call it."""

import threading
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from pixelfit.data import Source, read_data
from pixelfit.data.items import Dataset, Images
from pixelfit.features import Extractor, FeatureOptions, choose_extractors, restore_extractor
from pixelfit.features.extractor import ImageExtractor
from pixelfit.labelling.cache import ProjectCache
from pixelfit.labelling.checking import next_to_ask
from pixelfit.labelling.collection import signature, take_in
from pixelfit.labelling.embedding import Embedding
from pixelfit.labelling.labels import Change, Drawn, Labels, still_possible
from pixelfit.labelling.pictures import Pictures
from pixelfit.labelling.snapshot import Snapshot
from pixelfit.labelling.store import Photo, Store
from pixelfit.runtime.arrays import Indices
from pixelfit.selection.settings import Settings

MOST_UNDONE = 200  # steps that each author can take back
MOST_SIGNED = 2000  # photos in one change. Reading more files than this would hold up the page.
STOP_SECONDS = 3  # that closing waits for the embedding, which cannot stop in the middle of a download


class Step(NamedTuple):
    """A change that was made, and the one that takes it back."""

    made: Change
    reverse: Change


class Project:
    """A change is on the disk before it is in memory, so nothing can be shown as saved that is not."""

    def __init__(self, data: Source, folder: Path, settings: Settings, threads: int | None) -> None:
        self.folder, self.threads = folder, threads
        self._data, self._options = data, settings
        self._lock, self._scanning = threading.RLock(), threading.Lock()
        self._done: dict[str, deque[Step]] = defaultdict(lambda: deque(maxlen=MOST_UNDONE))
        self._undone: dict[str, deque[Step]] = defaultdict(deque)
        self._snapshot: Snapshot | None = None
        dataset = read_data(data, settings.reading)  # first, so that a mistyped path leaves no folder behind
        self._store = Store(folder)
        try:
            self.settings, self._photos, self.labels = self._store.read()
            self._drawn = {number: photo.drawn for number, photo in self._photos.items() if photo.drawn}
            self._cache = ProjectCache(folder)
            self._open(dataset)
        except BaseException:
            self._store.close()
            raise

    @property
    def features(self) -> dict[str, Any]:
        """The keywords that say what to make of images: those given now, or else those of the last time."""
        given = self._options.features
        if given == FeatureOptions():
            return dict(self.settings.get("features", {}))
        return {name: value for name, value in self._options.to_dict().items() if name in vars(given)}

    def snapshot(self) -> Snapshot:
        """The same one until something changes, so that its model is fitted once."""
        with self._lock:
            last, embedded = self._snapshot, self.embedding.embedded
            if not (
                last
                and last.labels is self.labels
                and last.embedded is embedded
                and last.drawn is self._drawn
            ):
                collection, seed = self.embedding.pictures.collection, self._options.search.seed
                last = self._snapshot = Snapshot(collection, self.labels, embedded, self._drawn, seed)
            return last

    def change(self, make: Callable[[Labels], Change], author: str = "") -> Change:
        """Save the change that `make` works out from the labels, as a step that `author` can undo."""
        with self._lock:
            if change := make(self.labels):
                self._done[author].append(self._apply(change))
                self._undone[author].clear()
            return change

    def step_back(self, author: str = "", redo: bool = False) -> tuple[Change, bool] | None:
        """Undo, or redo, `author`'s last step. Also whether all of it could be: others' later work stays."""
        with self._lock:
            source, target = (self._undone, self._done) if redo else (self._done, self._undone)
            if not source[author]:
                return None
            made, reverse = source[author][-1]
            if possible := still_possible(self.labels, reverse, made):
                target[author].append(self._apply(possible))
            source[author].pop()
            return possible, possible == reverse

    def steps(self, author: str) -> tuple[int, int]:
        """How many steps `author` can undo, and how many redo."""
        return len(self._done.get(author, ())), len(self._undone.get(author, ()))

    def draw(self, count: int) -> Indices:
        """The next photos of the random check. From now on they are never suggested."""
        with self._lock:
            state = self.snapshot()
            photos = next_to_ask(state, count)
            new = {
                photo: int(Drawn.LABELLED if state.labelled[photo] else Drawn.UNLABELLED)
                for photo in photos.tolist()
                if photo not in self._drawn
            }
            if new:
                self._write({}, {p: self._photos[p]._replace(drawn=how) for p, how in new.items()}, Change())
                self._drawn = self._drawn | new
            return photos

    def remember(self, **settings: Any) -> None:
        with self._lock:
            self._write(settings, {}, Change())

    def rescan(self) -> None:
        """Read the data again, for photos that have been added, moved or removed."""
        with self._scanning:
            dataset = read_data(self._data, self._options.reading)
            self.embedding.stop()
            with self._lock:
                self._open(dataset)

    def close(self) -> None:
        self.embedding.stop(STOP_SECONDS)
        with self._lock:
            self._cache.close()
            self._store.close()

    def _open(self, dataset: Dataset) -> None:
        several = self._options.reading.multi_label or dataset.train.label_names is not None
        labels = replace(self.labels, multi_label=self.labels.multi_label or several)
        collection, photos, change = take_in(
            dataset, self.folder, self._photos, labels, self._options.search.seed
        )
        settings = {"multi_label": labels.multi_label, "photos": len(collection)}
        if photos or any(self.settings.get(name) != value for name, value in settings.items()):
            self._write(settings | {"revision": labels.revision + 1}, photos, change)
            self.labels = labels.after(change)

        def choose() -> Extractor:
            """It is chosen once, since new photos could tip the choice and make all the vectors useless."""
            items, described = collection.items, self.settings.get("extractor")
            if isinstance(items.source, Images) and described and self.features == self.settings["features"]:
                extractor = restore_extractor(described)
                if isinstance(extractor, ImageExtractor) and extractor.levels.bands == items.source.bands:
                    return extractor
            extractor = choose_extractors(items, FeatureOptions(**self.features))[-1]
            self.remember(features=self.features, extractor=extractor.describe())
            return extractor

        self.embedding = Embedding(Pictures(collection, self._cache), choose, self.threads)

    def _apply(self, change: Change) -> Step:
        collection = self.embedding.pictures.collection
        signed = {
            photo: self._photos[photo]._replace(signature=signature(collection.file(photo)))
            for photo in change.entries
            if photo in collection
            and not self._photos[photo].signature
            and len(change.entries) <= MOST_SIGNED
        }
        self._write({"revision": self.labels.revision + 1}, signed, change)
        step = Step(change, self.labels.reverse_of(change))
        self.labels = self.labels.after(change)
        return step

    def _write(self, settings: Mapping[str, Any], photos: Mapping[int, Photo], change: Change) -> None:
        self._store.write(settings, photos, change)
        self.settings.update(settings)
        self._photos.update(photos)
