"""An attention head's settings, and how long it trains."""

from dataclasses import dataclass, field
from math import ceil, sqrt
from typing import Literal

from pixelfit.classifiers.task import ClassWeight

BATCH_SIZE = 32
MIN_STEPS = 300
STEPS_PER_ROOT_IMAGE = 18


@dataclass(frozen=True)
class AttentionSettings:
    """The defaults had the least cross-validated loss on photos of leaves, cartons and land from above."""

    n_queries: int = field(default=12, metadata={"listed": True})
    n_tokens: int = 64  # of each image, drawn afresh at each step. Scoring reads them all
    alpha: float = 0.01
    learning_rate: float = 5e-4
    max_iter: int | Literal["auto"] = "auto"  # epochs
    class_weight: ClassWeight = None
    random_state: int = field(default=0, metadata={"listed": True})


def batches_per_epoch(images: int) -> int:
    return ceil(images / BATCH_SIZE)


def epoch_count(settings: AttentionSettings, images: int) -> int:
    """Under "auto", the steps grow with the root of the number of images, so more images get fewer epochs."""
    if settings.max_iter != "auto":
        return settings.max_iter
    return ceil(max(MIN_STEPS, STEPS_PER_ROOT_IMAGE * sqrt(images)) / batches_per_epoch(images))
