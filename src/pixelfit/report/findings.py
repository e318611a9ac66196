"""What the page shows for each kind of labels. Nothing else in the report asks which kind it has."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from types import NoneType
from typing import Any

import numpy as np

from pixelfit.report.class_scores import ClassScore, class_scores
from pixelfit.report.confusion import confusion
from pixelfit.report.contents import Report, Scored
from pixelfit.report.curves import separate_charts, shared_charts
from pixelfit.report.gallery import Answer, Gallery
from pixelfit.report.pictures import weight_pictures
from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.targets.assessment import ClassAssessment, LabelSetAssessment

DOUBTED_LABELS = 12
SAME_CLASS = 3  # in one row of pictures, so that one class does not fill it
EXPLAINED = 6  # right answers with a heat map, and as many wrong ones: each is a pass through the backbone

# Sections are named as their templates are. One that has nothing to show is left out.
DATA = ("overlap", "duplicates", "data", "skipped")
SEARCH = ("candidates", "run", "settings")


@dataclass(frozen=True)
class Findings:
    """The sections of a page, in order, and what only they need."""

    sections: tuple[str, ...]
    class_noun: str = "class"
    guess: str = ""  # what gets the baseline
    right_means: str = ""  # a sentence on when an answer counts as right, where that needs saying
    scores: dict[Scored, list[ClassScore]] = field(default_factory=dict)  # for each part that was scored
    taken_for: dict[str, str] = field(default_factory=dict)  # each class's commonest wrong answer
    leading: dict[str, float | None] = field(default_factory=dict)  # figures that stand beside the headline
    to_explain: tuple[list[Answer], list[Answer]] = ([], [])  # right answers, and wrong ones
    values: dict[str, Any] = field(default_factory=dict)  # for the templates of its own sections


def findings_of(report: Report, gallery: Gallery) -> Findings:
    kinds: dict[type, Callable[[Report, Gallery], Findings]] = {
        ClassAssessment: _one_class,
        LabelSetAssessment: _several_labels,
        NoneType: lambda report, gallery: Findings((*DATA, "run")),
    }
    return kinds[type(report.main.assessment)](report, gallery)


def _one_class(report: Report, gallery: Gallery) -> Findings:
    def scores_of(part: Scored) -> list[ClassScore]:
        return class_scores(part.answers, lambda label: part.groups)

    main, last = report.main, report.parts[-1]
    scores = {part: scores_of(part) for part in report.measured.values()}
    mixed, answers = confusion(main.answers), last.answers
    right = np.flatnonzero(answers.right)
    surest = right[np.argsort(-answers.confidence[right], kind="stable")]
    right_answers, mistakes = (
        [gallery.answer(last, row, answers.predicted[row]) for row in rows[:EXPLAINED]]
        for rows in (_in_turns(surest, answers.predicted[surest]), answers.mistakes)
    )
    pictures, figures = (
        ("mistakes", "heat-maps", "weights", "suspects"),
        ("per-class", "curves", "learning", "confidence"),
    )
    return Findings(
        ("confusion", *pictures, *figures, *DATA, *SEARCH),
        guess="always naming the largest class",
        scores=scores,
        taken_for=mixed.taken_for,
        to_explain=(right_answers, mistakes),
        values={
            "confusion": mixed,
            "mistakes": gallery.cases(last, answers.mistakes),
            "suspects": [] if last is main else gallery.cases(main, main.answers.suspects),
            "weights": weight_pictures(report.model),
            "curves": shared_charts(main.answers, scores[main]),
        },
    )


def _several_labels(report: Report, gallery: Gallery) -> Findings:
    def scores_of(part: Scored) -> list[ClassScore]:
        return class_scores(part.answers, lambda label: part.groups[~np.isnan(part.answers.y[:, label])])

    def surest(part: Scored, labelled: bool, given: bool, count: int, a_class: int) -> list[Answer]:
        """The surest answers about labels that an item has or lacks, and was or was not given."""
        answers, known = part.answers, part.answers.probabilities.shape[1]
        rows, labels = np.nonzero(((answers.y == labelled) & (answers.predicted == given))[:, :known])
        order = np.argsort(answers.probabilities[rows, labels] * (-1 if given else 1), kind="stable")
        pairs = _varied(zip(rows[order], labels[order], strict=True), count, a_class)
        return [gallery.answer(part, row, label) for row, label in pairs]

    main, last = report.main, report.parts[-1]
    scores = {part: scores_of(part) for part in report.measured.values()}
    figures = ("label-curves", "learning", "confidence")
    return Findings(
        ("per-label", "doubted-labels", "heat-maps", *figures, *DATA, *SEARCH),
        class_noun="label",
        right_means="An answer is right only if it has every label and no other.",
        guess="always giving the commonest labels",
        scores=scores,
        leading={"Mean average precision": main.answers.summary()["mean_average_precision"]},
        to_explain=(surest(last, True, True, EXPLAINED, 1), surest(last, False, True, EXPLAINED, 2)),
        values={
            "missing": surest(main, False, True, DOUBTED_LABELS, SAME_CLASS),
            "wrong": surest(main, True, False, DOUBTED_LABELS, SAME_CLASS),
            "curves": separate_charts(main.answers, scores[main], report.noun),
        },
    )


def _in_turns(rows: Indices, labels: NumpyArray) -> Indices:
    """`rows` reordered: the first of each label, then the second of each, and so on."""
    by_label = np.argsort(labels, kind="stable")
    turn = np.empty(len(rows), np.intp)
    turn[by_label] = np.arange(len(rows)) - np.searchsorted(labels[by_label], labels[by_label])
    return rows[np.argsort(turn, kind="stable")]


def _varied(pairs: Iterable[tuple[int, int]], count: int, a_class: int) -> list[tuple[int, int]]:
    """The first `count` pairs of a row and a label, with no row twice and at most `a_class` of each label."""
    chosen: dict[int, int] = {}
    times: Counter[int] = Counter()
    for row, label in pairs:
        if row not in chosen and times[label] < a_class:
            chosen[row] = label
            times[label] += 1
        if len(chosen) == count:
            break
    return list(chosen.items())
