"""Which neighbours vote, and how much each vote counts."""

from dataclasses import dataclass, field
from math import inf
from numbers import Integral, Real

from pixelfit.classifiers.task import ClassWeight
from pixelfit.neighbors import METRICS
from pixelfit.runtime.errors import InputError, check_choice

WEIGHTINGS = ("uniform", "distance", "softmax")
GRADING_NEIGHBORS = 20  # enough to find another class near any doubtful row


@dataclass(frozen=True)
class KNNSettings:
    """Named as the parameters of `KNNClassifier`, which describes all but `graded`.

    A few votes give only a few different scores, and one vote gives every row the same. With `graded`, the
    winner's score also rises with how much nearer its nearest row is than any other class's. That changes no
    answer, and tells a sure one from a doubtful one.
    """

    n_neighbors: int = 5
    metric: str = "euclidean"
    weights: str = "uniform"
    temperature: float = 0.07
    class_weight: ClassWeight = None
    graded: bool = field(default=False, metadata={"listed": False})

    def __post_init__(self) -> None:
        if not isinstance(self.n_neighbors, Integral) or self.n_neighbors < 1:
            raise InputError(f"n_neighbors is {self.n_neighbors!r}. It must be a whole number, at least 1.")
        check_choice("metric", self.metric, METRICS)
        check_choice("weights", self.weights, WEIGHTINGS)
        if not isinstance(self.temperature, Real) or not 0 < self.temperature < inf:
            raise InputError(f"temperature is {self.temperature!r}. It must be a positive number.")

    def neighbors_needed(self, rows: int) -> int:
        """How many neighbours a score is made from, when there are `rows` to choose from."""
        return max(self.n_neighbors, min(GRADING_NEIGHBORS, rows)) if self.graded else self.n_neighbors
