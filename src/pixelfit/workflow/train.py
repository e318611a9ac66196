"""Labelled data in; the best of the cross-validated candidates out."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import numpy as np

from pixelfit.classifiers.task import Task
from pixelfit.data.items import Part
from pixelfit.features import FeatureOptions, choose_extractors, extract
from pixelfit.linalg.rows import is_mapped
from pixelfit.model import Model
from pixelfit.model.labels import label_names
from pixelfit.report.contents import Report, Scored
from pixelfit.runtime.arrays import Indices, Numbers, check_device
from pixelfit.runtime.errors import InputError, check_at_least, check_choice
from pixelfit.runtime.jobs import Compute
from pixelfit.runtime.progress import note, progress_bar
from pixelfit.runtime.resources import resources
from pixelfit.runtime.text import counted, listed
from pixelfit.selection.assessment import assess
from pixelfit.selection.calibration import fit_calibration
from pixelfit.selection.duplicates import copies_in
from pixelfit.selection.estimate import estimate_accuracy
from pixelfit.selection.familiarity import fit_familiarity
from pixelfit.selection.folds import make_folds, stratified_sample
from pixelfit.selection.groups import Grouping, group_items, groups_in_class, in_seen_groups
from pixelfit.selection.search import FAMILIES, Candidate, cross_validate
from pixelfit.targets import OneClass
from pixelfit.workflow.cautions import leak_cautions, test_cautions, training_cautions
from pixelfit.workflow.evaluate import score
from pixelfit.workflow.labelled import classes_of, match_classes, read_labelled, readable
from pixelfit.workflow.outcomes import Result

# Past this ratio of the largest class to the smallest, plain accuracy rewards ignoring the rare ones.
IMBALANCE = 10


def train(
    data: Any,
    *,
    test: Any = None,
    features: str | Sequence[str] = "auto",
    models: str | Sequence[str] = tuple(FAMILIES),
    folds: int = 5,
    seed: int = 0,
    limit: int | None = None,
    metric: str = "auto",
    group_by: str | None = None,
    label_column: str | None = None,
    precision: str | None = None,
    crop: str | None = None,
    pool: str | None = None,
    device: str = "cpu",
    threads: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
) -> Result:
    """Cross-validate `models` on `data`, refit the best, and say what accuracy to expect of it.

    `data` is a path, an `(X, y)` pair, or a list of them. The options are those of `pixelfit train`.
    """
    models = [name.strip() for name in models.split(",")] if isinstance(models, str) else list(models)
    _check_options(models, folds, seed, limit, metric, group_by)
    check_device(device)
    seed = int(seed)  # a NumPy integer would not go into results.json
    with resources(threads=threads, executor=executor, progress=progress):
        dataset = read_labelled(data, test, label_column)
        source = _sample(dataset.train, dataset.test, limit, seed)
        extractors = choose_extractors(features, source, FeatureOptions(precision, crop, pool, device))
        parts = dict(zip((e.name for e in extractors), extract(source, extractors), strict=True))
        items = next(iter(parts.values()))
        classes, y = classes_of(items)
        note(f"Training on {counted(len(y), 'item')} in {counted(len(classes), 'class')}.")

        grouping = group_items(items, group_by)
        measurable = _measurable(classes, y, grouping)
        splits = make_folds(y, grouping.groups, folds, seed)
        tasks = {
            name: Task(np.asanyarray(p.inputs), OneClass(y, len(classes)), compute=Compute(device))
            for name, p in parts.items()
        }
        chosen_by = _choose_metric(metric, y)
        trials = cross_validate(tasks, models, splits, chosen_by, seed)

        rows = parts[trials.best.features]
        task = tasks[trials.best.features]
        with progress_bar(f"Refitting {trials.best.model}", 2) as advance:
            classifier = _refit(trials.best, task)
            advance(1)
            calibration = fit_calibration(trials.scores[measurable], y[measurable])
            familiarity = fit_familiarity(task.X, y, grouping.copies, splits, seed)
        assert rows.extractor is not None
        fitted = classifier, calibration, familiarity
        model = Model(classes, rows.extractor, *fitted, rows.columns, device=device)

        right = np.array([candidate.predicted == y for candidate in trials.candidates])
        scored = Scored(
            readable(source, rows),
            rows,
            assess(model.class_names, rows.items, y, trials.scores, model.calibration),
            estimate_accuracy(right, y, grouping.groups, chosen_by, seed),
            grouping,
        )
        notes = training_cautions(model, scored, folds, by_default=metric == "auto")
        report = Report(model, scored, rows.skipped, notes, trials)
        return Result(report if dataset.test is None else _tested(report, dataset.test, group_by))


def _check_options(
    models: list[str], folds: int, seed: int, limit: int | None, metric: str, group_by: str | None
) -> None:
    for name in models or [""]:
        check_choice("A model", name, FAMILIES)
    check_choice("metric", metric, ["auto", "accuracy", "balanced"])
    check_at_least("folds", folds, 2)
    check_at_least("seed", seed, 0)
    if limit is not None:
        check_at_least("limit", limit, 2)
    if group_by is not None:
        check_choice("group_by", group_by, ["folder", "copies"])


def _sample(part: Part, test: Part | None, limit: int | None, seed: int) -> Part:
    """The items to train on, once the labels are known to be usable: features can take a long time."""
    classes, y = classes_of(part)
    names = label_names(classes)
    if len(classes) == len(y) or len(classes) > max(0.9 * len(y), 20):
        raise InputError(
            f"{counted(len(y), 'item')} have {len(classes):,} different labels ({listed(names)}), so these "
            "look like unique identifiers rather than classes. Each class needs several items; in a table, "
            "name the right column with --label-column."
        )
    if test is not None:
        match_classes(names, test)
    if limit is None or limit >= len(y):
        return part
    if limit < 2 * len(classes):
        raise InputError(f"limit is {limit}, but {len(classes):,} classes need at least two items each.")
    return part.take(stratified_sample(y, limit, seed))


def _choose_metric(metric: str, y: Indices) -> str:
    sizes = np.bincount(y)
    if metric == "auto":
        return "balanced" if sizes.max() > IMBALANCE * sizes.min() else "accuracy"
    return metric


def _measurable(classes: Numbers, y: Indices, grouping: Grouping) -> slice | Numbers:
    """The rows whose class can be learnt while they are held out: those of a class in several groups."""
    whole = (groups_in_class(y, grouping.groups) == 1) & (np.bincount(y) > 1)
    if grouping.groups.any() and whole[y].mean() >= 0.5:
        raise InputError(
            f"Each of these classes lies in one group, so none of it can be held out and still be learnt: "
            f"{listed(label_names(classes[whole]))}. There are {grouping} Add items from other times or "
            "places. If photos taken within seconds really are independent, give --group-by copies."
        )
    return ~whole[y] if whole.any() else slice(None)


def _refit(best: Candidate, task: Task) -> Any:
    """The best candidate on all rows. kNN keeps them, so it gets a copy that the caller cannot change."""
    if best.model == "knn" and not is_mapped(task.X):
        task = replace(task, X=task.X.copy())
    return FAMILIES[best.model].fit(task, best.settings)


def _tested(report: Report, part: Part, group_by: str | None) -> Report:
    """`report` with its model's score on a test part, and with what that part shares with training."""
    test, known = score(report.model, part), report.scored
    copies = copies_in(known.rows, known.grouping.copies, test.rows)
    leaks = leak_cautions(len(copies), in_seen_groups(known.rows, test.rows, group_by))
    return replace(
        report,
        skipped=report.skipped + test.rows.skipped,
        notes=report.notes + test_cautions(report.model, test) + leaks,
        test=test,
        test_copies=tuple(copies.items()),
    )
