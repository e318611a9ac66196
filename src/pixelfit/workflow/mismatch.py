"""Why a test part's figure may lie outside the interval that cross-validation gave."""

import numpy as np

from pixelfit.features.restore import parse_description
from pixelfit.neighbors import nearest
from pixelfit.report.contents import Report, Tested
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.text import quoted
from pixelfit.selection.folds import stratified_sample

SAMPLE_ROWS, SAMPLE_QUERIES = 5000, 500  # enough to tell a share of remote items to within three points
# Of held-out training items, this share count as remote. A test part with twice as many was made another way.
REMOTE = 0.1
MOSTLY = 0.5  # of the gap, for one cause to be called the likely one


def explain_mismatch(report: Report, test: Tested) -> str | None:
    """None if the test figure is within the interval. Otherwise that it is not, and the likely cause."""
    if report.scored.estimate is None:
        return None
    expected = report.scored.estimate.headline
    shown = round(test.figure, 3)  # as it is printed, or 99.0% could be called above 99.0%
    if round(expected.interval.low, 3) <= shown <= round(expected.interval.high, 3):
        return None
    side = "below" if test.figure < expected.interval.low else "above"
    return (
        f"The test {expected.title.lower().replace('f1', 'F1')}, {test.figure:.1%}, is {side} what "
        f"cross-validation led to expect, {expected.interval.low:.1%} to {expected.interval.high:.1%}. "
        f"{_likely_cause(report, test)}"
    )


def _likely_cause(report: Report, test: Tested) -> str:
    known, scored = report.scored, test.scored
    assert known.estimate and known.assessment and scored.estimate and scored.assessment  # noqa: PT018
    expected, own = known.estimate.headline.interval, scored.estimate.headline.interval
    gap, shared = own.estimate - expected.estimate, test.overlap.shared
    if gap > 0 and shared.any() and (test.without_shared or 0) <= own.estimate - MOSTLY * gap:
        return (
            f"The likely cause is that {shared.mean():.0%} of the test items give themselves away in "
            "training."
        )
    if own.low <= expected.high and expected.low <= own.high:
        return (
            "Chance could do that: the test part has few independent items, and its own interval is "
            f"{own.low:.1%} to {own.high:.1%}."
        )

    # What the held-out recall of each class would give, at the test part's mix of classes.
    sizes = scored.targets.take(scored.rows).class_sizes()
    recalls = [known.assessment.per_class.get(name, {}).get("recall") or 0 for name in scored.classes]
    own_sizes = known.targets.take(known.rows).class_sizes()
    by_mix = np.average(recalls, weights=sizes) - np.average(recalls[: len(own_sizes)], weights=own_sizes)
    if by_mix / gap >= MOSTLY:
        new = scored.classes[len(known.classes) :]
        return "The likely cause is that the test part has " + (
            f"classes that training lacks: {quoted(new)}." if new else "its classes in other proportions."
        )
    if gap > 0:
        return (
            "The test items seem easier than the training items, or more like them than those are like "
            "each other."
        )
    noun = "rows" if scored.table.thumbnails is None else "images"
    advice = f"If new {noun} will be like the test part, trust its figure, and train on more of their kind."
    if (remote := _remote_share(report, test)) >= 2 * REMOTE:
        return (
            f"The likely cause is that the test {noun} come from other occasions, places or devices: "
            f"{remote:.0%} of them are far from every training item, against {REMOTE:.0%} of those held "
            f"out. {advice}"
        )
    return (
        f"The likely cause is that the test {noun} come from other occasions or sources, or were labelled "
        f"another way, while training items of one source shared no group. {advice}"
    )


def _remote_share(report: Report, test: Tested) -> float:
    """The share of test items that are farther from the training items than nine in ten held-out ones are."""
    assert report.choice is not None
    model, (train, held_out) = report.model, report.choice.folds.splits[0]
    columns = parse_description(model.features).first_columns
    known, tested = (model.filled(part.table.block)[:, :columns] for part in (report.scored, test.scored))

    def sample(X: NumpyArray, rows: NumpyArray, size: int) -> NumpyArray:
        return np.asarray(X[rows[stratified_sample(np.zeros(len(rows), np.intp), size, 0)]])

    rows = sample(known, train, SAMPLE_ROWS)
    usual, found = (
        nearest(rows, sample(X, picked, SAMPLE_QUERIES), 1)[0]
        for X, picked in ((known, held_out), (tested, test.scored.rows))
    )
    return float(np.mean(found > np.quantile(usual, 1 - REMOTE)))
