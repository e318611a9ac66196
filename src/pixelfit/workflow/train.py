"""Labelled data in; the best of the cross-validated candidates out."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from pixelfit.data import Source
from pixelfit.data.items import Dataset, Images, Items, Request
from pixelfit.data.lazy import RowNumbers
from pixelfit.features import FeatureOptions
from pixelfit.features.choice import check_names
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.progress import progress_bar, show_progress
from pixelfit.runtime.text import counted, label_names, quoted
from pixelfit.runtime.threads import use_threads
from pixelfit.selection.classes import classes_of, encode, match_classes
from pixelfit.selection.folds import stratified_sample
from pixelfit.selection.rules import recall_by_index
from pixelfit.selection.select import Progress, select
from pixelfit.selection.settings import SearchOptions, Settings
from pixelfit.workflow.assess import assess
from pixelfit.workflow.embed import embed_items
from pixelfit.workflow.labelled import describe, read_labelled
from pixelfit.workflow.outcomes import Result


def train(
    data: Source, *, test: Source = None, threads: int | None = None, progress: bool = True, **options: Any
) -> Result:
    """Cross-validate classifiers on `data`, refit the best, and say what accuracy to expect of it.

    `data` is a path, an `(X, y)` pair, or a list of them. `options` are those of `pixelfit train`, such as
    `features="hog"`, `models="softmax,knn"` or `recall={"ill": 0.9}`, and `executor`.
    """
    settings = Settings.of(Request, FeatureOptions, SearchOptions, **options)
    with use_threads(threads), show_progress(progress):
        dataset = _usable(read_labelled(data, test, settings.reading), settings.search)
        check_names(dataset.train, settings.features)
        reading = describe(dataset.parts)
        items, table = embed_items(dataset.train, settings)
        with _progress_shown() as on_progress:
            choice = select(table, items, settings, on_progress)
        return Result(assess(choice, items, dataset.test, reading, settings))


def _usable(dataset: Dataset, options: SearchOptions) -> Dataset:
    """The items to train on, once the labels are known to be usable: features can take a long time."""
    dataset = replace(dataset, train=_in_one_order(dataset.train))
    classes, targets = classes_of(dataset.train)
    names, count, limit = label_names(classes), len(targets), options.limit
    if targets.class_sizes().max() == 1 or len(classes) > max(0.9 * targets.class_sizes().sum(), 20):
        raise InputError(
            f"{counted(count, 'item')} have {len(classes):,} different labels ({quoted(names)}), so these "
            "look like unique identifiers rather than classes. Each class needs several items; in a table, "
            "name the right column with --label-column."
        )
    recall_by_index(options.recall, names, targets)
    if dataset.test is not None:
        match_classes(names, dataset.test, targets.rule)
    if limit is None or limit >= count:
        return dataset
    if limit < 2 * len(classes):
        raise InputError(f"limit is {limit}, but {len(classes):,} classes need at least two items each.")
    return replace(
        dataset, train=dataset.train.take(stratified_sample(targets.strata(), limit, options.seed))
    )


def _in_one_order(items: Items) -> Items:
    """Images by class and then by file name, so that the same ones give the same model in any layout."""
    source = items.source
    if isinstance(items.names, RowNumbers) or not (
        isinstance(source, Images) or source.thumbnails is not None
    ):
        return items
    files = [name.replace("\\", "/").rpartition("/")[2] for name in items.names]
    keys = list(zip(encode(items)[1].strata().tolist(), files, items.names, strict=True))
    return items.take(np.array(sorted(range(len(items)), key=keys.__getitem__)))


@contextmanager
def _progress_shown() -> Iterator[Callable[[Progress], None]]:
    shown = 0.0

    def show(progress: Progress) -> None:
        nonlocal shown
        advance(progress.done - shown)
        shown = progress.done

    with progress_bar("Choosing a model", 1) as advance:
        yield show
