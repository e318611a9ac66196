"""Short vectors of every photo, made in the background, in which a classifier refits in milliseconds.

The features of 100,000 photos would fill 1.8 GB. So they are turned onto the principal axes of a random
sample, which no label has a part in, and only those are kept.
"""

import hashlib
import json
import math
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass, field, replace

import numpy as np
import safetensors.numpy

from pixelfit.classifiers.projection import Projection, standardize
from pixelfit.data.feature_table import FeatureTable
from pixelfit.data.items import Items, Skipped
from pixelfit.features import Extractor, extract
from pixelfit.features.extractor import ImageExtractor
from pixelfit.features.framing import THUMBNAIL_SIDE
from pixelfit.labelling.pictures import Pictures
from pixelfit.linalg.spectrum import principal_axes
from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.progress import silence
from pixelfit.runtime.threads import cancellable, map_threads, stop_if_cancelled, use_threads
from pixelfit.workflow.embed import MOST_TOKEN_BYTES

AXES = 256  # 100 MB for 100,000 photos, and far more than a few hundred labels can make use of
SAMPLE = 3000  # photos that the axes are fitted on
FIRST_STEP, LARGEST_STEP = 48, 256  # photos between one update and the next
GROWTH = 1.25  # axes from a smaller sample are fitted again once the collection has grown this much
TINY = (THUMBNAIL_SIDE, THUMBNAIL_SIDE, 3)


@dataclass(frozen=True, eq=False)
class Embedded:
    """The photos that are ready so far. Each array is by number, and a ready photo's row never changes."""

    ready: NumpyArray  # flags
    X: NumpyArray  # (numbers, K) float32
    tiny: NumpyArray  # 16×16 thumbnails, by which copies are found
    unreadable: Mapping[int, str] = field(default_factory=dict)  # the reason for each
    extractor: Extractor | None = None
    projection: Projection | None = None


