"""Cross-validate the grid of every family on every view."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from heapq import nlargest
from typing import Any, NamedTuple

import numpy as np

from pixelfit.classifiers.families import FAMILIES
from pixelfit.classifiers.judging import mark, share_right
from pixelfit.classifiers.task import Split, Task
from pixelfit.data.feature_table import Block, FeatureTable
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.jobs import Compute, run_jobs
from pixelfit.runtime.threads import stream_threads
from pixelfit.selection.candidates import Ingredient, Jury, Trial, params_of
from pixelfit.selection.views import View
from pixelfit.targets import Targets

# Items × classes up to which every candidate's scores are kept, and each thread takes a fold of its own.
SMALL_TASK = 1 << 17
# The best few of a grid may yet be chosen or averaged. A large task keeps the scores of no others.
FINALISTS, LARGE_FINALISTS = 6, 3
# A family that is this many standard errors behind after the first fold is not tried on the others.
HOPELESS = 2.0


@dataclass(eq=False)
class Entry:
    """One family's grid on one view, and its results so far: by candidate, and then by fold."""

    view: View
    family: str
    grid: Sequence[Any]
    marks: dict[int, dict[int, NumpyArray]] = field(
        default_factory=dict
    )  # none once a candidate has diverged
    scores: dict[int, dict[int, NumpyArray]] = field(default_factory=dict)
    folds: set[int] = field(default_factory=set)  # those that are done

    def add(self, other: "Entry") -> None:
        """Take in the results on more folds. A candidate keeps only what it has for all of them."""
        for ours, theirs in ((self.marks, other.marks), (self.scores, other.scores)):
            joined = {i: ours.get(i, {}) | theirs[i] for i in theirs if i in ours or not self.folds}
            ours.clear()
            ours.update(joined)
        self.folds |= other.folds


class Dropped(NamedTuple):
    """A family on a view that was so far behind after the first fold that it was tried no further."""

    features: str
    view: str
    model: str
    first_fold: float  # the merit of its best candidate there
    leader: float  # that of the best of all


@dataclass(frozen=True)
class Job:
    """Grids to score on some folds of one view: all that a worker needs."""

    block: Block
    targets: Targets
    weights: NumpyArray  # what each item counts for in a candidate's merit
    splits: dict[int, Split]  # by fold
    entries: Sequence[Entry]  # of one view. Their `scores` name the candidates whose scores are still wanted
    compute: Compute


