"""Whether more labels would help: one candidate's accuracy when it learns from fewer of them."""

from dataclasses import dataclass

import numpy as np

from pixelfit.classifiers.judging import share_right
from pixelfit.classifiers.task import Split
from pixelfit.runtime.arrays import Indices
from pixelfit.runtime.threads import map_threads
from pixelfit.selection.candidates import Trial, choose
from pixelfit.selection.folds import stratified_sample
from pixelfit.selection.search import Entry, Job, Search, run_job

SHARES = (1 / 8, 1 / 4, 1 / 2)
HELD_OUT_ROWS = 400  # folds are taken until they hold out this many, which shows a change of two points or so
MOST_ROWS = 10_000  # no larger fit is made for the curve's sake


@dataclass(frozen=True)
class LearningCurve:
    """The headline figure of one family, on the same held-out items, against how many it learnt from."""

    model: str
    sizes: list[int]
    figures: list[float]
    held_out: int


def learning_curve(search: Search, trials: list[Trial], groups: Indices, seed: int) -> LearningCurve:
    """That of the first family tried, which is the quickest. A sample takes each of its groups whole."""
    trial = choose([trial for trial in trials if trial.candidate.model == trials[0].candidate.model])
    (view, family, settings, _), folds = trial.candidate.ingredients[0], search.jury.folds
    count = int(np.searchsorted(np.cumsum([len(places) for places in folds.places]), HELD_OUT_ROWS)) + 1
    splits, places = folds.splits[:count], np.concatenate(folds.places[:count])
    strata, block = search.targets.strata(), search.table.blocks[view.block]

    def sampled(split: Split, share: float) -> Split:
        firsts = split.train[np.unique(groups[split.train], return_index=True)[1]]
        kept = firsts[stratified_sample(strata[firsts], max(round(share * len(firsts)), 1), seed)]
        return Split(split.train[np.isin(groups[split.train], groups[kept])], split.test)

    def marks_of(split: Split) -> dict[int, dict[int, np.ndarray]]:
        entry = Entry(view, family, [settings])
        job = Job(block, search.targets, np.ones(len(strata)), {0: split}, [entry], search.compute.for_job())
        return run_job(job)[0].marks

    least = max(2 * search.targets.n_classes, getattr(settings, "n_neighbors", 0))
    sizes, figures = [], []
    for share in SHARES:
        smaller = [sampled(split, share) for split in splits]
        if all(least <= len(split.train) <= MOST_ROWS for split in smaller) and all(
            results := map_threads(marks_of, smaller)
        ):
            sizes.append(round(np.mean([len(split.train) for split in smaller])))
            figures.append(share_right(np.hstack([marks[0][0] for marks in results])))
    sizes.append(round(np.mean([len(split.train) for split in splits])))
    return LearningCurve(family, sizes, [*figures, share_right(trial.marks[:, places])], len(places))
