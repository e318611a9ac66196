"""The figures to expect on new items, corrected for having picked the best of many candidates.

The method is the bootstrap of Tsamardinos, Greasidou and Borboudakis (2018): resample the held-out answers,
choose a candidate in the bag, and score it out of the bag. Here whole groups are resampled.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pixelfit.classifiers.judging import share_right
from pixelfit.linalg.rows import blocks
from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.runtime.threads import map_threads
from pixelfit.targets import Targets
from pixelfit.targets.targets import Measure

Z_95 = 1.959964
# Rows drawn in all. Small sets get 1,000 resamples; large ones, whose interval is narrow, as few as 200.
DRAWS = 20_000_000
RESAMPLES_A_TILE = 20


@dataclass(frozen=True)
class Interval:
    """An estimate, and its 95% interval."""

    estimate: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.estimate:.1%} (95% interval {self.low:.1%} to {self.high:.1%})"


@dataclass(frozen=True)
class Figure:
    """One measure of a model, beside the most that a guess would get."""

    title: str
    interval: Interval
    baseline: float


@dataclass(frozen=True)
class Estimate:
    """What to expect of a model."""

    figures: dict[str, Figure]  # by their keys in `results.json`

    @property
    def headline(self) -> Figure:
        """The accuracy or, with several labels an item, the micro-averaged F1."""
        return next(iter(self.figures.values()))

    @property
    def beats_baseline(self) -> bool:
        """A model that finds a rare class has skill, even if naming the largest class is right more often."""
        return any(figure.interval.low > figure.baseline for figure in self.figures.values())


@dataclass(frozen=True)
class Contest:
    """The (2, N) marks of every candidate and of the chosen one, and each item's weight in the choice."""

    marks: Sequence[NumpyArray]
    chosen: NumpyArray
    weights: NumpyArray


def estimate(
    targets: Targets, groups: Indices, marks: NumpyArray, seed: int = 0, contest: Contest | None = None
) -> Estimate:
    """From the (2, N) marks of a model's answers, and the `contest` that it won if there was one."""
    measures, groups = targets.measures(), np.unique(groups, return_inverse=True)[1]
    weights = np.array([measure.weights for measure in measures.values()])
    if contest is None or len(contest.marks) < 2:
        contest = Contest([marks], marks, weights[0])
    rivals = np.array(contest.marks)
    tiles = range(np.clip(DRAWS // len(groups), 200, 1000) // RESAMPLES_A_TILE)
    resampled = map_threads(
        lambda tile: _resample(rivals, contest.weights, weights, groups, (seed, tile)), tiles
    )

    def figure(measure: Measure, draws: NumpyArray) -> Figure:
        draws, own = draws[np.isfinite(draws)], share_right(marks, measure.weights)
        draws = draws if len(draws) else np.array([own])
        # Choosing among several can only flatter the winner; a single candidate's score needs no correction.
        luck = max(share_right(contest.chosen, measure.weights) - draws.mean(), 0) if len(rivals) > 1 else 0
        centre = max(own - luck, 0)
        spread = np.quantile(draws, [0.025, 0.975]) - draws.mean()
        ends = np.clip([*(centre + spread), *wilson(centre, _independent(measure.weights, groups))], 0, 1)
        interval = Interval(float(centre), float(min(centre, *ends)), float(max(centre, *ends)))
        return Figure(measure.title, interval, measure.baseline)

    draws = np.concatenate(resampled).T
    return Estimate({key: figure(measure, draws[i]) for i, (key, measure) in enumerate(measures.items())})


def wilson(share: float, count: float) -> tuple[float, float]:
    """Wilson's 95% interval for a `share` of `count` independent trials."""
    spread = Z_95**2 / count
    half = np.sqrt(spread * share * (1 - share) + spread**2 / 4)
    low, high = np.clip((share + spread / 2 + np.array([-half, half])) / (1 + spread), 0, 1)
    return float(low), float(high)


def _independent(weights: NumpyArray, groups: Indices) -> float:
    """How many equally weighted groups would make a mean as uncertain as these do (Kish's effective size)."""
    by_group = np.bincount(groups, weights) / np.bincount(groups)
    return float(by_group.sum() ** 2 / (by_group @ by_group))


def _resample(
    rivals: NumpyArray, merit: NumpyArray, weights: NumpyArray, groups: Indices, seed: tuple[int, int]
) -> NumpyArray:
    """(resamples, measures) figures of the one among (K, 2, N) `rivals` that each resample chooses."""
    random, n_groups = np.random.default_rng(seed), int(groups.max()) + 1
    bags = np.empty((RESAMPLES_A_TILE, len(groups)), np.float32)
    for bag in bags:
        bag[:] = np.bincount(random.integers(n_groups, size=n_groups), minlength=n_groups)[groups]
    votes, flat = bags * merit.astype(np.float32), rivals.reshape(-1, len(groups))
    sums = sum(votes[:, part] @ flat[:, part].T.astype(np.float32) for part in blocks(len(groups), len(flat)))
    figures = []
    with np.errstate(invalid="ignore"):  # a bag may leave nothing out
        for bag, (right, wrong) in zip(
            bags, np.reshape(sums, (len(bags), -1, 2)).transpose(0, 2, 1), strict=True
        ):
            # With nothing to choose among, the bag itself is scored: the ordinary bootstrap.
            scored = weights * ((bag == 0) if len(rivals) > 1 else bag)
            totals = scored @ rivals[np.nan_to_num(right / (right + wrong)).argmax()].T
            figures.append(totals[:, 0] / totals.sum(axis=1))
    return np.array(figures)
