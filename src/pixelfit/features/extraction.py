"""A part's items through extractors, whether they come as files, image arrays or vectors."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pixelfit.data.dataset import Encoded, Part, Skipped
from pixelfit.data.images.depth import BYTES, to_bytes
from pixelfit.features.batch import Batch, embed_batch, file_size
from pixelfit.features.cache import shelf
from pixelfit.features.extractor import Extractor, ImageExtractor, Pixels, Vectors, essentials
from pixelfit.features.framing import THUMBNAIL_SIDE, thumbnails
from pixelfit.features.levels import range_of
from pixelfit.linalg.rows import as_rows, blocks
from pixelfit.runtime.arrays import Numbers
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.jobs import choose_compute, run_jobs
from pixelfit.runtime.progress import progress_bar
from pixelfit.runtime.threads import map_threads, stream_threads

# Images in a job: enough to outweigh sending it to a worker, few enough that a kill loses little.
COSTLY_BATCH, CHEAP_BATCH = 8, 64
FEWEST_JOBS = 16  # so that a few large photos still keep every core busy
TINY_FILE = 8192  # bytes; threads that decode such files take twice as long as one, fighting over the GIL
LARGEST_VALUE = 1e15  # in a vector, so that float32 holds the sum of its squares


def extract(part: Part, extractors: Sequence[Extractor], *, cache: bool = True) -> list[Part]:
    """`part` as each extractor's (N, D) rows. Images that cannot be read move to `skipped` in all."""
    if isinstance(part.inputs, np.ndarray):
        return [_from_array(part, part.inputs, extractor, cache) for extractor in extractors]
    framers = [extractor for extractor in extractors if isinstance(extractor, ImageExtractor)]
    if len(framers) < len(extractors):
        raise InputError(
            f"The model was trained on vectors of {extractors[0].n_features:,} values, so it cannot take "
            "image files. Give it vectors that were made in the same way, as an array or a .npy file."
        )
    sources = part.inputs
    return _from_sources(part, lambda row: _located(sources[row]), framers, cache)


def as_stack(images: Numbers) -> Numbers:
    """(N, H, W) or (N, H, W, C) images as (N, H, W, C)."""
    if images.ndim < 3 or images.shape[3:] not in ((), (1,), (3,)) or 0 in images.shape[1:]:
        raise InputError(
            f"The array has shape {images.shape}. Give (N, D) vectors, (N, H, W) grey images or "
            "(N, H, W, 3) colour images."
        )
    return images[..., None] if images.ndim == 3 else images


def _from_array(part: Part, array: Numbers, extractor: Extractor, cache: bool) -> Part:
    if not isinstance(extractor, ImageExtractor) or part.extractor is not None:
        return _from_vectors(part, array, extractor)
    if array.ndim == 2:
        is_flattened = array.shape[1] == math.prod(extractor.framing.shape)
        if not is_flattened or (array.shape[1] == extractor.n_features and not isinstance(extractor, Pixels)):
            return _from_vectors(part, array, extractor)
        array = array.reshape(len(array), *extractor.framing.shape)
    stack = as_stack(array)
    levels = range_of(stack, extractor.value_range)
    if extractor.costly:
        plain = stack[..., 0] if stack.shape[-1] == 1 else stack
        (made,) = _from_sources(part, lambda i: to_bytes(np.asarray(plain[i]), levels), [extractor], cache)
        return made

    as_it_is = isinstance(extractor, Pixels) and stack.dtype == np.uint8 and levels == BYTES
    as_it_is = as_it_is and stack.shape[1:] == extractor.framing.shape
    shape = (len(stack), extractor.n_features)
    rows = stack.reshape(shape) if as_it_is else np.empty(shape, extractor.dtype)
    small = np.empty((len(stack), THUMBNAIL_SIDE, THUMBNAIL_SIDE, 3), np.uint8)

    def fill(block: slice) -> None:
        pictures = to_bytes(stack[block], levels)
        small[block] = thumbnails(pictures)
        if not as_it_is:
            rows[block] = extractor.embed(extractor.framing.frames(pictures))
        advance(len(pictures))

    with progress_bar(f"Extracting {extractor.name}", len(stack)) as advance:
        map_threads(fill, blocks(len(stack), max(math.prod(stack.shape[1:]), extractor.n_features)))
    return replace(part, inputs=rows, extractor=extractor.describe(), thumbnails=small)


