"""From features and labels to the best model: groups, folds, candidates, the refit and its calibration."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pixelfit.classifiers.task import weights_by_size
from pixelfit.data.feature_table import FeatureTable
from pixelfit.data.items import Items
from pixelfit.model import Model
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.progress import silence
from pixelfit.runtime.text import label_names
from pixelfit.runtime.threads import cancellable, stop_if_cancelled, use_threads
from pixelfit.selection.averages import try_averages
from pixelfit.selection.candidates import Candidate, Jury, choose
from pixelfit.selection.classes import classes_of
from pixelfit.selection.estimate import Contest, Estimate, estimate
from pixelfit.selection.fitter import Fitter
from pixelfit.selection.folds import Folds, plan_folds
from pixelfit.selection.groups import Grouping, group_items
from pixelfit.selection.learning_curve import LearningCurve, learning_curve
from pixelfit.selection.rules import fit_rule, marks_under_rule, recall_by_index
from pixelfit.selection.search import Dropped, Search
from pixelfit.selection.settings import Settings
from pixelfit.targets import Targets

SEARCH_SHARE = 0.85  # of the work, roughly; the refit is the rest
# Up to both of these, each step of the search is so short that threads lose more by taking turns at Python
# than they gain: on the 1,797 handwritten digits, two take 1.4 times as long as one.
TINY_ITEMS, TINY_VALUES = 2500, 400_000


class Progress(NamedTuple):
    """How far `select` has come."""

    stage: str
    done: float  # from 0 to 1


@dataclass(frozen=True, eq=False)
class Choice:
    """A model, and how it was chosen."""

    model: Model
    table: FeatureTable  # the model's own block alone
    targets: Targets
    grouping: Grouping
    folds: Folds
    metric: str  # "accuracy", "balanced", or "weighted" between the two
    candidates: list[Candidate]
    dropped: list[Dropped]
    best: Candidate
    scores: NumpyArray  # the best candidate's, for `folds.rows`, each while it was held out
    estimate: Estimate | None  # None where no label is independent enough to measure by
    curve: LearningCurve | None


def select(
    table: FeatureTable,
    items: Items,
    settings: Settings,
    on_progress: Callable[[Progress], None] = lambda progress: None,
    cancel: threading.Event | None = None,
) -> Choice:
    """Choose and fit a model for labelled `items`. It touches no file and no terminal.

    Once another thread sets `cancel`, it soon raises `concurrent.futures.CancelledError`.
    """
    done = 0.0

    def advance(share: float, stage: str = "Comparing candidates") -> None:
        nonlocal done
        stop_if_cancelled()
        done += share * SEARCH_SHARE
        on_progress(Progress(stage, done))

    with silence(), cancellable(cancel), use_threads(1 if _is_tiny(table) else None):
        options = settings.search
        classes, targets = classes_of(items)
        recall = recall_by_index(options.recall, label_names(classes), targets)
        advance(0, "Looking for copies and look-alikes")
        grouping = group_items(items, table, options.group_by)
        folds = plan_folds(
            label_names(classes), targets, items.origins, grouping, options.folds, options.seed
        )
        metric, weighting, class_weights = _weighting(options.metric, targets.take(folds.learnt))
        judged = targets.take(folds.rows)
        groups = np.unique(grouping.groups[folds.rows], return_inverse=True)[1]
        jury = Jury(folds, judged, groups, judged.item_weights(class_weights))

        fitter = Fitter(table, targets, settings)
        search = Search(table, targets, jury, settings.compute, advance)
        advance(0)
        trials, dropped = search.run(list(fitter.entries(folds, weighting)), fitter.is_costly)
        if not trials:
            raise InputError("Every candidate diverged. Try other families with --models.")
        curve = learning_curve(search, trials, grouping.groups, options.seed) if folds.measured else None
        trials += try_averages(trials)
        best = choose(trials)
        assert best.scores is not None

        advance(0, f"Refitting {best.candidate.model}")
        rule = fit_rule(best, class_weights, recall)
        model = fitter.model(classes, best.candidate, rule, grouping, folds)
        contest = Contest([trial.marks for trial in trials], best.marks, jury.weights)
        expected = estimate(
            judged, groups, marks_under_rule(best, rule, class_weights, recall), options.seed, contest
        )
        on_progress(Progress("Done", 1.0))
    own = replace(table, blocks={best.candidate.features: table.blocks[best.candidate.features]})
    candidates = [trial.candidate for trial in trials]
    return Choice(
        model,
        own,
        targets,
        grouping,
        folds,
        metric,
        candidates,
        dropped,
        best.candidate,
        best.scores,
        expected if folds.measured else None,
        curve,
    )


def _is_tiny(table: FeatureTable) -> bool:
    small = (block.rows.size <= TINY_VALUES and block.tokens is None for block in table.blocks.values())
    return len(table) <= TINY_ITEMS and all(small)


def _weighting(metric: str, targets: Targets) -> tuple[str, str | None, NumpyArray]:
    """What the choice goes by, the `class_weight` that families train with, and its (C,) weights."""
    sizes, even = targets.class_sizes(), np.ones(targets.n_classes)
    if metric == "accuracy" or (metric == "auto" and not targets.answers_are_final):
        return "accuracy", None, even
    balanced, rare = weights_by_size(sizes, "balanced"), weights_by_size(sizes, "rare")
    if metric == "auto" and np.allclose(rare[sizes > 0], 1):
        return "accuracy", None, even
    if metric == "balanced" or np.allclose(rare, balanced):
        return "balanced", "balanced", balanced
    return "weighted", "rare", rare
