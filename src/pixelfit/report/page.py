"""The whole page, as one file that asks for nothing else."""

import base64
import re
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from pixelfit.report import wording
from pixelfit.report.advice import next_steps
from pixelfit.report.candidates import loss_charts, ranking, sweeps
from pixelfit.report.charts import COLOURS, Chart
from pixelfit.report.contents import Report
from pixelfit.report.copies import repeats
from pixelfit.report.findings import findings_of
from pixelfit.report.gallery import decode_pictures, gallery_of
from pixelfit.report.heat_maps import explained
from pixelfit.report.learning import outlook
from pixelfit.report.paths import features_name, short_paths
from pixelfit.report.reliability import cut_offs, reliability_chart
from pixelfit.runtime.text import counted, printable
from pixelfit.runtime.version import VERSION


def render(report: Report, folder: Path) -> str:
    """The text of the page that will be saved in `folder`, as UTF-8."""
    values, templates = _values(report, folder), _templates()
    sections = {
        name: templates.get_template(f"sections/{name}.html").make_module(values)
        for name in values["findings"].sections
    }
    shown = {name: section for name, section in sections.items() if str(section).strip()}
    return templates.get_template("page.html").render(values, sections=shown)


def _values(report: Report, folder: Path) -> dict[str, Any]:
    """All that the templates may use."""
    paths = short_paths(report)
    gallery = gallery_of(report, paths)
    findings, choice, estimate = findings_of(report, gallery), report.choice, report.main.estimate
    repeated = repeats(report, gallery)
    decode_pictures([repeated, findings.to_explain, *findings.values.values()])
    searched = choice if choice and choice.estimate else None
    measure = estimate.headline.title if estimate else ""
    prospects = outlook(searched.curve, measure, report.noun) if searched else None
    return findings.values | {
        "version": VERSION,
        "report": report,
        "noun": report.noun,
        "estimate": estimate,
        "paths": paths,
        "gallery": gallery,
        "findings": findings,
        "repeats": repeated,
        "steps": next_steps(report, findings, prospects, folder),
        "heat_maps": [explained(report.model, answers) for answers in findings.to_explain],
        "outlook": prospects,
        "reliability": reliability_chart(report.measured),
        "cut_offs": {name: cut_offs(part.answers) for name, part in report.measured.items()},
        "ranking": searched and ranking(searched),
        "charts": [*sweeps(searched, measure), *loss_charts(report.model)] if searched else [],
    }


def _svg_file(chart: Chart) -> str:
    """The chart as a file of its own, in an address that a link can save."""
    text = _templates().get_template("chart.svg").render(chart=chart, colours=COLOURS)
    return f"data:image/svg+xml;base64,{base64.b64encode(text.encode()).decode()}"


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
        "features": features_name,
        "in_sentence": wording.in_sentence,
        "name": wording.shortened,
        "number": "{:,}".format,
        "percent": wording.percent,
        "settings": wording.settings,
        "slug": lambda title: "-".join(re.findall(r"\w+", title.lower())) or "chart",
        "svg_file": _svg_file,
        "tail": wording.file_name,
    }
    return templates


def _as_text(value: object) -> object:
    """Escaping leaves controls and undecodable bytes as they are, and UTF-8 cannot hold the latter."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
