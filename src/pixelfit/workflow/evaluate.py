"""Score a saved model on labelled data."""

from concurrent.futures import Executor
from typing import Any

import numpy as np

from pixelfit.data.items import Part
from pixelfit.model import Model, load
from pixelfit.report.contents import Report, Scored
from pixelfit.runtime.files import PathLike
from pixelfit.runtime.resources import resources
from pixelfit.selection.assessment import assess
from pixelfit.selection.estimate import estimate_accuracy
from pixelfit.selection.groups import group_items
from pixelfit.workflow.cautions import test_cautions
from pixelfit.workflow.labelled import match_classes, read_test, readable
from pixelfit.workflow.outcomes import Evaluation


def evaluate(
    model: Model | PathLike,
    data: Any,
    *,
    label_column: str | None = None,
    threads: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
) -> Evaluation:
    """Score `model` on the test part of `data`, or on all of it where it has none."""
    with resources(threads=threads, executor=executor, progress=progress):
        model = model if isinstance(model, Model) else load(model)
        scored = score(model, read_test(data, label_column))
    return Evaluation(Report(model, scored, scored.rows.skipped, test_cautions(model, scored)))


def score(model: Model, part: Part) -> Scored:
    """The model's answers on labelled items."""
    rows = model.rows(part)
    classes, y = match_classes(model.class_names, rows)
    scores = model.classifier.scores(np.asanyarray(rows.inputs))
    assessment = assess(classes, rows.items, y, scores, model.calibration)
    grouping = group_items(rows)
    estimate = estimate_accuracy(assessment.right[None], y, grouping.groups, "accuracy", seed=0)
    return Scored(readable(part, rows), rows, assessment, estimate, grouping)
