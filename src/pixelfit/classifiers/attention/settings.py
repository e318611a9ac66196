"""An attention head's settings, and what "auto" means for each.

The family's constants were chosen by cross-validation on DINOv2's tokens of leaves, cartons and land seen
from above, with photos that look alike kept in one fold.
"""

from dataclasses import dataclass, field
from math import ceil, sqrt
from typing import Literal

from pixelfit.classifiers.minibatch import Plan
from pixelfit.classifiers.task import ClassWeight

BATCH_SIZE = 32
MIN_STEPS = 300
# The steps grow with the root of the images, so more images get fewer epochs: 15 at 1,000 and 4 at 20,000.
STEPS_PER_ROOT_IMAGE = 15
FEW_IMAGES = 200  # alpha is 1 up to this many images, and then falls in proportion, since more overfit less


@dataclass(frozen=True)
class AttentionSettings:
    """`alpha` and `learning_rate` are those of the affine layer. The queries' follow from them."""

    n_queries: int = field(default=12, metadata={"listed": True})  # 24 did no better, at twice the cost
    n_tokens: int = 64  # drawn afresh from each image at each step; 256 did hardly better. Scoring reads all
    alpha: float | Literal["auto"] = "auto"
    dropout: float = 0.3
    learning_rate: float = 6e-4
    max_iter: int | Literal["auto"] = "auto"  # epochs
    class_weight: ClassWeight = None
    random_state: int = field(default=0, metadata={"listed": True})


def plan(settings: AttentionSettings, images: int) -> Plan:
    """Replace each "auto" by a number that suits so many training images."""
    batches, steps = ceil(images / BATCH_SIZE), max(MIN_STEPS, STEPS_PER_ROOT_IMAGE * sqrt(images))
    return Plan(
        alpha=min(FEW_IMAGES / images, 1) if settings.alpha == "auto" else settings.alpha,
        rate=settings.learning_rate,
        batches=batches,
        epochs=ceil(steps / batches) if settings.max_iter == "auto" else settings.max_iter,
    )
