"""What the search tried: the ranking, accuracy along each path of settings, and the final fit's loss."""

from collections import defaultdict

import numpy as np

from pixelfit.model import Model
from pixelfit.report.charts import Chart, Line, linear_axis, log_axis
from pixelfit.report.wording import family_name, percent, setting_name, settings, shortened
from pixelfit.selection.candidates import Candidate, leaders
from pixelfit.selection.select import Choice

SWEPT = ("n_neighbors", "alpha")
LOSS_POINTS = 300  # about one a pixel


def ranking(choice: Choice) -> tuple[list[Candidate], list[Candidate]]:
    """The best of each family on each kind of features, and all the others; both best first."""
    best = leaders(choice.candidates, choice.best)
    return best, sorted((c for c in choice.candidates if c not in best), key=lambda c: -c.merit)


def sweeps(choice: Choice) -> list[Chart]:
    """Accuracy against k or alpha for each family, with its other settings held at their best."""
    paths = defaultdict(list)
    for leader in ranking(choice)[0]:
        for name in SWEPT:
            for candidate in choice.candidates:
                if _on_path(candidate, leader, name):
                    paths[leader, name].append(candidate)
    return [
        _sweep(sorted(path, key=lambda c: c.params[name]), leader, name)
        for (leader, name), path in paths.items()
        if len({candidate.params[name] for candidate in path}) > 1
    ]


def loss_chart(model: Model) -> Chart | None:
    curve = np.array(model.members[0].classifier.loss_curve)
    steps = np.flatnonzero(np.isfinite(curve))
    if len(steps) < 2:
        return None
    steps = steps[np.unique(np.linspace(0, len(steps) - 1, LOSS_POINTS).round().astype(int))]
    losses = curve[steps]
    return Chart(
        "Loss while training",
        f"The saved model’s last fit, from {losses[0]:.3g} to {losses[-1]:.3g}.",
        linear_axis("step", 0, len(curve), ",.0f", 1),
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


def _sweep(path: list[Candidate], leader: Candidate, name: str) -> Chart:
    values = np.array([candidate.params[name] for candidate in path], np.float64)
    folds = np.array([candidate.fold_accuracy for candidate in path])
    line = Line(
        values,
        np.array([candidate.accuracy for candidate in path]),
        tips=[f"{settings({name: c.params[name]})}: {percent(c.accuracy)}" for c in path],
        spread=(folds.min(axis=1), folds.max(axis=1)),
        ringed=path.index(leader) if leader in path else None,
    )
    return Chart(
        f"{family_name(leader.model)} on {shortened(leader.seen_through)}",
        f"Best at {settings(leader.params)}.",
        log_axis(setting_name(name), values),
        linear_axis("accuracy", folds.min(), folds.max(), ".0%", 0.01),
        [line],
    )
