"""What a model made of labelled items: those held out in its folds, and those of a test part."""

from dataclasses import replace

import numpy as np

from pixelfit.classifiers.judging import share_right
from pixelfit.data.feature_table import FeatureTable
from pixelfit.data.items import Items, Origin
from pixelfit.model import Model
from pixelfit.report.contents import Reading, Report, Scored, Tested
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.jobs import Compute
from pixelfit.selection.classes import match_classes
from pixelfit.selection.estimate import estimate
from pixelfit.selection.groups import group_items
from pixelfit.selection.overlap import find_overlap
from pixelfit.selection.select import Choice
from pixelfit.selection.settings import Settings
from pixelfit.workflow.cautions import leak_caution, test_cautions, training_cautions
from pixelfit.workflow.mismatch import explain_mismatch


def assess(choice: Choice, items: Items, test: Items | None, reading: Reading, settings: Settings) -> Report:
    """All that is to be said of a training run."""
    model, folds = choice.model, choice.folds
    rows, assessment = folds.rows[:0], None
    if folds.measured:
        rows = folds.rows
        assessment = choice.targets.take(rows).assess(
            model.class_names, items.take(rows).names, choice.scores, model.rule
        )
    scored = Scored(
        items,
        choice.table,
        model.class_names,
        choice.targets,
        choice.grouping,
        rows,
        assessment,
        choice.estimate,
    )
    notes = training_cautions(choice, scored, settings.search)
    report = Report(model, scored, reading, items.skipped, notes, choice, options=settings.to_dict())
    return report if test is None else _with_test(report, test, settings)


def score(
    model: Model, items: Items, table: FeatureTable, compute: Compute, fair: NumpyArray | None = None
) -> Scored:
    """The model's answers on those `items` whose labels no model had a hand in, and that are `fair` game."""
    classes, targets = match_classes(model.class_names, items, type(model.rule))
    usable = np.ones(len(items), bool) if fair is None else fair
    rows = np.flatnonzero(usable if items.origins is None else usable & (items.origins == Origin.PERSON))
    grouping = group_items(items, table)
    if not len(rows):
        return Scored(items, table, classes, targets, grouping, rows, None, None)
    judged, scores = targets.take(rows), model.scores(table.block, compute)[rows]
    assessment = judged.assess(classes, items.take(rows).names, scores, model.rule)
    expected = estimate(judged, grouping.groups[rows], judged.marks(assessment.predicted))
    return Scored(items, table, classes, targets, grouping, rows, assessment, expected)


def _with_test(report: Report, test: Items, settings: Settings) -> Report:
    model, known = report.model, report.scored
    scored = score(model, *model.embed(test, settings.compute), settings.compute)
    notes = report.notes + test_cautions(model, scored)
    report = replace(report, skipped=report.skipped + scored.items.skipped, notes=notes)
    if scored.assessment is None:
        return report
    group_by = settings.search.group_by
    overlap = find_overlap(known.items, known.table, known.grouping, scored.items, scored.table, group_by)
    fresh = ~overlap.shared[scored.rows]
    marks = scored.targets.take(scored.rows).marks(scored.assessment.predicted)
    tested = Tested(
        scored, overlap, share_right(marks[:, fresh]) if 0 < fresh.sum() < len(fresh) else None, None
    )
    warning, leak = explain_mismatch(report, tested), leak_caution(tested)
    pressing = tuple(filter(None, (warning, leak)))
    return replace(report, test=replace(tested, warning=warning), notes=pressing + report.notes)
