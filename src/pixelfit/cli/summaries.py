"""Results as tables and sentences, for a person."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from pixelfit.cli.remarks import remark, remark_skipped
from pixelfit.data.items import Dataset
from pixelfit.runtime.text import counted, printable

if TYPE_CHECKING:
    from pixelfit.report.contents import Scored
    from pixelfit.selection.estimate import Estimate
    from pixelfit.workflow.outcomes import Evaluation, Result
    from pixelfit.workflow.probe import Probe

PROMISING = 0.15  # a lead over the baseline that more items would probably bear out


def print_result(result: "Result", folder: Path) -> None:
    """A test figure that is not as expected; then the best candidate of each family, and what to expect."""
    from pixelfit.selection.candidates import leaders  # imports SciPy

    report, best, estimate = result.report, result.best, result.choice.estimate
    warning = report.test and report.test.warning
    if warning:
        _say(warning)
    if estimate is not None:
        rows = []
        for c in leaders(result.candidates, best):
            headline, *others = map(_percent, c.figures.values())
            spread = f"{headline} ± {100 * np.std(c.fold_accuracy):.1f}"
            rows.append((c.seen_through, c.model, _params(c.params), spread, *others))
        titles = [
            figure.title.lower().replace("f1", "F1").removesuffix(" accuracy")
            for figure in estimate.figures.values()
        ]
        _table(["features", "model", "best settings", *titles], rows, figures=len(titles))
    _say(f"Chose {best.model} on {best.seen_through}, of {counted(len(result.candidates), 'candidate')}.")
    if estimate is not None and any(candidate.merit > best.merit for candidate in result.candidates):
        _say("Another scored higher, but the choice also goes by how good the probabilities are.")
    if estimate is None:
        _say("Accuracy to expect: not measured")
    else:
        _say(f"{estimate.headline.title} to expect: {estimate.headline.interval}")
        _compare(estimate, report.scored)
    if (test := report.test) and (tested := test.scored.estimate):
        title = tested.headline.title
        _say(
            f"Test {title[0].lower()}{title[1:]}: {test.figure:.1%} on "
            f"{counted(len(test.scored.rows), 'item')}"
        )
    remark_skipped(report.skipped, most=20)
    for sentence in report.notes[bool(warning) :]:
        remark(sentence)
    pictures = (
        "" if report.scored.table.thumbnails is None else " The report holds thumbnails of your images."
    )
    remark(f"Saved model.safetensors, results.json, out_of_fold.csv and report.html in {folder}.{pictures}")


def print_evaluation(evaluation: "Evaluation", as_json: bool) -> None:
    """Each class's precision and recall, then the accuracy."""
    remark_skipped(evaluation.skipped)
    for sentence in evaluation.report.notes:
        remark(sentence)
    if as_json:
        return print(json.dumps(evaluation.to_dict()), flush=True)
    rows = (
        (name, _percent(of["precision"]), _percent(of["recall"]), f"{of['support']:,}")
        for name, of in evaluation.per_class.items()
    )
    _table(["class", "precision", "recall", "items"], rows, figures=3)
    headline = evaluation.estimate.headline
    _say(f"{headline.title}: {headline.interval} on {counted(evaluation.n_samples, 'item')}")
    return _compare(evaluation.estimate, evaluation.report.scored)


def print_probe(probe: "Probe", as_json: bool) -> None:
    """One line for each data set, kind of features, setting and number of shots."""
    if as_json:
        return print(json.dumps(probe.to_dict()), flush=True)
    rows = (
        (
            *(row.data, row.features, _params(row.params), str(row.shots or "all")),
            *map(
                _percent, (row.top1, row.top5, row.balanced), (row.top1_std, row.top5_std, row.balanced_std)
            ),
        )
        for row in probe.results
    )
    return _table(
        ["data", "features", probe.protocol, "shots", "top-1", "top-5", "balanced"], rows, figures=4
    )


def print_embedded(dataset: Dataset, folder: Path) -> None:
    """What `embed` wrote."""
    parts = dataset.parts.values()
    remark_skipped([skipped for part in parts for skipped in part.skipped])
    width = np.asarray(dataset.train.inputs).shape[1]
    _say(f"Wrote {counted(sum(map(len, parts)), 'row')} of {counted(width, 'feature')} to {folder}.")


def _compare(estimate: "Estimate", scored: "Scored") -> None:
    headline, *others = estimate.figures.values()
    for figure in others:
        _say(f"{figure.title}: {figure.interval}")
    if scored.assessment and (mean := scored.assessment.summary().get("mean_average_precision")):
        _say(f"Mean average precision: {mean:.3f}")
    baselines = "".join(f"; {figure.title.lower()} {figure.baseline:.1%}" for figure in others)
    _say(f"Baseline, always giving the commonest answer: {headline.baseline:.1%}{baselines}")
    if estimate.beats_baseline:
        return
    if max(figure.interval.estimate - figure.baseline for figure in estimate.figures.values()) > PROMISING:
        _say(
            "The interval reaches down to the baseline: these are too few items to show that the model has "
            "skill."
        )
    else:
        _say("The model does not beat the baseline: on this evidence it is no better than guessing.")


def _table(header: Sequence[str], rows: Iterable[Sequence[str]], figures: int) -> None:
    """The last `figures` columns hold numbers."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for place, name in enumerate(header, -len(header)):
        number = place >= -figures
        table.add_column(name, justify="right" if number else "left", no_wrap=number, overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console = Console()
    if not console.is_terminal:  # a file or a pipe has no edge to wrap at
        console.width = 10_000
    with console.capture() as drawn:
        console.print(table)
    print("\n".join(line.rstrip() for line in drawn.get().splitlines()), flush=True)


def _params(params: dict[str, Any]) -> str:
    def short(value: Any) -> str:
        if isinstance(value, list | tuple):
            return ",".join(map(short, value))
        return f"{value:.3g}" if isinstance(value, float) else str(value)

    return " ".join(f"{name}={short(value)}" for name, value in params.items())


def _percent(share: float | None, deviation: float | None = None) -> str:
    return (
        "–" if share is None else f"{share:.1%}" + ("" if deviation is None else f" ± {100 * deviation:.1f}")
    )


def _say(text: str) -> None:
    print(printable(text), flush=True)
