"""What was tried, how it did on held-out items, and which of it to keep."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pixelfit.classifiers.families import FAMILIES
from pixelfit.classifiers.judging import share_right
from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.selection.folds import Folds
from pixelfit.selection.views import View
from pixelfit.targets import Targets
from pixelfit.targets.likelihood import Scaled, best_scale
from pixelfit.targets.targets import Measure

AVERAGE = "average"  # stands where a family's name would, for several families' candidates together
# Candidates within this many standard errors of the most accurate are ones that the data cannot tell from it.
TIE = 1.5
# Each later place in the table of families must have this much less loss: it is a larger or slower model.
LOSS_A_PLACE = 0.01


class Ingredient(NamedTuple):
    """One classifier to fit, and what its scores count for."""

    view: View
    family: str
    settings: Any
    weight: float = 1.0


@dataclass(frozen=True, eq=False)
class Candidate:
    """One setting of one family on one view, or an average of a few, and how it did on held-out items."""

    features: str
    view: str
    model: str
    params: dict[str, Any]  # the arguments that make its estimator
    fold_accuracy: list[float]
    figures: dict[str, float]  # by the targets' measures
    merit: float  # the figure that the search goes by
    ingredients: tuple[Ingredient, ...] = field(repr=False)

    @property
    def accuracy(self) -> float:
        """The headline figure. With several labels an item, that is the micro-averaged F1."""
        return next(iter(self.figures.values()))

    @property
    def balanced_accuracy(self) -> float | None:
        return self.figures.get("balanced_accuracy")

    @property
    def seen_through(self) -> str:
        """Its features, with the view of them where there are several."""
        return str(View(self.features, self.view))

    def to_dict(self) -> dict[str, Any]:
        keys = ("features", "view", "model", "params", "fold_accuracy")
        return {key: getattr(self, key) for key in keys} | self.figures


@dataclass(frozen=True, eq=False)
class Jury:
    """The items that candidates are judged on: those held out by some fold, as in `folds.rows`."""

    folds: Folds
    targets: Targets
    groups: Indices  # numbered from 0
    weights: NumpyArray  # what each item counts for in a candidate's merit

    @cached_property
    def measures(self) -> dict[str, Measure]:
        return self.targets.measures()

    def trial(
        self,
        ingredients: tuple[Ingredient, ...],
        params: dict[str, Any],
        marks: NumpyArray,
        scores: NumpyArray | None,
    ) -> "Trial":
        """A candidate with the figures that its (2, N) `marks` give."""
        view, family = ingredients[0][:2]
        name, model = (view.name, family) if len(ingredients) == 1 else ("", AVERAGE)
        by_fold = [share_right(marks[:, places]) for places in self.folds.places]
        figures = {key: share_right(marks, measure.weights) for key, measure in self.measures.items()}
        merit = share_right(marks, self.weights)
        return Trial(
            Candidate(view.block, name, model, params, by_fold, figures, merit, ingredients),
            marks,
            scores,
            self,
        )

    def lag(self, leader: NumpyArray, other: NumpyArray, places: Indices | slice = slice(None)) -> float:
        """By how many standard errors one candidate's marks are behind another's, on the same items."""
        level = share_right(leader, self.weights[places])
        # What each item adds to a share near `level`, up to a factor that the ratio below cancels.
        gaps = self.weights[places] * (np.array([1 - level, -level]) @ (leader - other.astype(np.float64)))
        by_group = np.bincount(self.groups[places], gaps)
        return float(by_group.sum() / (np.linalg.norm(by_group) or 1))


@dataclass(frozen=True, eq=False)
class Trial:
    """A candidate with its answers' marks and, if it is among the best of its family, its (N, C) scores."""

    candidate: Candidate
    marks: NumpyArray
    scores: NumpyArray | None
    jury: Jury

    @cached_property
    def scaled(self) -> Scaled:
        assert self.scores is not None
        return best_scale(self.scores, self.jury.targets, self.jury.weights)


def choose(trials: Sequence[Trial]) -> Trial:
    """Of the candidates that the data cannot tell from the most accurate, the best at probabilities."""
    leader = max(
        (trial for trial in trials if trial.scores is not None), key=lambda trial: trial.candidate.merit
    )
    jury, places = leader.jury, {name: place for place, name in enumerate([*FAMILIES, AVERAGE])}
    margin = TIE if jury.targets.answers_are_final else np.inf
    tied = [t for t in trials if t.scores is not None and jury.lag(leader.marks, t.marks) <= margin]
    return min(tied, key=lambda trial: trial.scaled.loss * (1 + LOSS_A_PLACE * places[trial.candidate.model]))


def leaders(candidates: Iterable[Candidate], first: Candidate | None = None) -> list[Candidate]:
    """The best of each family on each view, best first. `first` leads, and stands for its own family."""
    best: dict[tuple[str, str], Candidate] = {}
    for candidate in sorted(candidates, key=lambda candidate: (candidate is not first, -candidate.merit)):
        best.setdefault((candidate.seen_through, candidate.model), candidate)
    return list(best.values())


def params_of(grid: Sequence[Any], index: int) -> dict[str, Any]:
    """The arguments that make a candidate's estimator: those that its family's grid sets."""
    default = type(grid[index])()
    return {
        option.name: getattr(grid[index], option.name)
        for option in fields(default)
        if option.metadata.get(
            "listed", any(getattr(o, option.name) != getattr(default, option.name) for o in grid)
        )
    }
