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
    from pixelfit.selection.estimate import Estimate
    from pixelfit.workflow.outcomes import Evaluation, Result
    from pixelfit.workflow.probe import Probe


def print_result(result: "Result", folder: Path) -> None:
    """The best candidate of each family on each kind of features, then what to expect of the chosen one."""
    report, estimate = result.report, result.report.scored.estimate
    ranked = sorted(result.candidates, key=lambda candidate: -candidate.merit(estimate.metric))
    rows: dict[tuple[str, str], Sequence[str]] = {}
    for c in ranked:
        figures = f"{c.accuracy:.1%} ± {100 * np.std(c.fold_accuracy):.1f}", f"{c.balanced_accuracy:.1%}"
        rows.setdefault((c.features, c.model), (c.features, c.model, _params(c.params), *figures))
    _table(["features", "model", "best settings", "accuracy", "balanced"], rows.values(), figures=2)
    _say(f"Chose {result.best.model} on {result.best.features}, of {counted(len(ranked), 'candidate')}.")
    _say(f"Accuracy to expect: {estimate.accuracy}")
    _compare(estimate)
    if report.test is not None:
        _say(f"Test accuracy: {result.test_accuracy:.1%} on {counted(len(report.test.rows), 'item')}")
    remark_skipped(report.skipped, most=20)
    for sentence in report.notes:
        remark(sentence)
    pictures = "" if report.scored.rows.thumbnails is None else " The report holds thumbnails of your images."
    remark(f"Saved model.safetensors, results.json and report.html in {folder}.{pictures}")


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
    estimate = evaluation.report.scored.estimate
    _say(f"Accuracy: {estimate.accuracy} on {counted(evaluation.n_samples, 'item')}")
    return _compare(estimate)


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
    parts = [part for part in (dataset.train, dataset.test) if part is not None]
    remark_skipped([skipped for part in parts for skipped in part.skipped])
    width = np.asarray(dataset.train.inputs).shape[1]
    _say(f"Wrote {counted(sum(map(len, parts)), 'row')} of {counted(width, 'feature')} to {folder}.")


def _compare(estimate: "Estimate") -> None:
    _say(f"Balanced accuracy: {estimate.balanced}")
    baseline = f"Baseline, always guessing the largest class: {estimate.baseline:.1%}"
    if estimate.metric == "balanced":
        baseline += f", or {estimate.chance:.1%} balanced, which is the one to beat"
    _say(baseline)
    if not estimate.beats_baseline:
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
