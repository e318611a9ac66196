"""Fitting the chosen candidate's rule, and marking its answers without flattering it."""

from collections.abc import Mapping

import numpy as np

from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.text import quoted
from pixelfit.selection.candidates import Trial
from pixelfit.targets import Rule, Targets


def recall_by_index(recall: Mapping[str, float], classes: list[str], targets: Targets) -> dict[int, float]:
    """The shares that `--recall` asks for, by the index of each class."""
    if unknown := [name for name in recall if name not in classes]:
        repeat = " For several classes, repeat the option." * any("=" in name for name in unknown)
        raise InputError(
            f"--recall names {quoted(unknown)}, but the classes are {quoted(classes, 20)}.{repeat}"
        )
    if len(recall) == len(classes) and targets.answers_are_final:
        raise InputError("--recall names every class, but one is found at another's cost. Leave one out.")
    sizes = dict(zip(classes, targets.class_sizes(), strict=True))
    if few := [name for name in recall if sizes[name] < 2]:
        raise InputError(
            f"--recall names {quoted(few)}, with fewer than two items. A threshold is set on items that are "
            "held out while others of their class are learnt from. Add examples, or leave it out of --recall."
        )
    return {classes.index(name): share for name, share in recall.items()}


def fit_rule(
    trial: Trial, class_weights: NumpyArray, recall: Mapping[int, float], without: int | None = None
) -> Rule:
    """From the items whose class could be learnt while they were held out, perhaps `without` one fold."""
    assert trial.scores is not None
    used = trial.jury.folds.measurable.copy()
    if without is not None:
        used[trial.jury.folds.places[without]] = False
    used |= not used.any()
    return trial.jury.targets.take(used).fit_rule(trial.scores[used], class_weights, recall)


def marks_under_rule(
    trial: Trial, rule: Rule, class_weights: NumpyArray, recall: Mapping[int, float]
) -> NumpyArray:
    """The (2, N) marks of the model's answers. If the rule moves any, a fold gets the others' rule."""
    assert trial.scores is not None
    targets, folds, scores = trial.jury.targets, trial.jury.folds, trial.scores
    if np.array_equal(rule.decide(scores), targets.decide(scores)):
        return trial.marks
    rules = [fit_rule(trial, class_weights, recall, without=fold) for fold in range(len(folds.splits))]
    return targets.marks(
        folds.join({i: rules[i].decide(scores[places]) for i, places in enumerate(folds.places)})
    )
