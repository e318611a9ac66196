"""The whole page, as one file that asks for nothing else."""

from functools import cache
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from pixelfit.report import wording
from pixelfit.report.advice import next_steps, noun
from pixelfit.report.candidates import loss_chart, ranking, sweeps
from pixelfit.report.confusion import confusion
from pixelfit.report.contents import Report
from pixelfit.report.gallery import gallery
from pixelfit.report.pictures import weight_pictures
from pixelfit.report.reliability import cut_offs, reliability_chart
from pixelfit.runtime.text import counted, printable
from pixelfit.targets.assessment import ClassAssessment


def render(report: Report, folder: Path) -> str:
    """The text of `report.html`, to be saved as UTF-8."""
    trials = report.choice
    if not isinstance(report.scored.assessment, ClassAssessment):
        return _templates().get_template("figures.html").render(report=report)
    parts = {"Cross-validation" if trials else "Test set": report.scored.assessment}
    if report.test:
        parts["Test set"] = report.test.scored.assessment
    classes, items = confusion(report.scored.assessment), gallery(report)
    leaders, others = ranking(trials) if trials else ([], [])
    page = _templates().get_template("page.html")
    return page.render(
        report=report,
        answers=report.scored.assessment,
        estimate=report.scored.estimate,
        noun=noun(report),
        steps=next_steps(report, classes, items),
        leaders=leaders,
        others=others,
        sweeps=sweeps(trials) if trials else [],
        loss=loss_chart(report.model) if trials else None,
        confusion=classes,
        gallery=items,
        reliability=reliability_chart(parts),
        cut_offs={name: cut_offs(answers) for name, answers in parts.items()},
        weights=weight_pictures(report.model),
        holds_rows=report.model.holds_training_rows,
    )


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("pixelfit.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_as_text,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "counted": counted,
        "family": wording.family_name,
        "name": wording.shortened,
        "number": "{:,}".format,
        "path": lambda text: wording.shortened(text, wording.PATH_LENGTH),
        "percent": wording.percent,
        "sentence": lambda text: wording.shortened(text, wording.SENTENCE_LENGTH),
        "settings": wording.settings,
        "tail": wording.file_name,
    }
    return templates


def _as_text(value: object) -> object:
    """Escaping leaves controls and undecodable bytes as they are, and UTF-8 cannot hold the latter."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
