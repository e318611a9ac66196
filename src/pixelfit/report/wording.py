"""How names, shares and settings are written on the page."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from pixelfit.classifiers.families import FAMILIES
from pixelfit.runtime.text import printable

# Longer text loses its middle. Together with the caps on every list, these bound the size of the page.
NAME_LENGTH = 60
PATH_LENGTH = 200
SENTENCE_LENGTH = 1000


def shortened(text: str, length: int = NAME_LENGTH) -> str:
    """At most `length` printable characters. Both ends stay, since names often differ only at one."""
    text = printable(text)
    return text if len(text) <= length else f"{text[: (length - 1) // 2]}…{text[-(length // 2) :]}"


def in_quotes(name: str) -> str:
    return f"“{shortened(name)}”"


def in_sentence(title: str) -> str:
    """A measure's title in the middle of a sentence, as in "micro F1"."""
    return title[0].lower() + title[1:]


def file_name(item: str) -> str:
    """The last part of a path, or "row 7" for an array's row number."""
    return f"row {item}" if item.isdecimal() else shortened(PurePath(item).name)


def percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.1%}"


def family_name(model: str) -> str:
    """The title of a family, or "Average"."""
    return FAMILIES[model].title if model in FAMILIES else model.capitalize()


def setting_name(name: str) -> str:
    return "k" if name == "n_neighbors" else name


def settings(params: Mapping[str, Any]) -> str:
    """As in "k 5, metric cosine". The seed is left out, and so is a temperature that nothing uses."""
    if "members" in params:  # of an average
        return _value(params["members"])
    idle = {"random_state"} if params.get("weights") == "softmax" else {"random_state", "temperature"}
    return ", ".join(f"{setting_name(name)}\xa0{_value(params[name])}" for name in params if name not in idle)


def rounded(value: float, digits: int = 3) -> str:
    """To `digits` significant digits, as in 0.00506, 2,520 and 1.6e+06."""
    text = f"{value:.{digits}g}"
    return f"{float(text):,g}" if abs(value) < 1e6 else text


def _value(value: Any) -> str:
    if isinstance(value, tuple):
        return "×".join(map(_value, value))
    if isinstance(value, list):
        return " + ".join(map(_value, value))
    return rounded(value) if isinstance(value, float) else str(value)
