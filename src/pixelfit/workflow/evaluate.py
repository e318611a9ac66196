"""Score a saved model on labelled data."""

from typing import Any

import numpy as np

from pixelfit.data import Source
from pixelfit.data.items import Request
from pixelfit.model import Model, load
from pixelfit.report.contents import Report
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.files import PathLike
from pixelfit.runtime.progress import show_progress
from pixelfit.runtime.text import counted, listed
from pixelfit.runtime.threads import use_threads
from pixelfit.selection.settings import Settings
from pixelfit.workflow.assess import score
from pixelfit.workflow.cautions import HOW_TO_MEASURE, test_cautions
from pixelfit.workflow.labelled import describe, read_test
from pixelfit.workflow.outcomes import Evaluation


def evaluate(
    model: Model | PathLike,
    data: Source,
    *,
    threads: int | None = None,
    progress: bool = True,
    **options: Any,
) -> Evaluation:
    """Score `model` on the test part of `data`, or on all of it where it has none.

    Items that it was trained on are named, and are left out unless there are no others.
    """
    model = model if isinstance(model, Model) else load(model)
    settings = Settings.of(Request, device=model.device, **options)
    with use_threads(threads), show_progress(progress):
        test = read_test(data, settings.reading)
        reading = describe({"test": test})
        items, table = model.embed(test, settings.compute)
        seen = model.fingerprints.seen(table)
        scored = score(model, items, table, settings.compute, None if seen.all() else ~seen)
    if scored.assessment is None:
        raise InputError(
            "The accuracy is not measured: a model gave these labels or picked their items. To measure it, "
            f"{HOW_TO_MEASURE}"
        )
    trained_on, notes = tuple(items.take(np.flatnonzero(seen)).names), test_cautions(model, scored)
    if trained_on:
        effect = (
            "None is new, so the figures say nothing about new items" if seen.all() else "They are left out"
        )
        count = counted(len(items), "item")
        notes = (
            f"The model was trained on {len(trained_on):,} of these {count}: {listed(trained_on)}. {effect}.",
            *notes,
        )
    return Evaluation(Report(model, scored, reading, items.skipped, notes, trained_on=trained_on))
