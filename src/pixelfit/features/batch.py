"""One job of feature extraction: a few images through every extractor, by way of the cache."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from pixelfit.data.images.containers import UnreadableImage
from pixelfit.data.images.decoding import decode
from pixelfit.data.items import Encoded
from pixelfit.features.cache import Cache, hash_file, key_of, stamp
from pixelfit.features.extractor import ImageExtractor
from pixelfit.features.framing import THUMBNAIL_SIDE, thumbnail
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.threads import stop_if_cancelled


@dataclass(frozen=True)
class Batch:
    """All that a worker on another machine needs."""

    sources: Sequence[Encoded]
    extractors: Sequence[ImageExtractor]
    cache: Cache | None
    tokens: bool = False  # whether they are wanted, of the extractors that give them


def record_type(extractor: ImageExtractor, tokens: bool = False) -> np.dtype[np.void]:
    """What is known of an image once it has been through `extractor`. The cache holds these bytes.

    Tokens come last, so a cached record that has them starts with the record that has none.
    """
    fields: list[Any] = [
        ("taken", np.float64),
        ("thumbnail", np.uint8, (THUMBNAIL_SIDE, THUMBNAIL_SIDE, 3)),
        ("features", extractor.dtype, (extractor.n_features,)),
    ]
    if tokens and extractor.token_shape:
        fields.append(("tokens", np.int8, extractor.token_shape))
    return np.dtype(fields).newbyteorder("<")


def embed_batch(batch: Batch) -> tuple[list[NumpyArray], dict[int, str]]:
    """Each extractor's records, one for each source, and the reason for each source that has none."""
    count, cache = len(batch.sources), batch.cache
    records = [np.zeros(count, record_type(extractor, batch.tokens)) for extractor in batch.extractors]
    settings = [key_of(extractor.identity()) if cache else "" for extractor in batch.extractors]
    # For each extractor, what the cache lacks: row -> (frame, key to keep it under).
    missing: list[dict[int, tuple[NumpyArray, str | None]]] = [{} for _ in batch.extractors]
    failures = {}
    for row, source in enumerate(batch.sources):
        stop_if_cancelled()
        picture = _Picture(source)
        try:
            for extractor, setting, table, todo in zip(
                batch.extractors, settings, records, missing, strict=True
            ):
                key = None
                # A file smaller than its record is decoded about as quickly as the record is found.
                if cache and (extractor.costly or picture.size > table.itemsize):
                    key = picture.key(setting)
                    if key and (kept := cache.get(key)) and len(kept) >= table.itemsize:
                        table[row] = np.frombuffer(kept, table.dtype, 1)[0]
                        continue
                frame, table["thumbnail"][row], table["taken"][row] = picture.read(extractor)
                todo[row] = frame, key if key and picture.is_unchanged() else None
        except UnreadableImage as error:
            failures[row] = error.reason
    for extractor, table, todo in zip(batch.extractors, records, missing, strict=True):
        if todo:
            rows, frames = list(todo), np.stack([frame for frame, _ in todo.values()])
            if batch.tokens and extractor.token_shape:
                table["features"][rows], table["tokens"][rows] = extractor.embed_with_tokens(frames)
            else:
                table["features"][rows] = extractor.embed(frames)
        for row, (_, key) in todo.items():
            if key and cache:
                cache.put(key, table[row].tobytes())
    return records, failures


def file_size(source: Encoded) -> int:
    """The bytes of a file or of its contents. An array, or a file that is missing, has none."""
    with suppress(OSError):
        if isinstance(source, Path):
            return source.stat().st_size
    return len(source) if isinstance(source, bytes) else 0


class _Picture:
    """A source that is hashed and decoded at most once, however many extractors look at it."""

    def __init__(self, source: Encoded) -> None:
        self._source = source
        self._stamp = self._current_stamp()
        self._digest: str | None = None
        self._decoded: dict[object, tuple[Image.Image, NumpyArray, float]] = {}
        self.size = self._stamp[0] if self._stamp else file_size(source)

    def key(self, setting: str) -> str | None:
        """None for a file that cannot be read: decoding it will say why."""
        source = self._source
        if isinstance(source, np.ndarray):
            return key_of(
                setting, source.shape, source.dtype.str, hashlib.sha256(source.tobytes()).hexdigest()
            )
        with suppress(OSError):
            self._digest = self._digest or (
                hash_file(source) if isinstance(source, Path) else hashlib.sha256(source).hexdigest()
            )
        return self._digest and key_of(setting, self._digest)

    def read(self, extractor: ImageExtractor) -> tuple[NumpyArray, NumpyArray, float]:
        """The frame, the thumbnail and the time."""
        framing = extractor.framing
        way = framing.at_least, framing.exact, extractor.levels
        if way not in self._decoded:
            image, taken = decode(self._source, framing.at_least, extractor.levels, framing.exact)
            self._decoded[way] = image, thumbnail(image)[0], taken
        image, small, taken = self._decoded[way]
        return framing.frame(image), small, taken

    def is_unchanged(self) -> bool:
        """Whether what was decoded is what was hashed."""
        return self._current_stamp() == self._stamp

    def _current_stamp(self) -> tuple[int, ...] | None:
        with suppress(OSError):
            return stamp(self._source) if isinstance(self._source, Path) else None
        return None