class Embedding:
    """A thread that embeds a collection, and what it has made so far."""

    def __init__(self, pictures: Pictures, choose: Callable[[], Extractor], threads: int | None) -> None:
        count = len(pictures.collection.tickets)
        nothing = np.zeros(count, bool), np.zeros((count, 0), np.float32), np.zeros((count, *TINY), np.uint8)
        self.pictures, self.embedded, self.done = pictures, Embedded(*nothing), 0
        self.error: Exception | None = None
        self.begun, self.finished = threading.Event(), threading.Event()  # an error sets both
        self._cancel = threading.Event()
        arguments = self._run, choose, threads
        threading.Thread(target=copy_context().run, args=arguments, daemon=True).start()

    def stop(self, timeout: float | None = None) -> None:
        self._cancel.set()
        self.finished.wait(timeout)

    def _run(self, choose: Callable[[], Extractor], threads: int | None) -> None:
        try:
            with use_threads(threads), cancellable(self._cancel), suppress(CancelledError):
                extractor = choose()
                self.begun.set()
                with silence():
                    self._embed(extractor)
        except Exception as error:  # whoever waits for the vectors is told
            self.error = error
        finally:
            self.begun.set()
            self.finished.set()

    def _embed(self, extractor: Extractor) -> None:
        if isinstance(extractor, ImageExtractor):
            self.pictures = replace(self.pictures, levels=extractor.levels)
        self.embedded = replace(self.embedded, extractor=extractor)
        collection, cache = self.pictures.collection, self.pictures.cache
        # In random order, so that those which are ready are always a fair sample of all.
        waiting = np.random.default_rng(0).permutation(collection.numbers)
        key = hashlib.sha256(json.dumps(extractor.describe()).encode()).digest()
        stored = safetensors.numpy.load(kept) if (kept := cache.get("projections", key)) else {}
        if stored and (stored["rows"][0] >= SAMPLE or len(waiting) <= GROWTH * stored["rows"][0]):
            waiting = self._recall(Projection(stored["mean"], stored["gain"], stored.get("axes")), waiting)
        else:
            waiting = self._fit_axes(waiting)
            arrays = {name: a for name, a in vars(self.embedded.projection).items() if a is not None}
            cache.put("projections", [], alone=True)
            self._keep(np.flatnonzero(self.embedded.ready), alone=True)
            contents = safetensors.numpy.save(arrays | {"rows": np.array([self.done])})
            cache.put("projections", [(key, contents)])
        for start in range(0, len(waiting), LARGEST_STEP):
            photos, rows = self._features(waiting[start : start + LARGEST_STEP])
            self._add(photos, rows)
            self._keep(photos)

    def _fit_axes(self, waiting: Indices) -> Indices:
        """Embed the sample, with new axes each time that it doubles. Returns the photos that still wait."""
        sample: list[tuple[Indices, NumpyArray]] = []
        count = fitted = 0
        while len(waiting) and count < SAMPLE:
            step = min(max(count // 4, FIRST_STEP), LARGEST_STEP)
            sample.append(self._features(waiting[:step]))
            waiting, count = waiting[step:], count + len(sample[-1][0])
            if count and (count >= min(2 * fitted, SAMPLE) or not len(waiting)):
                photos, rows = map(np.concatenate, zip(*sample, strict=True))
                self._add(photos, rows, _projection_of(rows))
                fitted = count
            else:
                self._add(*sample[-1])
        if not count:
            photo, reason = next(iter(self.embedded.unreadable.items()))
            raise InputError(f"No photo can be read. {self.pictures.collection.name(photo)}: {reason}.")
        return waiting

    def _features(self, photos: Indices) -> tuple[Indices, NumpyArray]:
        """Those of `photos` that can be read, and their features."""
        stop_if_cancelled()
        collection, extractor = self.pictures.collection, self.embedded.extractor
        assert extractor is not None
        if isinstance(extractor, ImageExtractor):
            extractor.prepare()
        photos = np.sort(photos)
        items = replace(collection.take(photos), names=list(map(str, photos)), skipped=())
        good, table, skipped = readable(items, extractor, keeps_tokens(extractor, len(collection)))
        self.done += len(photos)
        unreadable = {int(photo): reason for photo, reason in skipped}
        self.embedded = replace(self.embedded, unreadable={**self.embedded.unreadable, **unreadable})
        if table is None:
            return photos[:0], np.empty((0, extractor.n_features), np.float32)
        if table.block.gaps:
            raise InputError("The table has blank cells. Labelling takes photos, or vectors with no gaps.")
        photos = np.array(list(map(int, good.names)))
        if table.thumbnails is not None:
            self.embedded.tiny[photos] = table.thumbnails
        map_threads(self.pictures.thumbnail, filter(self.pictures.is_slow, photos.tolist()))
        return photos, np.asarray(table.block.rows, np.float32)

    def _add(self, photos: Indices, rows: NumpyArray, new: Projection | None = None) -> None:
        """Make `photos` ready. With a `new` projection, they must include all that were ready."""
        if not len(photos) or (projection := new or self.embedded.projection) is None:
            return
        vectors = projection(rows)
        if projection.axes is not None:  # among many dimensions, the direction tells more than the length
            vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        self._publish(photos, vectors.clip(-1e4, 1e4).astype(np.float16), projection)  # as they are kept

    def _publish(self, photos: Indices, vectors: NumpyArray, projection: Projection) -> None:
        X, ready = self.embedded.X, self.embedded.ready.copy()
        if projection is not self.embedded.projection:
            X = np.zeros((len(X), projection.width), np.float32)
        X[photos], ready[photos] = vectors, True
        self.embedded = replace(self.embedded, ready=ready, X=X, projection=projection)

    def _keep(self, photos: Indices, alone: bool = False) -> None:
        records = np.empty(len(photos), _record_type(self.embedded.X.shape[1]))
        records["vector"], records["tiny"] = self.embedded.X[photos], self.embedded.tiny[photos]
        pairs = zip(self._keys(photos), map(np.void.tobytes, records), strict=True)
        self.pictures.cache.put("vectors", pairs, alone=alone)

    def _recall(self, projection: Projection, photos: Indices) -> Indices:
        """Make ready the photos that are in the cache, and return the others."""
        self._publish(photos[:0], np.empty((0, projection.width)), projection)
        kept = self.pictures.cache.everything("vectors")
        found = [kept.get(key, b"") for key in self._keys(photos)]
        known = np.array(list(map(bool, found)))
        records = np.frombuffer(b"".join(found), _record_type(projection.width))
        self.embedded.tiny[photos[known]] = records["tiny"]
        self._publish(photos[known], records["vector"], projection)
        self.done = len(records)
        return np.asarray(photos[~known])

    def _keys(self, photos: Indices) -> list[bytes]:
        """They name the axes too, so that no vector is ever read with others than its own."""
        assert self.embedded.projection is not None
        axes = hashlib.sha256(self.embedded.projection.mean.tobytes()).digest()[:8]
        return [axes + self.pictures.collection.version(photo) for photo in photos.tolist()]


def keeps_tokens(extractor: Extractor, count: int) -> bool:
    """Whether the feature cache takes the patch tokens of `count` photos, for training to use."""
    return count * math.prod(extractor.token_shape or [0]) <= MOST_TOKEN_BYTES


def readable(
    items: Items, extractor: Extractor, tokens: bool
) -> tuple[Items, FeatureTable | None, tuple[Skipped, ...]]:
    """As `extract`, with the items that were skipped. That none of these few can be read is no error."""
    try:
        good, table = extract(items, [extractor], tokens=tokens)
    except InputError as error:
        if isinstance(items.inputs, np.ndarray):
            raise
        if len(items) == 1:
            reason = str(error).removeprefix(f"Cannot read {items.names[0]}: ").rstrip(".")
            return items, None, (Skipped(items.names[0], reason),)
        each = (readable(items.take(np.array([row])), extractor, tokens) for row in range(len(items)))
        return items, None, tuple(skipped for *_, some in each for skipped in some)
    return good, table, good.skipped


def _projection_of(X: NumpyArray) -> Projection:
    rows = np.arange(len(X))
    projection = standardize(X, rows, rows)
    if X.shape[1] <= AXES:
        return projection
    axes = principal_axes(projection(X), min(AXES, len(X))).axes
    return replace(projection, axes=np.ascontiguousarray(axes, np.float32))


def _record_type(width: int) -> np.dtype[np.void]:
    return np.dtype([("vector", "<f2", (width,)), ("tiny", np.uint8, TINY)])
