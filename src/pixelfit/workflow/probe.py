"""Judge features by a published protocol, on all the training items or on a few of each class."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from pixelfit.classifiers.task import Task
from pixelfit.data.items import Dataset, Part
from pixelfit.features import FeatureOptions, choose_extractors, extract
from pixelfit.model.labels import label_names
from pixelfit.runtime.arrays import Indices, Numbers, check_device
from pixelfit.runtime.errors import InputError, check_at_least, check_choice
from pixelfit.runtime.jobs import choose_compute
from pixelfit.runtime.progress import note, progress_bar
from pixelfit.runtime.resources import resources
from pixelfit.runtime.text import counted, listed
from pixelfit.selection.folds import make_folds, places_in_class
from pixelfit.selection.groups import group_items
from pixelfit.selection.search import balanced_accuracy
from pixelfit.targets import OneClass
from pixelfit.workflow.labelled import classes_of, match_classes, read_labelled
from pixelfit.workflow.protocols import PROTOCOLS


@dataclass(frozen=True)
class ProbeRow:
    """One setting's accuracies. With `shots` they are means over seeds, with standard deviations."""

    data: str
    features: str
    params: dict[str, Any]
    shots: int | None
    top1: float
    top5: float
    balanced: float
    top1_std: float | None = None
    top5_std: float | None = None
    balanced_std: float | None = None


@dataclass(frozen=True)
class Probe:
    """One comparison table."""

    protocol: str
    results: list[ProbeRow]

    def to_dict(self) -> dict[str, Any]:
        """What `pixelfit probe --json` prints."""
        return asdict(self)


def probe(
    data: Any,
    *,
    test: Any = None,
    features: str | Sequence[str] = "auto",
    protocol: str = "dino-knn",
    shots: int | Sequence[int] = (),
    seeds: int = 5,
    seed: int = 0,
    label_column: str | None = None,
    precision: str | None = None,
    crop: str | None = None,
    pool: str | None = None,
    device: str = "cpu",
    threads: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
) -> Probe:
    """Run `protocol` on `data`, or on each of a list of them. The options are those of `pixelfit probe`."""
    check_choice("protocol", protocol, PROTOCOLS)
    shots = np.ravel(shots).tolist()
    for name, value, least in [("seeds", seeds, 1), ("seed", seed, 0), *(("shots", n, 1) for n in shots)]:
        check_at_least(name, value, least)
    check_device(device)
    options = FeatureOptions(precision, crop, pool, device, published=True)
    counts: Sequence[int | None] = [*shots] or [None]
    results: list[ProbeRow] = []
    with resources(threads=threads, executor=executor, progress=progress):
        for place, source in enumerate(data if isinstance(data, list) else [data]):
            name = os.fspath(source) if isinstance(source, str | os.PathLike) else f"data {place + 1}"
            dataset = read_labelled(source, test, label_column)
            _check_shots(name, dataset.train, shots)
            for kind, train, held_out in _embedded(name, dataset, features, options, seed):
                _check_shots(name, train, shots)
                for count in counts:
                    draws = range(seed, seed + (seeds if count else 1))
                    results += _rows(name, kind, count, _run(protocol, train, held_out, count, draws, device))
    return Probe(protocol, results)


def _check_shots(name: str, part: Part, shots: list[int]) -> None:
    classes, y = classes_of(part)
    sizes, most = np.bincount(y), max(shots, default=0)
    if short := [
        f"{c} has {size}" for c, size in zip(label_names(classes), sizes, strict=True) if size < most
    ]:
        raise InputError(
            f"{most} shots need {most} training items of each class, but in {name}, {listed(short)}."
        )


def _embedded(
    name: str, dataset: Dataset, features: str | Sequence[str], options: FeatureOptions, seed: int
) -> Iterator[tuple[str, Part, Part]]:
    """The name, training rows and test rows of each kind of features."""
    for extractor in choose_extractors(features, dataset.train, options):
        parts = [extract(part, [extractor])[0] for part in (dataset.train, dataset.test) if part is not None]
        for item, reason in (skipped for part in parts for skipped in part.skipped):
            note(f"Skipped {item}: {reason}")
        if dataset.test is None:
            (whole,) = parts
            split = make_folds(classes_of(whole)[1], group_items(whole).groups, 5, seed)[0]
            note(f"{name} has no test part, so {counted(len(split.test), 'item')}, a fifth, are held out.")
            parts = [whole.take(rows) for rows in split]
        yield extractor.name, parts[0], parts[1]


def _run(
    protocol: str, train: Part, test: Part, shots: int | None, seeds: range, device: str
) -> list[list[tuple[dict[str, Any], Numbers]]]:
    """For each seed, each setting's parameters and three accuracies."""
    classes, y = classes_of(train)
    names, truth = match_classes(label_names(classes), test)
    if new := names[len(classes) :]:
        note(f"These test classes have no training items, and count as wrong: {listed(new)}.")
    X, queries, runs = np.asanyarray(train.inputs), np.asanyarray(test.inputs), []
    with progress_bar(protocol, len(seeds)) as advance:
        for seed in seeds:
            rows = slice(None) if shots is None else places_in_class(y, seed) < shots
            outcomes = PROTOCOLS[protocol](
                Task(X[rows], OneClass(y[rows], len(classes)), compute=choose_compute(device)), queries, seed
            )
            runs.append([(params, _accuracies(scores, truth)) for params, scores in outcomes])
            advance(1)
    return runs


def _accuracies(scores: Numbers, y: Indices) -> Numbers:
    """Top-1, top-5 and balanced accuracy. Of equal scores, the earlier class ranks higher."""
    known = y < scores.shape[1]
    own = np.take_along_axis(scores, (y * known)[:, None], axis=1)
    ahead = np.sum((scores > own) | ((scores == own) & (np.arange(scores.shape[1]) < y[:, None])), axis=1)
    right = known & (ahead == 0)
    return np.array([right.mean(), np.mean(known & (ahead < 5)), balanced_accuracy(y, right)])


def _rows(
    data: str, features: str, shots: int | None, runs: list[list[tuple[dict[str, Any], Numbers]]]
) -> Iterator[ProbeRow]:
    for setting in zip(*runs, strict=True):
        chosen, figures = zip(*setting, strict=True)
        # A value that was tuned differs from seed to seed, and is then listed for each.
        params = {
            key: value if all(other[key] == value for other in chosen) else [other[key] for other in chosen]
            for key, value in chosen[0].items()
        }
        deviations = np.std(figures, axis=0).tolist() if shots else []
        yield ProbeRow(data, features, params, shots, *np.mean(figures, axis=0).tolist(), *deviations)
