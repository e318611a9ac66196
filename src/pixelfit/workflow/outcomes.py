"""What `train` and `evaluate` return, and the files that they save."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pixelfit.data.items import Skipped
from pixelfit.model import Model
from pixelfit.model.file import FILE_NAME, model_bytes
from pixelfit.report.contents import Report
from pixelfit.runtime.files import PathLike, write_together
from pixelfit.selection.estimate import Interval
from pixelfit.selection.search import Candidate, Trials

# Suspects listed: a tenth of the items, which is more than are mislabelled in most data, or this many.
MIN_SUSPECTS = 100


@dataclass(frozen=True, repr=False)
class Result:
    """A trained model, and how it was chosen."""

    report: Report

    def __repr__(self) -> str:
        return f"Result({self.best.model} on {self.best.features}, accuracy {self.accuracy})"

    @property
    def model(self) -> Model:
        return self.report.model

    @property
    def candidates(self) -> list[Candidate]:
        return self._trials.candidates

    @property
    def best(self) -> Candidate:
        return self._trials.best

    @property
    def accuracy(self) -> Interval:
        """What to expect on new items."""
        return self.report.scored.estimate.accuracy

    @property
    def test_accuracy(self) -> float | None:
        return None if self.report.test is None else self.report.test.assessment.accuracy

    def to_dict(self) -> dict[str, Any]:
        """The contents of `results.json`."""
        scored, test = self.report.scored, self.report.test
        seen, duplicates = scored.assessment, scored.grouping.duplicates
        return {
            **_summary(self.report),
            "candidates": [candidate.to_dict() for candidate in self.candidates],
            "best": self.best.to_dict(),
            "metric": scored.estimate.metric,
            "accuracy": asdict(self.accuracy),
            "balanced_accuracy": asdict(scored.estimate.balanced),
            "test_accuracy": self.test_accuracy,
            "grouping": str(scored.grouping),
            "duplicates": [[seen.items[row] for row in rows] for rows in duplicates],
            "conflicts": [
                [seen.items[row] for row in rows] for rows in duplicates if len(set(seen.y[rows])) > 1
            ],
            "test_copies": [
                {"item": test.rows.items[row], "copy_of": seen.items[original]}
                for row, original in self.report.test_copies
                if test is not None
            ],
            "suspects": [
                {
                    "item": seen.items[row],
                    "label": seen.classes[seen.y[row]],
                    "predicted": seen.classes[seen.predicted[row]],
                    "confidence": float(seen.confidence[row]),
                }
                for row in seen.suspects[: max(MIN_SUSPECTS, len(seen.y) // 10)]
            ],
        }

    def save(self, folder: PathLike) -> None:
        """Write `model.safetensors`, `results.json` and `report.html`. A failure keeps earlier ones."""
        files = {"results.json": _json(self.to_dict()), "report.html": _page(self.report)}
        write_together(Path(folder), {FILE_NAME: model_bytes(self.model), **files})

    @property
    def _trials(self) -> Trials:
        assert self.report.trials is not None
        return self.report.trials


@dataclass(frozen=True, repr=False)
class Evaluation:
    """A model's score on a test set."""

    report: Report

    def __repr__(self) -> str:
        return f"Evaluation(accuracy {self.report.scored.estimate.accuracy}, {self.n_samples:,} items)"

    @property
    def accuracy(self) -> float:
        return self.report.scored.assessment.accuracy

    @property
    def n_samples(self) -> int:
        return len(self.report.scored.rows)

    @property
    def per_class(self) -> dict[str, dict[str, Any]]:
        return self.report.scored.assessment.per_class

    @property
    def confusion(self) -> list[list[int]]:
        """A row for each label and a column for each prediction, in the order of `per_class`."""
        return list(self.report.scored.assessment.confusion.tolist())

    @property
    def skipped(self) -> tuple[Skipped, ...]:
        return self.report.skipped

    def to_dict(self) -> dict[str, Any]:
        """What `pixelfit evaluate --json` prints."""
        estimate = self.report.scored.estimate
        return {
            "accuracy": self.accuracy,
            "interval": [estimate.accuracy.low, estimate.accuracy.high],
            "balanced_accuracy": estimate.balanced.estimate,
            **_summary(self.report),
            "confusion": self.confusion,
        }

    def save(self, folder: PathLike) -> None:
        """Write `evaluation.json` and `report.html`. Beside a training run, the page is `evaluation.html`."""
        page = "evaluation.html" if (Path(folder) / "results.json").exists() else "report.html"
        write_together(Path(folder), {"evaluation.json": _json(self.to_dict()), page: _page(self.report)})


def _summary(report: Report) -> dict[str, Any]:
    scored = report.scored
    return {
        "classes": scored.assessment.classes,
        "n_samples": len(scored.rows),
        "skipped": [skipped._asdict() for skipped in report.skipped],
        "notes": list(report.notes),
        "baseline": scored.estimate.baseline,
        "beats_baseline": scored.estimate.beats_baseline,
        "per_class": scored.assessment.per_class,
    }


def _json(value: dict[str, Any]) -> bytes:
    return json.dumps(value, indent=1, allow_nan=False).encode() + b"\n"


def _page(report: Report) -> bytes:
    from pixelfit.report import render  # only when saving: it brings the template engine

    return render(report).encode(errors="backslashreplace")
