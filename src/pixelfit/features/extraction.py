"""Items through extractors, whether they come as files, image arrays or vectors."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pixelfit.data.feature_table import Block, FeatureTable
from pixelfit.data.images.levels import BYTES, Levels
from pixelfit.data.images.stored import Bands, UnreadableImage
from pixelfit.data.items import Encoded, Images, Items, Skipped
from pixelfit.features.batch import Batch, embed_batch, file_size
from pixelfit.features.cache import user_cache
from pixelfit.features.description import essentials
from pixelfit.features.extractor import Extractor, ImageExtractor, Pixels, Vectors
from pixelfit.features.framing import THUMBNAIL_SIDE, thumbnails
from pixelfit.features.restore import parse_description
from pixelfit.linalg.rows import as_rows, blocks
from pixelfit.linalg.spill import Spill
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.jobs import HERE, Compute, run_jobs
from pixelfit.runtime.progress import progress_bar
from pixelfit.runtime.threads import map_threads, stream_threads

# Images in a job: enough to outweigh sending it to a worker, few enough that a kill loses little.
COSTLY_BATCH, CHEAP_BATCH = 8, 64
FEWEST_JOBS = 16  # so that a few large photos still keep every core busy
TINY_FILE = 8192  # bytes; threads that decode such files take twice as long as one, fighting over the GIL
TOKENS_IN_MEMORY = 1 << 26  # bytes, some 700 photos' worth; more than that go to a temporary file
LARGEST_VALUE = 1e15  # in a vector, so that float32 holds the sum of its squares


def extract(
    items: Items,
    extractors: Sequence[Extractor],
    compute: Compute = HERE,
    *,
    tokens: bool = False,
    cache: bool = True,
) -> tuple[Items, FeatureTable]:
    """The items that could be read, and a block of their features for each extractor.

    The others move to `skipped`. With `tokens`, a block also has them if its extractor can give them.
    """
    source = items.source
    if isinstance(source, FeatureTable):
        (extractor,) = extractors
        if not _holds_flattened_frames(source.block, extractor):
            return items, FeatureTable.of(_checked(source.block, extractor), source.thumbnails, source.taken)
        assert isinstance(extractor, ImageExtractor)
        source = Images(source.block.rows.reshape(len(items), *extractor.framing.shape))
    framers = [extractor for extractor in extractors if isinstance(extractor, ImageExtractor)]
    for framer in framers:
        check_bands(source.bands, framer)
    pictures = source.pictures
    if not isinstance(pictures, np.ndarray):
        if len(framers) < len(extractors):
            raise InputError(
                f"The model was trained on vectors of {extractors[0].n_features:,} values, so it cannot take "
                "image files. Give it vectors that were made in the same way, as an array or a .npy file."
            )
        return _one_by_one(items, lambda row: _located(pictures[row]), framers, compute, tokens, cache)
    if not framers:  # a model of vectors takes each image's values as they are
        return items, FeatureTable.of(_checked(Block(as_rows(pictures)), extractors[0]))
    levels = framers[0].levels
    ranges = _ranges(pictures, levels)
    if not any(extractor.costly for extractor in framers):
        return items, _all_at_once(pictures, ranges, framers)

    def picture(row: int) -> NumpyArray:
        return np.asarray(levels.pictures(pictures[row : row + 1], ranges[row : row + 1])[0])

    # Workers get the finished pictures, which are smaller than the samples and need no levels.
    plain = [replace(extractor, levels=Levels()) for extractor in framers]
    items, table = _one_by_one(items, picture, plain, compute, tokens, cache)
    made = {e.name: replace(table.blocks[e.name], extractor=e.describe()) for e in framers}
    return items, replace(table, blocks=made)


def _ranges(images: NumpyArray, levels: Levels) -> NumpyArray:
    """Black and white for each image of an array, before any long work starts on it."""
    try:
        levels.chosen(images[:1])
        return levels.ranges(images)
    except UnreadableImage as error:
        raise InputError(f"Cannot use the first image of the array: {error.reason}.") from error


def check_bands(given: Bands | None, extractor: ImageExtractor) -> None:
    """Refuse bands other than those that `extractor` was fitted to."""
    trained = extractor.levels.bands
    if given and given != trained:
        used = f"bands {','.join(map(str, trained))}" if trained else "each image's own colours"
        raise InputError(f"The model was trained on {used}, and reads new images so. Leave --bands out.")


def _holds_flattened_frames(block: Block, extractor: Extractor) -> bool:
    """Whether each row is an image's pixels, rather than the features that `extractor` would make of them."""
    if block.extractor is not None or not isinstance(extractor, ImageExtractor):
        return False
    width = block.rows.shape[1]
    could_be_features = width == extractor.n_features and not isinstance(extractor, Pixels)
    return width == math.prod(extractor.framing.shape) and not could_be_features


def _checked(block: Block, extractor: Extractor) -> Block:
    """Vectors that came ready made, once they are known to be what `extractor` stands for."""
    description, made_by = extractor.describe(), block.extractor
    if made_by and made_by.get("kind") != "vectors" and not isinstance(extractor, Vectors):
        ours, theirs = essentials(description), essentials(parse_description(made_by).describe())
        if differing := [key for key in ours if ours[key] != theirs.get(key)]:
            key = differing[0]
            raise InputError(
                f"These vectors were made by {made_by.get('name')} with {key} {theirs.get(key)}, but the "
                f"model takes {extractor.name} with {key} {ours[key]}. Give it the images themselves."
            )
    rows = block.rows
    as_rows(np.where(np.isnan(rows), 0, rows) if block.gaps else rows, LARGEST_VALUE)
    if rows.shape[1] != extractor.n_features:
        takes = "vectors" if isinstance(extractor, Vectors) else f"images, or {extractor.name} vectors"
        hint = "" if isinstance(extractor, Vectors) else " If the array is one grey image, put it in a list."
        raise InputError(
            f"The rows have {rows.shape[1]:,} values each, but the model takes {takes} "
            f"of {extractor.n_features:,} values.{hint}"
        )
    return replace(block, extractor=description)


