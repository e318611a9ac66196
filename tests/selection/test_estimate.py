import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import f1_score

from pixelfit.selection.estimate import Contest, estimate, wilson
from pixelfit.targets import LabelSets, OneClass


def of_the_best(right, y, groups, measure="accuracy"):
    """The estimate for the best of several candidates, from (candidates, N) flags for their right answers."""
    targets, marks = OneClass(y, 2), [np.array([row, ~row], np.uint8) for row in right]
    weights = targets.measures()[measure].weights
    best = marks[np.argmax(right @ weights)]
    return estimate(targets, groups, best, 0, Contest(marks, best, weights))


@pytest.mark.parametrize(("right", "count"), [(0, 5), (30, 30), (17, 40), (940, 1000)])
def test_wilson_agrees_with_scipy(right, count):
    assert wilson(right / count, count) == pytest.approx(
        binomtest(right, count).proportion_ci(method="wilson")
    )


def test_the_best_of_many_guesses_is_not_reported_as_skill():
    y, rows = np.arange(200) % 2, np.arange(200)
    trials = [np.random.default_rng(seed).random((100, 200)) < 0.5 for seed in range(10)]
    estimates = [of_the_best(right, y, rows) for right in trials]
    assert np.mean([right.mean(axis=1).max() for right in trials]) > 0.57
    assert np.mean([e.headline.interval.estimate for e in estimates]) == pytest.approx(0.5, abs=0.025)
    assert not any(e.beats_baseline for e in estimates)


def test_a_perfect_score_is_as_uncertain_as_its_number_of_groups():
    groups = np.repeat(np.arange(30), 10)
    accuracy = of_the_best(np.ones((3, 300), bool), groups % 2, groups).headline.interval
    assert (accuracy.estimate, accuracy.high) == (1, 1)
    assert accuracy.low == pytest.approx(binomtest(30, 30).proportion_ci(method="wilson").low)


def test_the_metric_decides_which_candidate_is_estimated():
    y = np.repeat([0, 1], [950, 50])
    right = np.array([y == 0, np.arange(1000) % 10 > 0])
    plain, balanced = (of_the_best(right, y, np.arange(1000), m) for m in ("accuracy", "balanced_accuracy"))
    assert [f.interval.estimate for f in plain.figures.values()] == pytest.approx((0.95, 0.5), abs=0.005)
    assert [f.interval.estimate for f in balanced.figures.values()] == pytest.approx((0.9, 0.9), abs=0.005)
    assert (plain.headline.baseline, plain.beats_baseline, balanced.beats_baseline) == (0.95, False, True)


def test_finding_a_rare_class_is_skill_even_below_the_largest_class_share():
    y = np.repeat([0, 1], [900, 100])
    found = of_the_best((np.arange(1000) % 10 < 7)[None], y, np.arange(1000))
    assert found.headline.interval.high < found.headline.baseline
    assert found.beats_baseline


def test_the_interval_of_an_f1_covers_its_true_value():
    def draw(count, seed):
        random = np.random.default_rng(seed)
        Y = random.random((count, 5)) < 0.3
        return LabelSets(Y.astype(np.float32), 5), Y ^ (random.random(Y.shape) < 0.15)

    targets, answers = draw(100_000, 99)
    truth, covered = f1_score(targets.y, answers, average="micro"), 0
    for seed in range(20):
        targets, answers = draw(100, seed)
        interval = estimate(targets, np.arange(100), targets.marks(answers)).figures["f1"].interval
        assert interval.estimate == pytest.approx(f1_score(targets.y, answers, average="micro"))
        covered += interval.low <= truth <= interval.high
    assert covered >= 18
