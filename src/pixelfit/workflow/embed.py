"""Images to feature vectors: for one run, or kept in a folder for later commands."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any

from pixelfit.classifiers.families import FAMILIES
from pixelfit.data import Source, read_data
from pixelfit.data.feature_table import FeatureTable
from pixelfit.data.items import Dataset, Items, Request
from pixelfit.data.layouts.embeddings import check_embeddings_folder, write_embeddings
from pixelfit.features import Extractor, FeatureOptions, choose_extractor, choose_extractors, extract
from pixelfit.runtime.files import PathLike, check_writable
from pixelfit.runtime.progress import note, show_progress
from pixelfit.runtime.threads import use_threads
from pixelfit.selection.settings import Settings

# Patch tokens that would take more than this on disk are kept only if `--models` asks for their family.
MOST_TOKEN_BYTES = 2_000_000_000


def embed(
    data: Source,
    output: PathLike | None = None,
    *,
    threads: int | None = None,
    progress: bool = True,
    **options: Any,
) -> Dataset:
    """`data` with each image replaced by its features, and written to the folder `output` if there is one."""
    settings = Settings.of(Request, FeatureOptions, **options)
    if output is not None:
        check_writable(Path(output))
        check_embeddings_folder(Path(output))
    with use_threads(threads), show_progress(progress):
        dataset = read_data(data, settings.reading)
        for sentence in dict.fromkeys(sentence for part in dataset.parts.values() for sentence in part.notes):
            note(sentence)
        extractor = choose_extractor(dataset.train, settings.features, settings.compute.device)
        tokens, parts = _wants_tokens(dataset.train, [extractor], settings), []
        for part in dataset.parts.values():
            items, table = extract(part, [extractor], settings.compute, tokens=tokens)
            parts.append(
                replace(items, source=table, origins=None if settings.reading.checked else items.origins)
            )
        embedded = Dataset(*parts)
        if output is not None:
            embedded, remarks = write_embeddings(Path(output), embedded)
            for sentence in remarks:
                note(sentence)
    return embedded


def embed_items(items: Items, settings: Settings) -> tuple[Items, FeatureTable]:
    """The training items that can be read, and every kind of features that `settings` name."""
    extractors = choose_extractors(items, settings.features, settings.compute.device)
    return extract(items, extractors, settings.compute, tokens=_wants_tokens(items, extractors, settings))


def _wants_tokens(items: Items, extractors: Sequence[Extractor], settings: Settings) -> bool:
    if settings.search.models is None:
        return len(items) * sum(prod(e.token_shape or [0]) for e in extractors) <= MOST_TOKEN_BYTES
    return any(FAMILIES[name].family.reads_tokens for name in settings.search.models)
