"""Every option of a run, as one value."""

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field, fields
from typing import Any, Self

from pixelfit.classifiers.families import FAMILIES
from pixelfit.data.items import Request, as_list
from pixelfit.features import FeatureOptions
from pixelfit.runtime.errors import InputError, check_at_least, check_choice
from pixelfit.runtime.jobs import HERE, Compute, choose_compute

_INTERNAL = {"predicting", "published"}  # fields that a command sets for itself


@dataclass(frozen=True)
class SearchOptions:
    """How candidates are tried, and one is chosen."""

    models: tuple[str, ...] | None = None  # None is every family that suits the data
    folds: int = 5
    seed: int = 0
    limit: int | None = None
    metric: str = "auto"
    group_by: str | None = None
    recall: Mapping[str, float] = field(default_factory=dict)  # by class: the share of it to find

    def __post_init__(self) -> None:
        """Callers may give `models` as one string with commas, and `recall` as strings like "ill=0.9"."""
        if self.models is not None:
            object.__setattr__(self, "models", as_list(self.models))
            for name in self.models or [""]:
                check_choice("A model", name, FAMILIES)
        check_choice("metric", self.metric, ["auto", "accuracy", "balanced"])
        for name, least in (("folds", 2), ("seed", 0), ("limit", 2)):
            if name != "limit" or self.limit is not None:
                check_at_least(name, getattr(self, name), least)
                object.__setattr__(self, name, int(getattr(self, name)))  # JSON takes no NumPy integer
        if self.group_by is not None:
            check_choice("group_by", self.group_by, ["folder", "copies"])
        object.__setattr__(self, "recall", _read_recall(self.recall))


@dataclass(frozen=True)
class Settings:
    """How to read the data, what to make of images, how to search, and where to compute."""

    reading: Request = field(default_factory=Request)
    features: FeatureOptions = field(default_factory=FeatureOptions)
    search: SearchOptions = field(default_factory=SearchOptions)
    compute: Compute = HERE

    @classmethod
    def of(cls, *groups: type, device: str = "cpu", executor: Executor | None = None, **options: Any) -> Self:
        """From a function's keywords. Each is a field of one of the `groups` of options that it takes."""
        given: dict[type, dict[str, Any]] = {Request: {}, FeatureOptions: {}, SearchOptions: {}}
        homes = {
            option.name: group for group in groups for option in fields(group) if option.name not in _INTERNAL
        }
        for name, value in options.items():
            if name not in homes:
                raise TypeError(f"There is no option {name!r} here. The options are: {', '.join(homes)}.")
            given[homes[name]][name] = value
        reading, features, search = (group(**values) for group, values in given.items())
        return cls(reading, features, search, choose_compute(device, executor))

    def to_dict(self) -> dict[str, Any]:
        """The options that can change a result, as keywords of `train`."""
        options = (
            vars(self.reading) | vars(self.features) | vars(self.search) | {"device": self.compute.device}
        )
        return {name: _plain(value) for name, value in options.items() if name not in _INTERNAL}


def _read_recall(given: Any) -> dict[str, float]:
    texts = [given] if isinstance(given, str) else given or ()
    pairs = (
        given.items() if isinstance(given, Mapping) else (str(text).rpartition("=")[::2] for text in texts)
    )
    recall = {}
    for name, share in pairs:
        try:
            recall[str(name)] = float(share)
            if name == "" or not 0 < float(share) <= 1:
                raise ValueError
        except (TypeError, ValueError):
            raise InputError(
                f"recall is {given!r}. Give a class and the share of it to find, above 0 and at most 1, "
                "as in ill=0.9."
            ) from None
    return recall


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(element) for element in value]
    if hasattr(value, "item"):  # a NumPy number
        return value.item()
    return value if isinstance(value, str | int | float | dict | None) else str(value)