def _from_vectors(part: Part, array: Numbers, extractor: Extractor) -> Part:
    description = extractor.describe()
    made_by = part.extractor
    if made_by and made_by.get("kind") != "vectors" and not isinstance(extractor, Vectors):
        ours, theirs = essentials(description), essentials(made_by)
        if differing := [key for key in ours if ours[key] != theirs.get(key)]:
            key = differing[0]
            raise InputError(
                f"These vectors were made by {made_by.get('name')} with {key} {theirs.get(key)}, but the "
                f"model takes {extractor.name} with {key} {ours[key]}. Give it the images themselves."
            )
    rows = as_rows(array, LARGEST_VALUE)
    if rows.shape[1] != extractor.n_features:
        takes = "vectors" if isinstance(extractor, Vectors) else f"images, or {extractor.name} vectors"
        raise InputError(
            f"The rows have {rows.shape[1]:,} values each, but the model takes {takes} "
            f"of {extractor.n_features:,} values."
        )
    return replace(part, inputs=rows, extractor=description)


def _from_sources(
    part: Part, source: Callable[[int], Encoded], extractors: Sequence[ImageExtractor], cache: bool
) -> list[Part]:
    count = len(part)
    for extractor in extractors:
        extractor.prepare()
    costly = any(extractor.costly for extractor in extractors)
    most = COSTLY_BATCH if costly else CHEAP_BATCH
    sampled = range(0, count, count // 16 + 1)
    serial = not costly and all(0 < file_size(source(row)) <= TINY_FILE for row in sampled)
    locally: Callable[..., Any] = map if serial else stream_threads
    spans = blocks(count, 1, min(most, count // FEWEST_JOBS))
    store = shelf("features") if cache else None
    jobs: Iterable[Batch] = (
        Batch([source(row) for row in range(span.start, span.stop)], extractors, store) for span in spans
    )

    features = [np.empty((count, extractor.n_features), extractor.dtype) for extractor in extractors]
    small, taken = np.empty((count, THUMBNAIL_SIDE, THUMBNAIL_SIDE, 3), np.uint8), np.empty(count)
    kept: list[int] = []
    skipped = list(part.skipped)
    with progress_bar(f"Extracting {', '.join(e.name for e in extractors)}", count) as advance:
        for span, (records, failures) in zip(
            spans, run_jobs(choose_compute().executor, embed_batch, jobs, locally), strict=True
        ):
            good = [row for row in range(span.stop - span.start) if row not in failures]
            into = slice(len(kept), len(kept) + len(good))
            for rows, table in zip(features, records, strict=True):
                rows[into] = table["features"][good]
            small[into], taken[into] = records[0]["thumbnail"][good], records[0]["taken"][good]
            kept += [span.start + row for row in good]
            skipped += [Skipped(part.items[span.start + row], why) for row, why in failures.items()]
            advance(span.stop - span.start)

    if count and not kept:
        reasons = "; ".join(f"{item}: {why}" for item, why in skipped[len(part.skipped) :][:3])
        raise InputError(f"Cannot read {f'any of the {count:,} images. ' * (count > 1)}{reasons}.")
    read = part if len(kept) == count else part.take(np.array(kept, np.intp))
    read = replace(read, skipped=tuple(skipped), thumbnails=small[: len(kept)], taken=taken[: len(kept)])
    return [
        replace(read, inputs=rows[: len(kept)], extractor=extractor.describe())
        for rows, extractor in zip(features, extractors, strict=True)
    ]


def _located(source: Encoded) -> Encoded:
    """A source that a worker can find from any working directory."""
    return source.absolute() if isinstance(source, Path) else source