def _all_at_once(stack: NumpyArray, ranges: NumpyArray, extractors: Sequence[ImageExtractor]) -> FeatureTable:
    """The features of an array of images, where making them is quicker than finding them in the cache."""
    small = np.empty((len(stack), THUMBNAIL_SIDE, THUMBNAIL_SIDE, 3), np.uint8)
    levels = extractors[0].levels
    unchanged = stack.dtype == np.uint8 and not levels.bands and (ranges == BYTES).all()
    features, to_fill = {}, []
    for extractor in extractors:
        shape = (len(stack), extractor.n_features)
        same_frame = unchanged and (*stack.shape[1:], 1)[:3] == extractor.framing.shape
        if isinstance(extractor, Pixels) and same_frame:
            rows = stack.reshape(shape)
        else:
            to_fill.append((extractor, rows := np.empty(shape, extractor.dtype)))
        features[extractor.name] = Block(rows, extractor.describe())

    def fill(part: slice) -> None:
        pictures = levels.pictures(stack[part], ranges[part])
        small[part] = thumbnails(pictures)
        for extractor, rows in to_fill:
            rows[part] = extractor.embed(extractor.framing.frames(pictures))
        advance(len(pictures))

    widest = max(math.prod(stack.shape[1:]), *(extractor.n_features for extractor in extractors))
    with progress_bar(f"Extracting {', '.join(features)}", len(stack)) as advance:
        map_threads(fill, blocks(len(stack), widest))
    return FeatureTable(features, small)


def _one_by_one(
    items: Items,
    source: Callable[[int], Encoded],
    extractors: Sequence[ImageExtractor],
    compute: Compute,
    tokens: bool,
    cache: bool,
) -> tuple[Items, FeatureTable]:
    count = len(items)
    for extractor in extractors:
        extractor.prepare()
    costly = any(extractor.costly for extractor in extractors)
    most = COSTLY_BATCH if costly else CHEAP_BATCH
    sampled = range(0, count, count // 16 + 1)
    serial = count == 1 or (not costly and all(0 < file_size(source(row)) <= TINY_FILE for row in sampled))
    locally: Callable[..., Any] = map if serial else stream_threads
    spans = blocks(count, 1, min(most, count // FEWEST_JOBS))
    store = user_cache("features") if cache else None
    jobs: Iterable[Batch] = (
        Batch([source(row) for row in range(span.start, span.stop)], extractors, store, tokens)
        for span in spans
    )

    features = [np.empty((count, extractor.n_features), extractor.dtype) for extractor in extractors]
    spills = [_token_store(count, e.token_shape) if tokens and e.token_shape else None for e in extractors]
    small, taken = np.empty((count, THUMBNAIL_SIDE, THUMBNAIL_SIDE, 3), np.uint8), np.empty(count)
    kept: list[int] = []
    skipped = []
    with progress_bar(f"Extracting {', '.join(e.name for e in extractors)}", count) as advance:
        results = run_jobs(compute.executor, embed_batch, jobs, locally)
        for span, (records, failures) in zip(spans, results, strict=True):
            good = [row for row in range(span.stop - span.start) if row not in failures]
            into = slice(len(kept), len(kept) + len(good))
            for rows, spill, table in zip(features, spills, records, strict=True):
                rows[into] = table["features"][good]
                if spill is not None:
                    spill.append(table["tokens"][good])
            small[into], taken[into] = records[0]["thumbnail"][good], records[0]["taken"][good]
            kept += [span.start + row for row in good]
            skipped += [Skipped(items.names[span.start + row], why) for row, why in failures.items()]
            advance(span.stop - span.start)

    if count and not kept:
        examples = {why: item for item, why in reversed(skipped[:3])}  # each reason once
        reasons = "; ".join(f"{item}: {why}" for why, item in reversed(examples.items()))
        raise InputError(f"Cannot read {f'any of the {count:,} images. ' * (count > 1)}{reasons}.")
    made = {
        extractor.name: Block(
            rows[: len(kept)], extractor.describe(), tokens=spill.finish() if spill else None
        )
        for rows, spill, extractor in zip(features, spills, extractors, strict=True)
    }
    readable = replace(items.take(np.array(kept, np.intp)), skipped=(*items.skipped, *skipped))
    return readable, FeatureTable(made, small[: len(kept)], taken[: len(kept)])


class _Kept(list[NumpyArray]):
    """A `Spill` that stays in memory."""

    def finish(self) -> NumpyArray:
        return np.concatenate(self)


def _token_store(count: int, shape: tuple[int, int]) -> Spill | _Kept:
    return _Kept() if count * math.prod(shape) <= TOKENS_IN_MEMORY else Spill(shape, np.int8)


def _located(source: Encoded) -> Encoded:
    """A source that a worker can find from any working directory."""
    return source.absolute() if isinstance(source, Path) else source
