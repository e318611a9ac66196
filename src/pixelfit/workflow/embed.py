"""Images to feature vectors, kept for later commands."""

from concurrent.futures import Executor
from pathlib import Path
from typing import Any

from pixelfit.data import read_dataset
from pixelfit.data.items import Dataset
from pixelfit.data.layouts.embeddings import write_embeddings
from pixelfit.features import FeatureOptions, choose_extractors, extract
from pixelfit.runtime.arrays import check_device
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.files import PathLike, check_writable
from pixelfit.runtime.progress import note
from pixelfit.runtime.resources import resources


def embed(
    data: Any,
    output: PathLike | None = None,
    *,
    features: str = "auto",
    label_column: str | None = None,
    precision: str | None = None,
    crop: str | None = None,
    pool: str | None = None,
    device: str = "cpu",
    threads: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
) -> Dataset:
    """`data` with each image replaced by its features, and written to the folder `output` if there is one."""
    check_device(device)
    if output is not None:
        check_writable(Path(output))
    with resources(threads=threads, executor=executor, progress=progress):
        dataset = read_dataset(data, label_column=label_column)
        *others, extractor = choose_extractors(
            features, dataset.train, FeatureOptions(precision, crop, pool, device)
        )
        if others and features != "auto":
            raise InputError(f"features is {features!r}, but one folder holds one kind. Embed each in turn.")
        if others:
            note(f"Embedding with {extractor.name}. --features {others[0].name} is the other choice here.")
        parts = (extract(part, [extractor])[0] for part in (dataset.train, dataset.test) if part is not None)
        embedded = Dataset(*parts)
        if output is not None:
            write_embeddings(Path(output), embedded)
    return embedded
