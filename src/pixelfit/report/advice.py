"""What to do next, drawn from one run's own findings."""

from collections.abc import Iterator
from typing import NamedTuple

from pixelfit.report.confusion import Confusion
from pixelfit.report.contents import Report
from pixelfit.report.gallery import Gallery
from pixelfit.report.reliability import cut_offs
from pixelfit.report.wording import percent, shortened
from pixelfit.runtime.text import counted
from pixelfit.selection.estimate import wilson
from pixelfit.targets.assessment import Assessment

FINDINGS = 3  # with the step that uses the model, as many as fit on the first screen
GOOD_ENOUGH = 0.95  # an accuracy that needs no better features, and that a cut-off aims for
SURE = 0.9  # a confidence at which a mistake is worth checking against its label
WIDE_INTERVAL = 0.1
WEAK_CLASS = 0.1  # how far a class's recall lies below the others' before it is singled out
LEAST_ACCEPTED = 0.1  # a cut-off that accepts less than this saves little work


class Step(NamedTuple):
    title: str
    detail: str
    section: str | None = None  # where the page shows more
    command: str | None = None


def next_steps(report: Report, confusion: Confusion, gallery: Gallery) -> list[Step]:
    """The most pressing findings, then how to use the model, if it is of any use."""
    findings = (*_doubts(report, gallery), *_improvements(report, confusion))
    steps = list(findings[:FINDINGS])
    return [*steps, _use(report)] if report.scored.estimate.beats_baseline else steps


def noun(report: Report) -> str:
    """What the items are."""
    return "row" if report.scored.table.thumbnails is None else "image"


def _doubts(report: Report, gallery: Gallery) -> Iterator[Step]:
    """Reasons not to take the figures at face value."""
    estimate, item = report.scored.estimate, noun(report)
    if estimate.headline.baseline == 1:
        yield Step(
            "Test on more than one class",
            f"Every {item} here has the same label, so always naming it would be right every time.",
        )
    elif not estimate.beats_baseline:
        yield Step(
            "Check the data first",
            f"Make sure that each label belongs to its {item}, and that the classes can be told apart. "
            f"If so, the model needs more {item}s or better features.",
            "classes",
        )
    if gallery.n_disagreeing:
        yield Step(
            f"Settle the labels of {counted(gallery.n_disagreeing, f'repeated {item}')}",
            f"Copies of the same {item} carry different labels, and only one can be right.",
            "duplicates",
        )
    if report.skipped:
        yield Step(
            f"Look at {counted(len(report.skipped), 'skipped item')}",
            "What was skipped is in none of these figures.",
            "skipped",
        )


def _improvements(report: Report, confusion: Confusion) -> Iterator[Step]:
    answers, estimate, item = report.scored.assessment, report.scored.estimate, noun(report)
    tried = {candidate.features for candidate in report.choice.candidates} if report.choice else set()
    if tried and tried <= {"pixels", "hog"} and estimate.headline.interval.estimate < GOOD_ENOUGH:
        yield Step(
            "Try stronger features",
            "On photos, a pretrained backbone usually does far better, and takes longer. Train again with:",
            command="--features dinov2-small",
        )
    if sure := int((answers.confidence[answers.suspects] >= SURE).sum()):
        yield Step(
            f"Check {counted(sure, 'suspect label')}",
            f"Where the model disagrees and is at least {SURE:.0%} sure, the label may be what is wrong.",
            "suspects" if report.test else "mistakes",
        )
    weakest, balanced = confusion.classes[0], estimate.figures["balanced_accuracy"].interval.estimate
    if weakest.recall is not None and weakest.taken_for is not None:
        behind = balanced - weakest.recall > WEAK_CLASS
        if behind and wilson(weakest.recall, weakest.support)[1] < balanced:
            yield Step(
                f"Train on more of “{shortened(weakest.name)}”",
                f"The model finds {percent(weakest.recall)} of that class, and most often takes the rest "
                f"for “{shortened(weakest.taken_for)}”.",
                "classes",
            )
    if (width := estimate.headline.interval.high - estimate.headline.interval.low) > WIDE_INTERVAL:
        yield Step(
            f"Label more {item}s",
            f"The interval is {100 * width:.0f} points wide. Four times as many {item}s would halve it.",
        )


def _use(report: Report) -> Step:
    images = noun(report) == "image"
    command = "pixelfit predict MODEL " + ("new/ --sort-into sorted/" if images else "rows.npy")
    detail, confidence = _cut_off(report.scored.assessment)  # a test part takes no part in a choice
    if confidence and images:
        command += f" --min-confidence {confidence:g}"
    return Step("Put the model to work", detail, "confidence", command)


def _cut_off(answers: Assessment) -> tuple[str, float]:
    """The lowest confidence at which answers are good enough, in words and as a number."""
    for cut in cut_offs(answers):
        if cut.share >= LEAST_ACCEPTED and (cut.accuracy or 0) >= GOOD_ENOUGH:
            if not cut.confidence:
                return "Each answer comes with a confidence, and a flag for anything unfamiliar.", 0
            return (
                f"Answers at least {cut.confidence:.0%} sure were {percent(cut.share)} of all, and "
                f"{percent(cut.accuracy)} of them were right. Review the rest by eye.",
                cut.confidence,
            )
    return (
        f"Take its answers as suggestions: few are sure enough to be right {GOOD_ENOUGH:.0%} of the time.",
        0,
    )
