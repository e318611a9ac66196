"""Which neighbours vote, and how much each vote counts."""

from dataclasses import dataclass, field

from pixelfit.classifiers.task import ClassWeight
from pixelfit.neighbors import METRICS
from pixelfit.runtime.errors import COUNT, POSITIVE, check_choice, check_number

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
        check_number("n_neighbors", self.n_neighbors, COUNT)
        check_choice("metric", self.metric, METRICS)
        check_choice("weights", self.weights, WEIGHTINGS)
        check_number("temperature", self.temperature, POSITIVE)

    def neighbors_needed(self, rows: int) -> int:
        """How many neighbours a score is made from, when there are `rows` to choose from."""
        return max(self.n_neighbors, min(GRADING_NEIGHBORS, rows)) if self.graded else self.n_neighbors
