"""A network's settings, and what "auto" means for each."""

from dataclasses import dataclass, field
from math import ceil, inf, sqrt
from typing import Any, Literal

from pixelfit.classifiers.minibatch import Plan
from pixelfit.classifiers.task import ClassWeight
from pixelfit.optim.descent import OPTIMIZERS
from pixelfit.runtime.errors import (
    COUNT,
    POSITIVE,
    Allowed,
    InputError,
    check_at_least,
    check_choice,
    check_number,
)

LOSSES = ("softmax", "svm")
_PENALTY = Allowed(lambda x: 0 <= x < inf, "a number from 0 up")
_DROPOUT = Allowed(lambda x: 0 <= x < 1, "the share of units to drop, from 0 to under 1")
_DECAY = Allowed(lambda x: 0 < x <= 1, "a factor above 0 and at most 1")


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
    random_state: int = field(default=0, metadata={"listed": True})

    def __post_init__(self) -> None:
        check_choice("loss", self.loss, LOSSES)
        check_choice("solver", self.solver, OPTIMIZERS)
        check_at_least("random_state", self.random_state, 0)
        if not all(map(COUNT.test, sizes := self.hidden_layer_sizes)):
            raise InputError(f"hidden_layer_sizes is {sizes!r}. Give whole numbers from 1 up.")
        check_number("alpha", self.alpha, _PENALTY, "auto")
        check_number("dropout", self.dropout, _DROPOUT)
        check_number("n_components", self.n_components, COUNT, "auto", None)
        check_number("learning_rate", self.learning_rate, POSITIVE, "auto")
        check_number("learning_rate_decay", self.learning_rate_decay, _DECAY, "cosine")
        check_number("batch_size", self.batch_size, COUNT, "auto")
        check_number("max_iter", self.max_iter, COUNT, "auto")
        check_number("weight_scale", self.weight_scale, POSITIVE, None)

    @property
    def scaled(self) -> bool:
        """Whether columns are scaled. A `weight_scale` for the input itself is in the input's own units."""
        return self.n_components is not None or self.weight_scale is None


# These rules of thumb held on tables, handwritten digits, and CIFAR-10's pixels and HOG features.
BATCH_SIZES = (32, 256)  # the limits of a batch; within them, it is sized for BATCHES_PER_EPOCH steps
BATCHES_PER_EPOCH = 32
MIN_STEPS = 300
# The steps grow with the root of the rows, so more rows get fewer epochs: 14 at 40,000 rows, 3 at a million.
STEPS_PER_ROOT_ROW = 11
# A unit sums its inputs, so each rate is divided by the root of their number, or of MIN_WIDTH if larger.
RATES = {"adam": 0.1, "momentum": 1.0, "sgd": 3.0}
MIN_WIDTH = 100
# Alpha falls beyond FEW_ROWS, since more rows overfit less, and beyond FEW_CLASSES, which need more weights.
MAX_ALPHA = 2e-3
FEW_ROWS, FEW_CLASSES = 10_000, 10


def plan(settings: NetSettings, rows: int, width: int, classes: int) -> Plan:
    """Replace each "auto" by a number that suits `rows` training rows of `width` inputs."""
    size = min(max(rows // BATCHES_PER_EPOCH, BATCH_SIZES[0]), BATCH_SIZES[1])
    batches = ceil(rows / _given(settings.batch_size, size))
    steps = max(MIN_STEPS, STEPS_PER_ROOT_ROW * sqrt(rows))
    alpha = MAX_ALPHA / sqrt(max(rows / FEW_ROWS, 1)) / max(classes / FEW_CLASSES, 1)
    return Plan(
        alpha=float(_given(settings.alpha, alpha)),
        rate=float(_given(settings.learning_rate, RATES[settings.solver] / sqrt(max(width, MIN_WIDTH)))),
        batches=batches,
        epochs=int(_given(settings.max_iter, ceil(steps / min(batches, ceil(rows / size))))),
    )


def _given(value: Any, automatic: float) -> Any:
    return automatic if value == "auto" else value
