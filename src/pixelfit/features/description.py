"""Reading an extractor's description, which may come from anybody's file, one checked field at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from pixelfit.data.images.levels import BYTES, CONVENTIONS
from pixelfit.runtime.errors import InputError

VERSION = 2  # of descriptions. A change to the features that one stands for needs a new version.
MOST_FEATURES = 1 << 26

Check: TypeAlias = Callable[[Any], bool]


@dataclass(frozen=True)
class Fields:
    """The JSON object of a description."""

    values: Any

    def get(self, key: str, is_valid: Check, default: Any = ...) -> Any:
        """The value at `key`. A field that earlier versions lack has a `default`."""
        if isinstance(self.values, dict) and key not in self.values and default is not ...:
            return default
        value = self.values.get(key, ...) if isinstance(self.values, dict) else ...
        if value is ... or not is_valid(value):
            found = "is missing" if value is ... else f"cannot be {value!r:.80}"
            raise InputError(f"The description of the features is not valid: its {key} {found}.")
        return value

    def inside(self, key: str) -> "Fields":
        """The object at `key`."""
        return Fields(self.get(key, lambda value: isinstance(value, dict)))


def integer(most: float) -> Check:
    """A whole number from 1 to `most`."""
    return lambda value: type(value) is int and 1 <= value <= most


def among(*choices: object) -> Check:
    """One of `choices`, in its very type."""
    return lambda value: any(type(value) is type(choice) and value == choice for choice in choices)


def numbers(count: int) -> Check:
    """A list of `count` finite numbers."""
    return lambda values: isinstance(values, list) and len(values) == count and all(map(is_number, values))


def optional(is_valid: Check) -> Check:
    """Null, or a value that is valid."""
    return lambda value: value is None or is_valid(value)


def is_number(value: Any) -> bool:
    """Whether `value` is a finite number."""
    return type(value) in (int, float) and abs(value) < 1e300


def is_text(value: Any) -> bool:
    """Whether `value` could be a name or a path."""
    return isinstance(value, str) and 0 < len(value) < 4096 and "\0" not in value


def essentials(description: dict[str, Any]) -> dict[str, Any]:
    """What two descriptions must share for their vectors to be alike.

    That leaves out where the weights lay, what they were called, which usual units the photos came in, and
    how large ones were reduced, which moves a frame by a fraction of a grey level.
    """
    left_out = ("path", "name", "value_range", "white_level")
    kept = {key: value for key, value in description.items() if key not in left_out}
    if "framing" not in kept:
        return kept
    levels = kept.get("levels") or {"black": 0, "white": description["white_level"] or 255, "bands": None}
    ends = levels["black"], levels["white"]
    return kept | {
        "framing": {key: value for key, value in kept["framing"].items() if key != "exact"},
        "levels": BYTES if ends in CONVENTIONS else ends,
        "bands": levels["bands"],
    }
