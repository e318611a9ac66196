"""The accuracy to expect on new items, corrected for having picked the best of many candidates.

The method is the bootstrap of Tsamardinos, Greasidou and Borboudakis (2018): resample the out-of-fold
predictions, choose a candidate in the bag, and score it out of the bag. Here whole groups are resampled.
"""

from dataclasses import dataclass

import numpy as np

from pixelfit.linalg.rows import blocks
from pixelfit.runtime.arrays import Indices, Numbers
from pixelfit.runtime.threads import map_threads
from pixelfit.selection.groups import groups_in_class
from pixelfit.selection.search import balanced_accuracy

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
class Estimate:
    """What to expect of a model, beside what guessing the largest class would get."""

    accuracy: Interval
    balanced: Interval
    baseline: float  # the share of the largest class
    chance: float  # the balanced accuracy of any guess
    metric: str  # "accuracy" or "balanced": what the model was chosen by

    @property
    def beats_baseline(self) -> bool:
        return (
            self.balanced.low > self.chance
            if self.metric == "balanced"
            else self.accuracy.low > self.baseline
        )


def estimate_accuracy(right: Numbers, y: Indices, groups: Indices, metric: str, seed: int) -> Estimate:
    """From (candidates, N) flags that say which held-out predictions were right."""
    y = np.unique(y, return_inverse=True)[1]
    sizes, n_groups = np.bincount(y), int(groups.max()) + 1
    own = np.array([(row.mean(), balanced_accuracy(y, row)) for row in right])
    best = own[own[:, int(metric == "balanced")].argmax()]

    tiles = range(np.clip(DRAWS // len(y), 200, 1000) // RESAMPLES_A_TILE)
    draws = np.concatenate(map_threads(lambda tile: _resample(right, y, groups, metric, (seed, tile)), tiles))
    draws = draws if len(draws) else best[None]
    # Choosing among several can only flatter the best; a single candidate's score needs no correction.
    centre = np.minimum(draws.mean(axis=0), best) if len(right) > 1 else best

    # A mean of class means is as uncertain as a plain mean over this many groups.
    counts = n_groups, min(n_groups, len(sizes) ** 2 / np.sum(1 / groups_in_class(y, groups)))
    accuracy, balanced = (_interval(centre[i], draws[:, i], counts[i]) for i in range(2))
    return Estimate(accuracy, balanced, float(sizes.max() / len(y)), 1 / len(sizes), metric)


def wilson(share: float, count: float) -> tuple[float, float]:
    """Wilson's 95% interval for a `share` of `count` independent trials."""
    spread = Z_95**2 / count
    half = np.sqrt(spread * share * (1 - share) + spread**2 / 4)
    low, high = np.clip((share + spread / 2 + np.array([-half, half])) / (1 + spread), 0, 1)
    return float(low), float(high)


def _interval(centre: float, draws: Numbers, count: float) -> Interval:
    ends = [centre, *np.quantile(draws, [0.025, 0.975]), *wilson(centre, count)]
    return Interval(float(centre), float(min(ends)), float(max(ends)))


def _resample(right: Numbers, y: Indices, groups: Indices, metric: str, seed: tuple[int, int]) -> Numbers:
    """The (resamples, 2) accuracy and balanced accuracy of the candidate that each resample chooses."""
    random, n_groups = np.random.default_rng(seed), int(groups.max()) + 1
    bags = np.empty((RESAMPLES_A_TILE, len(y)), np.float32)
    for bag in bags:
        bag[:] = np.bincount(random.integers(n_groups, size=n_groups), minlength=n_groups)[groups]
    votes = bags
    if metric == "balanced":
        votes = np.array([bag / np.maximum(np.bincount(y, bag), 1)[y] for bag in bags], np.float32)
    merits = sum(votes[:, part] @ right[:, part].T.astype(np.float32) for part in blocks(len(y), len(right)))
    scores = []
    for bag, chosen in zip(bags, np.argmax(merits, axis=1), strict=True):
        # With nothing to choose among, the bag itself is scored: the ordinary bootstrap.
        weights = (bag == 0) if len(right) > 1 else bag
        sizes, hits = np.bincount(y, weights), np.bincount(y, weights * right[chosen])
        if sizes.any():
            scores.append((hits.sum() / sizes.sum(), np.mean(hits[sizes > 0] / sizes[sizes > 0])))
    return np.reshape(scores, (-1, 2))
