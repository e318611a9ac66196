"""What `train` and `evaluate` return, and the files that they save."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pixelfit.data.items import Skipped
from pixelfit.model import Model
from pixelfit.model.file import FILE_NAME, model_bytes
from pixelfit.report.contents import Report
from pixelfit.runtime.files import PathLike, write_together
from pixelfit.runtime.tables import csv_text, spreadsheet_bytes
from pixelfit.runtime.version import VERSION
from pixelfit.selection.candidates import Candidate
from pixelfit.selection.estimate import Estimate, Interval
from pixelfit.selection.select import Choice
from pixelfit.targets.assessment import Assessment

# Suspects listed: a tenth of the items, which is more than are mislabelled in most data, or this many.
MIN_SUSPECTS = 100
EVALUATION_FILES = ("evaluation.json", "evaluation.html")


@dataclass(frozen=True, repr=False)
class Result:
    """A trained model, and how it was chosen."""

    report: Report

    def __repr__(self) -> str:
        return (
            f"Result({self.best.model} on {self.best.features}, accuracy {self.accuracy or 'not measured'})"
        )

    @property
    def model(self) -> Model:
        return self.report.model

    @property
    def choice(self) -> Choice:
        assert self.report.choice is not None
        return self.report.choice

    @property
    def candidates(self) -> list[Candidate]:
        return self.choice.candidates

    @property
    def best(self) -> Candidate:
        return self.choice.best

    @property
    def accuracy(self) -> Interval | None:
        """What to expect on new items, or None if it is not measured. With several labels, the micro F1."""
        return None if self.choice.estimate is None else self.choice.estimate.headline.interval

    @property
    def test_accuracy(self) -> float | None:
        return None if self.report.test is None else self.report.test.figure

    def to_dict(self) -> dict[str, Any]:
        """The contents of `results.json`."""
        report, choice, scored, test = self.report, self.choice, self.report.scored, self.report.test
        names, figures = scored.items.names, choice.estimate.figures if choice.estimate else {}
        tested = test.scored.items.names if test else []
        return {
            **_summary(report),
            "seed": report.options["seed"],
            "options": report.options,
            "candidates": [candidate.to_dict() for candidate in self.candidates],
            "dropped": [dropped._asdict() for dropped in choice.dropped],
            "best": self.best.to_dict(),
            "metric": choice.metric,
            "accuracy": self.accuracy and asdict(self.accuracy),
            **{key: asdict(figures[key].interval) if figures else None for key in self.best.figures},
            "learning_curve": choice.curve and asdict(choice.curve),
            "test_accuracy": self.test_accuracy,
            "test_accuracy_without_shared": test and test.without_shared,
            "test_shared": [tested[row] for row in np.flatnonzero(test.overlap.shared).tolist()]
            if test
            else [],
            "test_copies": [
                {"item": tested[row], "copy_of": names[original]}
                for row, original in (test.overlap.copies.items() if test else ())
            ],
            "grouping": str(scored.grouping),
            **{
                key: [[names[row] for row in rows] for rows in sets]
                for key, sets in (
                    ("duplicates", scored.grouping.duplicates),
                    ("conflicts", scored.conflicts),
                    ("lookalikes", scored.grouping.lookalikes),
                )
            },
            "suspects": [] if scored.assessment is None else _suspects(scored.assessment),
        }

    def save(self, folder: PathLike) -> None:
        """Write the model, `results.json`, `out_of_fold.csv` and `report.html`. A failure keeps earlier ones.

        What was made from an earlier model in the folder goes with it.
        """
        files = {
            FILE_NAME: model_bytes(self.model),
            "results.json": _json(self.to_dict()),
            "out_of_fold.csv": spreadsheet_bytes(csv_text(self._out_of_fold())),
            "report.html": _page(self.report, Path(folder)),
        }
        write_together(Path(folder), files, remove=[*EVALUATION_FILES, *exports_of_model(Path(folder))])

    def _out_of_fold(self) -> Iterator[list[Any]]:
        scored, folds = self.report.scored, self.choice.folds
        yield ["item", "label", "fold", "group", "predicted", "confidence", *scored.classes]
        if (answers := scored.assessment) is None:
            return
        fold = folds.join(
            {number: np.full(len(places), number) for number, places in enumerate(folds.places)}
        )
        places = np.c_[fold, scored.grouping.groups[scored.rows]].tolist()
        shares = np.c_[answers.confidence, answers.probabilities].round(6)
        for row, item in enumerate(answers.items):
            label, predicted = answers.text(answers.y[row]), answers.text(answers.predicted[row])
            yield [item, label, *places[row], predicted, *shares[row].tolist()]


@dataclass(frozen=True, repr=False)
class Evaluation:
    """A model's score on a test set."""

    report: Report

    def __repr__(self) -> str:
        return f"Evaluation(accuracy {self.estimate.headline.interval}, {self.n_samples:,} items)"

    @property
    def estimate(self) -> Estimate:
        assert self.report.scored.estimate is not None
        return self.report.scored.estimate

    @property
    def accuracy(self) -> float:
        """With several labels an item, the micro-averaged F1."""
        return self.estimate.headline.interval.estimate

    @property
    def n_samples(self) -> int:
        """How many items were scored."""
        return len(self.report.scored.rows)

    @property
    def per_class(self) -> dict[str, dict[str, Any]]:
        return dict(_summary(self.report)["per_class"])

    @property
    def confusion(self) -> Any:
        """A row for each label and a column for each prediction, in the order of `per_class`."""
        return _summary(self.report)["confusion"]

    @property
    def skipped(self) -> tuple[Skipped, ...]:
        return self.report.skipped

    @property
    def trained_on(self) -> tuple[str, ...]:
        """The items that the model had learnt from, or copies of them."""
        return self.report.trained_on

    def to_dict(self) -> dict[str, Any]:
        """What `pixelfit evaluate --json` prints."""
        figures, headline = self.estimate.figures, self.estimate.headline.interval
        return {
            "accuracy": self.accuracy,
            "interval": [headline.low, headline.high],
            **{key: asdict(f.interval) if key == "f1" else f.interval.estimate for key, f in figures.items()},
            **_summary(self.report),
            "n_samples": self.n_samples,
            "trained_on": list(self.trained_on),
        }

    def save(self, folder: PathLike) -> None:
        """Write `evaluation.json` and `report.html`. Beside a training run, the page is `evaluation.html`."""
        results, beside_training = EVALUATION_FILES
        page = beside_training if (Path(folder) / "results.json").exists() else "report.html"
        write_together(Path(folder), {results: _json(self.to_dict()), page: _page(self.report, Path(folder))})


