"""Reading an extractor's description, which may come from anybody's file, one checked field at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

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
    return lambda values: (
        isinstance(values, list)
        and len(values) == count
        and all(type(value) in (int, float) and abs(value) < 1e300 for value in values)
    )


def is_text(value: Any) -> bool:
    """Whether `value` could be a name or a path."""
    return isinstance(value, str) and 0 < len(value) < 4096 and "\0" not in value


def essentials(description: dict[str, Any]) -> dict[str, Any]:
    """A description without where its weights lay, what they were called, and the units of its arrays."""
    return {key: value for key, value in description.items() if key not in ("path", "name", "value_range")}
