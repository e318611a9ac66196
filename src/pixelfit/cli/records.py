"""Results as CSV or JSON lines, for a program or a spreadsheet."""

import csv
import json
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO, TypeAlias

import numpy as np

from pixelfit.model import Predictions
from pixelfit.runtime.errors import InputError, check_choice
from pixelfit.runtime.files import write_together
from pixelfit.runtime.tables import csv_text, spreadsheet_bytes
from pixelfit.runtime.text import label_names, quoted

Record: TypeAlias = dict[str, Any]

_FIRST = ("item", "label", "confidence", "unfamiliar")
_HEADINGS = re.compile(",".join(_FIRST) + r"(,label_\d+,confidence_\d+)*,model_label")
_UNRELATED = "exists, and is not a file of predictions as this version of pixelfit writes them"
_LONGEST_LINE = 1 << 20  # an unrelated file may have no line breaks at all


def choose_format(format: str | None, output: Path | None) -> str:
    """The format asked for, or the one that the file's name implies."""
    suffix = "" if output is None else output.suffix.lower()
    if format is None and suffix in (".json", ".tsv", ".xls", ".xlsx"):
        raise InputError(f"pixelfit does not write {suffix} tables. End the name in .csv or .jsonl.")
    format = format or ("jsonl" if suffix == ".jsonl" else "csv")
    check_choice("--format", format, ["csv", "jsonl"])
    return format


def prediction_records(predictions: Predictions, top: int) -> Iterator[Record]:
    """`item,label,confidence,unfamiliar`, the runners-up as `label_2,confidence_2`..., then `model_label`.

    `model_label` repeats `label`, so that a row which a person has corrected can be told from the rest.
    """
    names = label_names(predictions.classes)
    confidences, flags = predictions.confidence.tolist(), predictions.unfamiliar.tolist()
    for row, (item, label, chosen) in enumerate(
        zip(predictions.items, predictions.label_texts, predictions.chosen, strict=True)
    ):
        record = dict(zip(_FIRST, (item, label, round(confidences[row], 6), flags[row]), strict=True))
        if top > 1:
            shares = predictions.probabilities[row]
            others = [index for index in np.argsort(-shares, kind="stable").tolist() if index not in chosen]
            for rank in range(2, min(top, len(names)) + 1):
                index = others.pop(0) if others else None  # several labels may leave too few runners-up
                record[f"label_{rank}"] = "" if index is None else names[index]
                record[f"confidence_{rank}"] = None if index is None else round(float(shares[index]), 6)
        yield record | {"model_label": label}


def check_replaceable(output: Path) -> None:
    """Refuse an `output` that holds anything but predictions as `predict` wrote them."""
    if not output.is_file() or not output.stat().st_size:
        return
    try:
        with output.open(encoding="utf-8-sig", errors="surrogatepass", newline="") as file:
            fault = _why_not_replaceable(file)
    except (ValueError, csv.Error):
        fault = _UNRELATED
    except OSError as error:
        raise InputError(f"{output} cannot be read: {error.strerror}. Choose another name.") from error
    if fault:
        raise InputError(f"{output} {fault}, so it is not replaced. Choose another name, or delete it first.")


def _why_not_replaceable(file: TextIO) -> str | None:
    first = file.readline(_LONGEST_LINE)
    file.seek(0)
    if not first.startswith(("item,", '{"item"')):
        return _UNRELATED
    records = map(json.loads, file) if first.startswith("{") else csv.DictReader(file)
    record = None
    for record in records:
        if not isinstance(record, dict) or not _HEADINGS.fullmatch(",".join(map(str, record))):
            return _UNRELATED
        if record["label"] != record["model_label"]:
            return f"holds a corrected label, for {quoted([str(record['item'])])}"
        if record["unfamiliar"] not in (True, False, "true", "false") or first.endswith("\r\n"):
            return "has been saved by another program, and may hold a person's work"
    return None if record else _UNRELATED


def write_records(records: Iterable[Record], format: str, output: Path | None) -> None:
    """Write to the file `output`, or to standard output."""
    if format == "jsonl":
        text = "".join(json.dumps(record) + "\n" for record in records)
    else:
        text = csv_text(_rows(records), for_terminal=output is None and sys.stdout.isatty())
    if output is None:
        print(text, end="", flush=True)
    else:
        write_together(output.parent, {output.name: spreadsheet_bytes(text)})


def _rows(records: Iterable[Record]) -> Iterator[list[Any]]:
    for index, record in enumerate(records):
        if index == 0:
            yield list(record)
        yield list(record.values())
