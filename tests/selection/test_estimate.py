import numpy as np
import pytest
from scipy.stats import binomtest

from pixelfit.selection.estimate import estimate_accuracy, wilson


@pytest.mark.parametrize(("right", "count"), [(0, 5), (30, 30), (17, 40), (940, 1000)])
def test_wilson_agrees_with_scipy(right, count):
    assert wilson(right / count, count) == pytest.approx(
        binomtest(right, count).proportion_ci(method="wilson")
    )


def test_the_best_of_many_guesses_is_not_reported_as_skill():
    y, rows = np.arange(200) % 2, np.arange(200)
    trials = [np.random.default_rng(seed).random((100, 200)) < 0.5 for seed in range(10)]
    estimates = [estimate_accuracy(right, y, rows, "accuracy", 0) for right in trials]
    assert np.mean([right.mean(axis=1).max() for right in trials]) > 0.57
    assert np.mean([e.accuracy.estimate for e in estimates]) == pytest.approx(0.5, abs=0.025)
    assert not any(e.beats_baseline for e in estimates)


def test_a_perfect_score_is_as_uncertain_as_its_number_of_groups():
    groups = np.repeat(np.arange(30), 10)
    estimate = estimate_accuracy(np.ones((3, 300), bool), groups % 2, groups, "accuracy", 0)
    assert (estimate.accuracy.estimate, estimate.accuracy.high) == (1, 1)
    assert estimate.accuracy.low == pytest.approx(binomtest(30, 30).proportion_ci(method="wilson").low)


def test_the_metric_decides_which_candidate_is_estimated():
    y = np.repeat([0, 1], [950, 50])
    right = np.array([y == 0, np.arange(1000) % 10 > 0])
    plain, balanced = (estimate_accuracy(right, y, np.arange(1000), m, 0) for m in ("accuracy", "balanced"))
    assert (plain.accuracy.estimate, plain.balanced.estimate) == pytest.approx((0.95, 0.5), abs=0.005)
    assert (balanced.accuracy.estimate, balanced.balanced.estimate) == pytest.approx((0.9, 0.9), abs=0.005)
    assert (plain.baseline, plain.beats_baseline, balanced.beats_baseline) == (0.95, False, True)
