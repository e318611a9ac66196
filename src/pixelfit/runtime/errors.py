"""The one error that blames the input or the call rather than the program, and the checks of settings."""

from collections.abc import Callable, Collection
from importlib import import_module
from math import inf
from numbers import Integral, Real
from types import ModuleType
from typing import Any, NamedTuple


class InputError(ValueError):
    """Says what was found, where, and what to do. The command line prints it and exits with status 2."""


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Refuse a `value` of the setting `name` that is not among `choices`."""
    if value not in list(choices):
        raise InputError(f"{name} is {value!r}. Choose from: {', '.join(map(str, choices))}.")


class Allowed(NamedTuple):
    """The numbers that a setting may take."""

    test: Callable[[Any], bool]
    in_words: str


def whole_from(least: int) -> Allowed:
    """The whole numbers from `least` up."""
    return Allowed(lambda x: isinstance(x, Integral) and int(x) >= least, f"a whole number, at least {least}")


COUNT = whole_from(1)
POSITIVE = Allowed(lambda x: 0 < x < inf, "a positive number")


def check_number(name: str, value: object, allowed: Allowed, *words: str | None) -> None:
    """Refuse a `value` of the setting `name` that is neither an `allowed` number nor one of `words`."""
    is_word = isinstance(value, str | None) and value in words
    if not (is_word or (isinstance(value, Real) and allowed.test(value))):
        wanted = ", or ".join([allowed.in_words, *map(repr, words)])
        raise InputError(f"{name} is {value!r}. It must be {wanted}.")


def check_at_least(name: str, value: object, least: int) -> None:
    """Refuse a `value` of the setting `name` that is not a whole number from `least` up."""
    check_number(name, value, whole_from(least))


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"{purpose} needs {module}, which is not installed. "
            f'In your copy of pixelfit, run: pip install ".[{extra}]"'
        ) from error
