"""A network's settings, and what "auto" means for each."""

from dataclasses import dataclass
from math import ceil, inf, sqrt
from numbers import Integral, Real
from typing import Any, Literal

from pixelfit.classifiers.task import ClassWeight
from pixelfit.nn.losses import cross_entropy, hinge
from pixelfit.optim.descent import OPTIMIZERS
from pixelfit.runtime.errors import InputError, check_choice

LOSSES = {"softmax": cross_entropy, "svm": hinge}


@dataclass(frozen=True)
class NetSettings:
    """Named as the parameters of `NetClassifier`, which describes them."""

    hidden_layer_sizes: tuple[int, ...] = (512,)
    loss: str = "softmax"
    alpha: float | Literal["auto"] = "auto"
    dropout: float = 0.0
    n_components: int | Literal["auto"] | None = "auto"
    solver: str = "adam"
    learning_rate: float | Literal["auto"] = "auto"
    learning_rate_decay: float | Literal["cosine"] = "cosine"
    batch_size: int | Literal["auto"] = "auto"
    max_iter: int | Literal["auto"] = "auto"
    weight_scale: float | None = None
    class_weight: ClassWeight = None
    random_state: int = 0

    def __post_init__(self) -> None:
        check_choice("loss", self.loss, LOSSES)
        check_choice("solver", self.solver, OPTIMIZERS)
        if not all(map(_is_count, self.hidden_layer_sizes)):
            raise InputError(
                f"hidden_layer_sizes is {self.hidden_layer_sizes!r}. Give whole numbers from 1 up."
            )
        for name, (words, allows, wanted) in _RANGES.items():
            value = getattr(self, name)
            if not (allows(value) if isinstance(value, Real) else value in words):
                raise InputError(f"{name} is {value!r}. Give {' or '.join([wanted, *map(repr, words)])}.")


def _is_count(value: Any) -> bool:
    return isinstance(value, Integral) and int(value) >= 1


_RANGES: dict[str, tuple[list[str | None], Any, str]] = {
    "alpha": (["auto"], lambda x: 0 <= x < inf, "a number from 0 up"),
    "dropout": ([], lambda x: 0 <= x < 1, "the share of units to drop, from 0 to under 1"),
    "n_components": (["auto", None], _is_count, "a whole number from 1 up"),
    "learning_rate": (["auto"], lambda x: 0 < x < inf, "a positive number"),
    "learning_rate_decay": (["cosine"], lambda x: 0 < x <= 1, "a factor above 0 and at most 1"),
    "batch_size": (["auto"], _is_count, "a whole number from 1 up"),
    "max_iter": (["auto"], _is_count, "a whole number of epochs from 1 up"),
    "weight_scale": ([None], lambda x: 0 < x < inf, "a positive number"),
}

BATCH_SIZES = (32, 256)  # between these, an epoch has BATCHES_PER_EPOCH steps
BATCHES_PER_EPOCH = 16
EPOCHS = 20
STEPS = (300, 8_000)  # a small set gets more than EPOCHS to reach the first; a large one, fewer
# A unit sums its inputs, so the rate that is safe falls with the root of their number. These are for one input.
RATES = {"adam": 0.05, "momentum": 0.5, "sgd": 2.0}
PRIOR = 10.0  # alpha times the number of rows: the penalty is a prior, which more rows outweigh


@dataclass(frozen=True)
class Plan:
    """The numbers that the settings come to, for one training set."""

    alpha: float
    rate: float
    batches: int  # in an epoch
    epochs: int


def plan(settings: NetSettings, rows: int, width: int) -> Plan:
    """Replace each "auto" by a number that suits `rows` training rows of `width` inputs."""
    size = _clamp(rows // BATCHES_PER_EPOCH, *BATCH_SIZES)
    batches = ceil(rows / _given(settings.batch_size, size))
    epochs = ceil(_clamp(EPOCHS * batches, *STEPS) / batches)
    return Plan(
        alpha=float(_given(settings.alpha, PRIOR / max(rows, 5000))),
        rate=float(_given(settings.learning_rate, RATES[settings.solver] / sqrt(max(width, 25)))),
        batches=batches,
        epochs=int(_given(settings.max_iter, epochs)),
    )


def _given(value: Any, automatic: float) -> Any:
    return automatic if value == "auto" else value


def _clamp(value: int, low: int, high: int) -> int:
    return max(low, min(value, high))