def exports_of_model(folder: Path) -> list[str]:
    """The ONNX files in `folder` that pixelfit exported from the model that is there now."""
    exports = sorted(folder.glob("*.onnx")) if (folder / FILE_NAME).is_file() else []
    if not exports:
        return []
    from pixelfit.export import is_export_of  # imports onnx

    return [file.name for file in exports if is_export_of(file, folder / FILE_NAME)]


def _summary(report: Report) -> dict[str, Any]:
    scored, reading = report.scored, report.reading
    answers, estimate = scored.assessment, scored.estimate
    return {
        "version": VERSION,
        "classes": scored.classes,
        "n_samples": len(scored.items),
        "n_scored": len(scored.rows),
        "data": {
            "sizes": reading.sizes,
            "counts": reading.counts,
            "columns": [r._asdict() for r in reading.roles],
        },
        "skipped": [skipped._asdict() for skipped in report.skipped],
        "notes": [*report.notes, *reading.notes],
        "baseline": estimate and estimate.headline.baseline,
        "beats_baseline": estimate and estimate.beats_baseline,
        "per_class": answers.per_class if answers else {},
        **(answers.summary() if answers else {"confusion": None}),
    }


def _suspects(answers: Assessment) -> list[dict[str, Any]]:
    return [
        {
            "item": answers.items[row],
            "label": answers.text(answers.y[row]),
            "predicted": answers.text(answers.predicted[row]),
            "confidence": float(answers.confidence[row]),
        }
        for row in answers.suspects[: max(MIN_SUSPECTS, len(answers.y) // 10)]
    ]


def _json(value: dict[str, Any]) -> bytes:
    return json.dumps(value, indent=1, allow_nan=False).encode() + b"\n"


def _page(report: Report, folder: Path) -> bytes:
    from pixelfit.report.page import render  # only when saving: it brings the template engine

    return render(report, folder).encode(errors="backslashreplace")
