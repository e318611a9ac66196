"""What to do next, drawn from one run's own findings."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pixelfit.report.contents import Report
from pixelfit.report.findings import Findings
from pixelfit.report.learning import Outlook
from pixelfit.report.reliability import cut_offs
from pixelfit.report.wording import PATH_LENGTH, in_quotes, percent, shortened
from pixelfit.runtime.text import counted
from pixelfit.selection.estimate import Estimate
from pixelfit.targets.assessment import Assessment

STEPS = 4  # as many as fit on the first screen
GOOD_ENOUGH = 0.95  # an accuracy that needs no better features, and that a cut-off aims for
SURE = 0.9  # a confidence at which a mistake is worth checking against its label
WIDE_INTERVAL = 0.1
FLATTERED = 0.005  # how far shared items must raise the test figure before that is worth a step
LEAST_SUPPORT = 5  # a smaller class is named as the one missed most only if no larger one is missed at all
RECALLS = (0.8, 0.9, 0.95, 0.99)  # to suggest for a class that is missed
LEAST_ACCEPTED = 0.1  # a cut-off that accepts less than this saves little work


class Step(NamedTuple):
    title: str
    detail: str
    sections: tuple[str, ...] = ()  # where the page shows more: the first of these that it has
    command: tuple[str, ...] = ()  # its words, quoted for a shell


def next_steps(report: Report, findings: Findings, outlook: Outlook | None, folder: Path) -> list[Step]:
    """The most pressing doubts, the class that is missed most, other ways to do better, and how to go on."""
    if (estimate := report.main.estimate) is None:
        return [*_measuring(report), *_doubts(report), _use(report, findings, folder)][:STEPS]
    missed = list(_missed_most(report, findings))
    use = [_use(report, findings, folder)] if estimate.beats_baseline else []
    room = STEPS - len(missed) - len(use)
    doubts = [*_skill(report, estimate), *_doubts(report)][:room]
    return [*doubts, *missed, *list(_improvements(report, estimate, outlook))[: room - len(doubts)], *use]


def _measuring(report: Report) -> Iterator[Step]:
    yield Step(
        "Measure the accuracy",
        f"Draw some {report.noun}s at random, and label them without looking at a model’s answers. Train "
        "again with them among the data, or as the test part.",
    )
    yield Step(
        "Or say that the labels were checked",
        "If a person has looked at every label, train again with this option added:",
        command=("--checked",),
    )


def _skill(report: Report, estimate: Estimate) -> Iterator[Step]:
    if estimate.headline.baseline == 1:
        yield Step(
            "Test on more than one class",
            f"Every {report.noun} here has the same label, so always naming it would be right every time.",
        )
    elif not estimate.beats_baseline:
        yield Step(
            "Check the data first",
            f"Make sure that each label belongs to its {report.noun}, and that the classes can be told "
            f"apart. If so, the model needs more {report.noun}s or better features.",
            ("data",),
        )


def _doubts(report: Report) -> Iterator[Step]:
    """Reasons not to take the figures at face value."""
    test, noun = report.test, report.noun
    shared = int(test.overlap.shared.sum()) if test else 0
    if test and shared and test.figure - (test.without_shared or 0) >= FLATTERED:
        yield Step(
            f"Set aside {counted(shared, f'test {noun}')} that training gave away",
            f"No test {noun} is new, so the test figure says little."
            if test.without_shared is None
            else f"The test figure is then {percent(test.without_shared)}.",
            ("overlap",),
        )
    if conflicts := report.scored.conflicts:
        yield Step(
            f"Settle the labels of {counted(len(conflicts), f'repeated {noun}')}",
            f"Copies of the same {noun} carry different labels, and only one can be right.",
            ("duplicates",),
        )
    if report.skipped:
        yield Step(
            f"Look at {counted(len(report.skipped), 'skipped item')}",
            "What was skipped is in none of these figures.",
            ("skipped",),
        )


def _missed_most(report: Report, findings: Findings) -> Iterator[Step]:
    missed = [score for score in findings.scores[report.main] if score.recall and score.recall.estimate < 1]
    if not missed:
        return
    weakest = next((score for score in missed if score.support >= LEAST_SUPPORT), missed[0])
    assert weakest.recall is not None
    name, recall = weakest.name, weakest.recall.estimate
    command: tuple[str, ...] = ()
    detail = f"The model finds {percent(recall)} of its {counted(weakest.support, report.noun)}"
    if name in findings.taken_for:
        detail += f", and most often takes the rest for {in_quotes(findings.taken_for[name])}"
    detail += ". Add examples of it"
    goal = next((goal for goal in RECALLS if goal > recall), None)
    can_be_set = report.scored.estimate and report.choice and name not in report.options.get("recall", ())
    if goal and can_be_set and _can_be_typed(name):
        detail += ", or accept more false alarms and train with this option added:"
        command = ("--recall", shlex.quote(f"{name}={goal:g}"))
    title = f"{in_quotes(name)} is missed most"
    yield Step(title, detail if command else f"{detail}.", ("per-class", "per-label"), command)


def _improvements(report: Report, estimate: Estimate, outlook: Outlook | None) -> Iterator[Step]:
    answers, headline, noun = report.main.answers, estimate.headline.interval, report.noun
    tried = {candidate.features for candidate in report.choice.candidates} if report.choice else set()
    if tried and tried <= {"pixels", "hog"} and headline.estimate < GOOD_ENOUGH:
        yield Step(
            "Try stronger features",
            "On photos, a pretrained backbone usually does far better. Train again with:",
            command=("--features", "dinov2-small"),
        )
    if sure := int((answers.confidence[answers.suspects] >= SURE).sum()):
        yield Step(
            f"Check {counted(sure, 'suspect label')}",
            f"Where the model disagrees and is at least {SURE:.0%} sure, the label may be what is wrong.",
            ("suspects", "mistakes", "doubted-labels"),
        )
    if outlook and outlook.rising:
        yield Step(f"Label more {noun}s", outlook.evidence, ("learning",))
    elif (width := headline.high - headline.low) > WIDE_INTERVAL:
        yield Step(
            f"Label more {noun}s",
            f"The interval is {100 * width:.0f} points wide. Four times as many {noun}s would halve it.",
        )


def _use(report: Report, findings: Findings, folder: Path) -> Step:
    title, images = "Put the model to work", report.noun == "image"
    detail, confidence = _cut_off(report.main.assessment)
    detail = f"{detail} {findings.right_means}".rstrip()
    cut_off = ("--min-confidence", f"{confidence:g}") if confidence and images else ()
    if report.choice is None:  # an evaluation does not know where its model's file is
        return Step(title, detail + " When you sort photos, add:" * bool(cut_off), ("confidence",), cut_off)

    named = not folder.is_absolute() and _can_be_typed(str(folder))
    model = f"./{folder}" if str(folder).startswith("-") else str(folder)  # not an option
    table = "new.csv" if report.model.columns or report.reading.roles else "new.npy"
    inputs = ("new", "--sort-into", "sorted", *cut_off) if images else (table, "-o", "predictions.csv")
    place = "In the folder where you trained" if named else "In this report’s folder"
    what = "put new images in a folder named “new”" if images else f"save new rows as “{table}”"
    command = ("pixelfit", "predict", shlex.quote(model) if named else ".", *inputs)
    return Step(title, f"{detail} {place}, {what} and run:", ("confidence",), command)


def _cut_off(answers: Assessment | None) -> tuple[str, float]:
    """The lowest confidence at which answers are good enough, in words and as a number."""
    if answers is None:
        return "Take its answers as suggestions until it is measured.", 0
    for cut in cut_offs(answers):
        if cut.share >= LEAST_ACCEPTED and (cut.accuracy or 0) >= GOOD_ENOUGH:
            if not cut.confidence:
                return "Each answer comes with a confidence.", 0
            return (
                f"Answers at least {cut.confidence:.0%} sure were {percent(cut.share)} of all, and "
                f"{percent(cut.accuracy)} of them were right.",
                cut.confidence,
            )
    return (
        f"Take its answers as suggestions: few are sure enough to be right {GOOD_ENOUGH:.0%} of the time.",
        0,
    )


def _can_be_typed(word: str) -> bool:
    """Whether the page shows `word` exactly as it is."""
    return shortened(word, PATH_LENGTH) == word
