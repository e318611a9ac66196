"""Results as CSV or JSON lines, for a program or a spreadsheet."""

import csv
import io
import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from pixelfit.model import Predictions
from pixelfit.model.labels import label_names
from pixelfit.runtime.errors import InputError, check_choice
from pixelfit.runtime.files import write_together
from pixelfit.runtime.text import printable, quote_cell

Record: TypeAlias = dict[str, Any]


def choose_format(format: str | None, output: Path | None) -> str:
    """The format asked for, or the one that the file's name implies."""
    suffix = "" if output is None else output.suffix.lower()
    if format is None and suffix in (".json", ".tsv", ".xls", ".xlsx"):
        raise InputError(f"pixelfit does not write {suffix} tables. End the name in .csv or .jsonl.")
    format = format or ("jsonl" if suffix == ".jsonl" else "csv")
    check_choice("--format", format, ["csv", "jsonl"])
    return format


def prediction_records(predictions: Predictions, top: int) -> Iterator[Record]:
    """`item,label,confidence,unfamiliar`, then `label_2,confidence_2` and so on up to `top`."""
    names = label_names(predictions.classes)
    ranked = np.argsort(-predictions.probabilities, axis=1, kind="stable")[:, :top]
    shares = np.take_along_axis(predictions.probabilities, ranked, axis=1).round(6).tolist()
    for item, classes, share, flag in zip(
        predictions.items, ranked.tolist(), shares, predictions.unfamiliar.tolist(), strict=True
    ):
        record = {"item": item, "label": names[classes[0]], "confidence": share[0], "unfamiliar": flag}
        for rank in range(1, len(classes)):
            record |= {f"label_{rank + 1}": names[classes[rank]], f"confidence_{rank + 1}": share[rank]}
        yield record


def write_records(records: Iterable[Record], format: str, output: Path | None) -> None:
    """Write to the file `output`, or to standard output."""
    if format == "jsonl":
        text = "".join(json.dumps(record) + "\n" for record in records)
    else:
        text = _csv(records, for_terminal=output is None and sys.stdout.isatty())
    if output is None:
        print(text, end="", flush=True)
    else:  # Excel reads a CSV as UTF-8 only if it starts with a byte-order mark
        encoding = "ascii" if text.isascii() else "utf-8-sig"
        write_together(output.parent, {output.name: text.encode(encoding, "surrogatepass")})


def _csv(records: Iterable[Record], for_terminal: bool) -> str:
    def cell(value: Any) -> Any:
        if isinstance(value, str):
            return printable(quote_cell(value)) if for_terminal else quote_cell(value)
        return json.dumps(value) if isinstance(value, bool | dict) else value

    text = io.StringIO()
    plain = csv.writer(text, lineterminator="\n")
    quoted = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_ALL)
    for index, record in enumerate(records):
        if index == 0:
            plain.writerow(record)
        cells = [cell(value) for value in record.values()]
        # Some spreadsheets start a new cell at these, and would run what follows.
        splits = any(isinstance(c, str) and (";" in c or "\t" in c or "\r" in c) for c in cells)
        (quoted if splits else plain).writerow(cells)
    return text.getvalue()