@dataclass(frozen=True)
class Search:
    """Runs entries through the folds, and reports the share of the work that each step was."""

    table: FeatureTable
    targets: Targets
    jury: Jury
    compute: Compute
    advance: Callable[[float], None]

    def run(self, entries: Sequence[Entry], race: bool) -> tuple[list[Trial], list[Dropped]]:
        """Every candidate that did not diverge. In a `race`, families that cannot win stop after one fold."""
        folds, dropped = range(len(self.jury.folds.splits)), list[Dropped]()
        step = 1 / (len(entries) * len(folds))
        # Where folds run apart and few scores are kept, the first fold says whose.
        self._run(
            [e for e in entries if race or (e.view.is_fitted and not _is_small(self.targets))], [0], step
        )
        if race:
            entries, dropped = self._drop_hopeless(entries)
            self.advance(step * len(dropped) * (len(folds) - 1))
        self._run(entries, folds, step)
        return [trial for entry in entries for trial in self._trials(entry)], dropped

    def _run(self, entries: Sequence[Entry], folds: Sequence[int], step: float) -> None:
        by_view: dict[View, dict[str, Entry]] = defaultdict(dict)
        for entry in entries:
            by_view[entry.view][entry.family] = entry
        jobs = [job for own in by_view.values() for job in self._jobs(list(own.values()), folds)]
        # A small job of one fold has too little work for several threads, so each thread takes a job.
        narrow = [len(job.splits) == 1 and _is_small(self.targets) for job in jobs]
        for locally, wanted in ((map, False), (stream_threads, True)):
            batch = [job for job, is_narrow in zip(jobs, narrow, strict=True) if is_narrow == wanted]
            for results in run_jobs(self.compute.executor, run_job, batch, locally):
                for result in results:
                    by_view[result.view][result.family].add(result)
                    self.advance(step * len(result.folds))

    def _jobs(self, entries: list[Entry], folds: Sequence[int]) -> Iterator[Job]:
        """A fitted view is made once a fold, for all families. On any other, a family's folds share work."""
        view, block = entries[0].view, self.table.blocks[entries[0].view.block]
        block = block if view.tokens else replace(block, tokens=None)
        splits = {fold: self.jury.folds.splits[fold] for fold in folds if fold not in entries[0].folds}
        weights = np.zeros(len(self.targets))
        weights[self.jury.folds.rows] = self.jury.weights
        asked = [replace(e, marks={}, scores={i: {} for i in e.scores}, folds=set(e.folds)) for e in entries]
        job = Job(block, self.targets, weights, splits, asked, self.compute.for_job())
        if view.is_fitted:
            yield from (replace(job, splits={fold: split}) for fold, split in splits.items())
        else:
            yield from (replace(job, entries=[entry]) for entry in asked)

    def _drop_hopeless(self, entries: Sequence[Entry]) -> tuple[list[Entry], list[Dropped]]:
        places = self.jury.folds.places[0]

        def merit(marks: NumpyArray) -> float:
            return share_right(marks, self.jury.weights[places])

        best = {e: max((folds[0] for folds in e.marks.values()), key=merit) for e in entries if e.marks}
        leader = max(best.values(), key=merit)
        hopeless = [entry for entry, marks in best.items() if self.jury.lag(leader, marks, places) > HOPELESS]
        dropped = [
            Dropped(e.view.block, e.view.name, e.family, merit(best[e]), merit(leader)) for e in hopeless
        ]
        return [entry for entry in best if entry not in hopeless], dropped

    def _trials(self, entry: Entry) -> list[Trial]:
        join = self.jury.folds.join
        marks = {i: join({fold: m.T for fold, m in by_fold.items()}).T for i, by_fold in entry.marks.items()}
        finalists = nlargest(
            FINALISTS, sorted(entry.scores), lambda i: share_right(marks[i], self.jury.weights)
        )
        return [
            self.jury.trial(
                (Ingredient(entry.view, entry.family, entry.grid[index]),),
                params_of(entry.grid, index),
                marks[index],
                join(entry.scores[index]) if index in finalists else None,
            )
            for index in sorted(marks)
        ]


def run_job(job: Job) -> list[Entry]:
    """Each entry's results on the job's folds."""
    splits = list(job.splits.values())
    X = job.entries[0].view.fit(job.block, job.targets, splits[0].train).X
    task = Task(X, job.targets, compute=job.compute)
    held_out = {fold: job.targets.take(split.test) for fold, split in job.splits.items()}
    weights = np.concatenate([job.weights[split.test] for split in splits])
    results = []
    for entry in job.entries:
        result, ranks = Entry(entry.view, entry.family, (), folds=set(job.splits)), {}
        for index, by_split in FAMILIES[entry.family].family.score_grid(task, splits, entry.grid):
            scores = dict(zip(job.splits, by_split, strict=True))
            marks = {fold: m for fold in scores if (m := mark(held_out[fold], scores[fold])) is not None}
            if len(marks) < len(scores):
                continue
            result.marks[index] = marks
            if index in entry.scores or not entry.folds:
                result.scores[index] = scores
                ranks[index] = share_right(np.hstack(list(marks.values())), weights), -index
            if len(result.scores) > LARGE_FINALISTS and not _is_small(job.targets):
                del result.scores[min(result.scores, key=ranks.__getitem__)]
        results.append(result)
    return results


def _is_small(targets: Targets) -> bool:
    return len(targets) * targets.n_classes <= SMALL_TASK
