"""A class's intervals hold the truth 95 times in 100, also where items come in groups."""

import numpy as np
import pytest
from scipy.stats import binomtest, norm
from sklearn.metrics import roc_auc_score

from pixelfit.report.intervals import auc_interval, share_interval

DRAWS = 400
LEAST_COVERAGE = 0.93  # 95%, less two standard errors of so many draws


def draw(random, n_own, n_others, most, apart, spread=1.0):
    """Groups of 1 to `most` items, which share nine tenths of their scores' variance."""
    groups = np.repeat(np.arange(n_own + n_others), random.integers(1, most + 1, n_own + n_others))
    noise = 0.9**0.5 * random.normal(size=groups[-1] + 1)[groups] + 0.1**0.5 * random.normal(size=len(groups))
    has = groups < n_own
    return has, np.where(has, apart + spread * noise, noise), groups


def test_independent_items_get_wilson_s_interval():
    found = share_interval(np.arange(40) < 31, np.arange(40))
    assert (found.low, found.high) == pytest.approx(binomtest(31, 40).proportion_ci(method="wilson"))


def test_the_auc_is_scikit_learn_s_with_ties():
    has, scores, groups = draw(np.random.default_rng(0), 20, 50, 3, 1)
    assert auc_interval(has, scores.round(), groups).estimate == pytest.approx(
        roc_auc_score(has, scores.round())
    )


def test_a_perfect_ranking_of_few_items_is_not_certain():
    found = auc_interval(np.arange(10) < 5, -np.arange(10), np.arange(10))
    assert found.low < 0.75 < found.estimate == found.high == 1


def test_there_is_no_figure_of_nothing():
    assert share_interval(np.zeros(0, bool), np.zeros(0, int)) is None
    assert auc_interval(np.ones(3, bool), np.arange(3), np.arange(3)) is None


@pytest.mark.parametrize(
    ("n_own", "n_others", "most", "apart", "spread"),
    [(40, 40, 1, 1, 1), (10, 200, 1, 2.5, 1), (30, 300, 1, 3, 3), (15, 40, 12, 1.5, 1), (60, 60, 8, 3, 2)],
    ids=["plain", "rare", "rare and varied", "few groups", "groups and varied"],
)
def test_intervals_cover_the_truth(n_own, n_others, most, apart, spread):
    random, found = np.random.default_rng(0), []
    truths = norm.cdf(apart / np.hypot(1, spread)), norm.sf(1, apart, spread), norm.cdf(1)
    for _ in range(DRAWS):
        has, scores, groups = draw(random, n_own, n_others, most, apart, spread)
        intervals = (
            auc_interval(has, scores, groups),
            share_interval(scores[has] > 1, groups[has]),
            share_interval(scores[~has] <= 1, groups[~has]),
        )
        found.append([(interval.estimate, interval.low, interval.high) for interval in intervals])
    estimates, lows, highs = np.transpose(found, (2, 0, 1))
    assert ((lows <= truths) & (truths <= highs)).mean(axis=0).min() >= LEAST_COVERAGE
    # Nor is that bought with needless width: the estimates' own scatter would call for 3.9 deviations.
    assert ((highs - lows).mean(axis=0) < 8 * estimates.std(axis=0)).all()
