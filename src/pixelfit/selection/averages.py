"""Candidates that add up the log-probabilities of the best few families."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np

from pixelfit.classifiers.judging import mark
from pixelfit.selection.candidates import Trial, choose


def try_averages(trials: Sequence[Trial]) -> Iterator[Trial]:
    """On each kind of features: the best family with each of the others, and the best three together.

    Families that err on different items gain the most, and the second best is often much like the best.
    """
    by_features: dict[str, dict[str, list[Trial]]] = defaultdict(lambda: defaultdict(list))
    for trial in trials:
        by_features[trial.candidate.features][trial.candidate.model].append(trial)
    for families in by_features.values():
        best, *others = sorted(map(choose, families.values()), key=lambda trial: -trial.candidate.merit)
        teams = [[best, other] for other in others] + [[best, *others[:2]]] * (len(others) > 1)
        yield from map(_average, teams)


def _average(team: Sequence[Trial]) -> Trial:
    jury, weights = team[0].jury, [1 / (len(team) * trial.scaled.temperature) for trial in team]
    members = list(zip(team, weights, strict=True))
    scores = reduce(np.add, (weight * np.asarray(trial.scores) for trial, weight in members))
    ingredients = tuple(trial.candidate.ingredients[0]._replace(weight=weight) for trial, weight in members)
    names = [f"{part.family} ({part.view.name})" if part.view.name else part.family for part in ingredients]
    marks = mark(jury.targets, scores)
    assert marks is not None
    return jury.trial(ingredients, {"members": names}, marks, scores)
