"""What the search tried: the ranking, accuracy along each path of settings, and the final fit's loss."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pixelfit.model import Model
from pixelfit.report.charts import Chart, Line, Mark, linear_axis, log_axis
from pixelfit.report.paths import features_name
from pixelfit.report.wording import family_name, in_sentence, percent, setting_name, settings
from pixelfit.selection.candidates import Candidate, leaders
from pixelfit.selection.select import Choice

SWEPT = ("n_neighbors", "alpha")
LOSS_POINTS = 300  # about one a pixel


class Ranking(NamedTuple):
    leaders: list[Candidate]  # the chosen one, then the best of each other family on each view
    others: list[Candidate]  # best first
    rival: Candidate | None  # the best of those that scored as high as the chosen one, or higher


def ranking(choice: Choice) -> Ranking:
    best = leaders(choice.candidates, choice.best)
    rest = sorted((c for c in choice.candidates if c is not choice.best), key=lambda c: -c.merit)
    rival = rest[0] if rest and rest[0].merit >= choice.best.merit else None
    return Ranking(best, [candidate for candidate in rest if candidate not in best], rival)


def sweeps(choice: Choice, measure: str) -> list[Chart]:
    """The headline figure against k or alpha for each family, with its other settings held at their best."""
    paths = defaultdict(list)
    for leader in leaders(choice.candidates, choice.best):
        for name in SWEPT:
            for candidate in choice.candidates:
                if _on_path(candidate, leader, name):
                    paths[leader, name].append(candidate)
    return [
        _sweep(sorted(path, key=lambda c: c.params[name]), leader, name, measure)
        for (leader, name), path in paths.items()
        if len({candidate.params[name] for candidate in path}) > 1
    ]


def loss_charts(model: Model) -> Iterator[Chart]:
    """One for each of the model's classifiers that was fitted step by step."""
    for member in model.members:
        curve = np.array(member.classifier.loss_curve)
        steps = np.flatnonzero(np.isfinite(curve))
        if len(steps) < 2:
            continue
        steps = steps[np.unique(np.linspace(0, len(steps) - 1, LOSS_POINTS).round().astype(int))]
        losses = curve[steps]
        yield Chart(
            f"{family_name(member.family)}: loss while training",
            f"The saved model’s last fit, from {losses[0]:.3g} to {losses[-1]:.3g}.",
            linear_axis("step or epoch", 0, len(curve), ",.0f", 1),
            linear_axis("loss", 0, losses.max(), ".3g", 1e-9),
            [Line(steps + 1, losses)],
        )


def _held(candidate: Candidate, swept: str) -> dict[str, object]:
    return {name: value for name, value in candidate.params.items() if name != swept}


def _on_path(candidate: Candidate, leader: Candidate, swept: str) -> bool:
    value = candidate.params.get(swept)
    return (
        (candidate.seen_through, candidate.model) == (leader.seen_through, leader.model)
        and _held(candidate, swept) == _held(leader, swept)
        and isinstance(value, int | float)
        and value > 0
    )


def _sweep(path: list[Candidate], leader: Candidate, name: str, measure: str) -> Chart:
    values = np.array([candidate.params[name] for candidate in path], np.float64)
    figures, folds = np.array([c.accuracy for c in path]), np.array([c.fold_accuracy for c in path])
    marks = [
        Mark(
            c.params[name],
            c.accuracy,
            f"{settings({name: c.params[name]})}: {percent(c.accuracy)}",
            c is leader,
        )
        for c in path
    ]
    return Chart(
        f"{family_name(leader.model)} on {features_name(leader.seen_through)}",
        f"The ring is at {settings(leader.params)}.",
        log_axis(setting_name(name), values),
        linear_axis(in_sentence(measure), folds.min(), folds.max(), ".0%", 0.01),
        [Line(values, figures, marks=marks, spread=(folds.min(axis=1), folds.max(axis=1)))],
    )
