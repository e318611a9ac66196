"""Judge features by a published protocol, on all the training items or on a few of each class."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from pixelfit.classifiers.judging import mark, share_right
from pixelfit.classifiers.task import Task
from pixelfit.data.items import Dataset, Items, Request
from pixelfit.features import Extractor, FeatureOptions, choose_extractors, extract
from pixelfit.features.choice import PUBLISHED, settings_of
from pixelfit.features.dinov2 import Dinov2
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.errors import InputError, check_at_least, check_choice
from pixelfit.runtime.jobs import Compute
from pixelfit.runtime.progress import note, progress_bar, show_progress
from pixelfit.runtime.text import counted, label_names, listed
from pixelfit.runtime.threads import use_threads
from pixelfit.selection.classes import classes_of, match_classes
from pixelfit.selection.folds import make_folds, places_in_class
from pixelfit.selection.groups import group_items
from pixelfit.selection.settings import Settings
from pixelfit.targets import Targets
from pixelfit.workflow.labelled import read_labelled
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
    protocol: str = "dino-knn",
    shots: int | Sequence[int] = (),
    seeds: int = 5,
    seed: int = 0,
    threads: int | None = None,
    progress: bool = True,
    **options: Any,
) -> Probe:
    """Run `protocol` on `data`, or on each of a list of them. The options are those of `pixelfit probe`."""
    check_choice("protocol", protocol, PROTOCOLS)
    shots = np.ravel(shots).tolist()
    for name, value, least in [("seeds", seeds, 1), ("seed", seed, 0), *(("shots", n, 1) for n in shots)]:
        check_at_least(name, value, least)
    settings = Settings.of(Request, FeatureOptions, **options)
    settings = replace(settings, features=replace(settings.features, published=True))
    counts: Sequence[int | None] = [*shots] or [None]
    results: list[ProbeRow] = []
    with use_threads(threads), show_progress(progress):
        for place, source in enumerate(data if isinstance(data, list) else [data]):
            name = os.fspath(source) if isinstance(source, str | os.PathLike) else f"data {place + 1}"
            dataset = read_labelled(source, test, settings.reading)
            for sentence in dataset.train.notes:
                note(sentence)
            _check_shots(name, dataset.train, shots)
            for kind, train, held_out in _embedded(name, dataset, settings, seed):
                _check_shots(name, train, shots)
                for count in counts:
                    draws = range(seed, seed + (seeds if count else 1))
                    results += _rows(
                        name, kind, count, _run(protocol, train, held_out, count, draws, settings.compute)
                    )
    return Probe(protocol, results)


def _check_shots(name: str, part: Items, shots: list[int]) -> None:
    if part.label_names is not None:
        raise InputError(f"{name} has several labels an item, and the protocols take one. Use train instead.")
    classes, targets = classes_of(part)
    sizes, most = targets.class_sizes(), max(shots, default=0)
    if short := [
        f"{c} has {size}" for c, size in zip(label_names(classes), sizes, strict=True) if size < most
    ]:
        raise InputError(
            f"{most} shots need {most} training items of each class, but in {name}, {listed(short)}."
        )


def _embedded(
    name: str, dataset: Dataset, settings: Settings, seed: int
) -> Iterator[tuple[str, Items, Items]]:
    """The name, training rows and test rows of each kind of features."""
    for extractor in choose_extractors(dataset.train, settings.features, settings.compute.device):
        if departure := _departure(extractor):
            note(f"{name} was not embedded as the published protocols do: {departure}.")
        made = [extract(part, [extractor], settings.compute) for part in dataset.parts.values()]
        parts = [replace(items, source=table) for items, table in made]
        for item, reason in (skipped for part in parts for skipped in part.skipped):
            note(f"Skipped {item}: {reason}")
        if any(table.block.gaps and np.isnan(table.block.rows).any() for _, table in made):
            raise InputError(
                f"{name} has blank cells, which the protocols do not allow for. Use train instead."
            )
        if dataset.test is None:
            groups = group_items(*made[0], lookalikes=False).groups
            split = make_folds(classes_of(parts[0])[1].strata(), groups, 5, seed)[0]
            note(f"{name} has no test part, so {counted(len(split.test), 'item')}, a fifth, are held out.")
            parts = [parts[0].take(rows) for rows in split]
        yield extractor.name, parts[0], parts[1]


def _departure(extractor: Extractor) -> str:
    """How DINOv2's features differ from those of the papers, whose figures they then cannot be set beside."""
    if not isinstance(extractor, Dinov2):
        return ""
    used = settings_of(extractor)
    return "; ".join(
        f"--{key} is {used.get(key)}, not {value}"
        for key, value in PUBLISHED.items()
        if used.get(key) != value
    )


def _run(
    protocol: str, train: Items, test: Items, shots: int | None, seeds: range, compute: Compute
) -> list[list[tuple[dict[str, Any], NumpyArray]]]:
    """For each seed, each setting's parameters and three accuracies."""
    classes, targets = classes_of(train)
    names, truth = match_classes(label_names(classes), test, targets.rule)
    if new := names[len(classes) :]:
        note(f"These test classes have no training items, and count as wrong: {listed(new)}.")
    X, queries, runs = np.asanyarray(train.inputs), np.asanyarray(test.inputs), []
    with progress_bar(protocol, len(seeds)) as advance:
        for seed in seeds:
            rows = slice(None) if shots is None else places_in_class(targets.y, seed) < shots
            outcomes = PROTOCOLS[protocol](Task(X[rows], targets.take(rows), compute=compute), queries, seed)
            runs.append([(params, _accuracies(scores, truth)) for params, scores in outcomes])
            advance(1)
    return runs


def _accuracies(scores: NumpyArray, truth: Targets) -> NumpyArray:
    """Top-1, top-5 and balanced accuracy. Of equal scores, the earlier class ranks higher."""
    y, marks = truth.y, mark(truth, scores)
    known = y < scores.shape[1]
    own = np.take_along_axis(scores, (y * known)[:, None], axis=1)
    ahead = np.sum((scores > own) | ((scores == own) & (np.arange(scores.shape[1]) < y[:, None])), axis=1)
    top1, balanced = (share_right(marks, measure.weights) for measure in truth.measures().values())
    return np.array([top1, np.mean(known & (ahead < 5)), balanced])


def _rows(
    data: str, features: str, shots: int | None, runs: list[list[tuple[dict[str, Any], NumpyArray]]]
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
