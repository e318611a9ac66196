"""The one error that blames the input or the call rather than the program."""

from collections.abc import Collection
from importlib import import_module
from numbers import Integral
from types import ModuleType


class InputError(ValueError):
    """Says what was found, where, and what to do. The command line prints it and exits with status 2."""


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Refuse a `value` of the setting `name` that is not among `choices`."""
    if value not in list(choices):
        raise InputError(f"{name} is {value!r}. Choose from: {', '.join(map(str, choices))}.")


def check_at_least(name: str, value: object, least: int) -> None:
    """Refuse a `value` of the setting `name` that is not a whole number from `least` up."""
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} is {value!r}. It must be a whole number, at least {least}.")


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"{purpose} needs {module}, which is not installed. "
            f'In your copy of pixelfit, run: pip install ".[{extra}]"'
        ) from error
