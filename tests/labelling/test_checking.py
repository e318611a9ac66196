"""The random check stays random, and its interval honest."""

import numpy as np
import pytest
from scipy.stats import binomtest

from pixelfit import Labeller


@pytest.fixture
def noisy(blobs, tmp_path):
    """A labeller of 400 vectors from overlapping classes, and the function that answers it."""
    X, y = blobs((200, 200), apart=1.5)
    with Labeller(X, tmp_path / "project") as labeller:

        def answer(items):
            labeller.label(items, y[list(map(int, items))])

        answer(labeller.suggest(20))
        yield labeller, answer


def test_the_draw_is_the_same_whatever_was_labelled(noisy, blobs, tmp_path):
    labeller, answer = noisy
    answer(labeller.suggest(150))
    with Labeller(blobs((200, 200), apart=1.5)[0], tmp_path / "untouched") as untouched:
        assert labeller.sample(50) == untouched.sample(50)


def test_the_interval_is_wilsons(noisy):
    labeller, answer = noisy
    answer(labeller.sample(5))
    assert labeller.check().accuracy is None
    answer(labeller.sample(75))
    found = labeller.check()
    expected = binomtest(round(80 * found.accuracy.estimate), 80).proportion_ci(method="wilson")
    assert (found.answered, found.unanswered) == (80, 0)
    assert (found.accuracy.low, found.accuracy.high) == pytest.approx(tuple(expected), abs=1e-3)
    assert found.wrong.low < found.wrong.estimate < found.wrong.high < 400 - len(labeller.labels)


@pytest.mark.parametrize("skip", [True, False])
def test_photos_that_are_passed_over_could_go_either_way(noisy, skip):
    labeller, answer = noisy
    drawn = labeller.sample(80)
    answer(drawn[20:])
    if skip:
        labeller.skip(drawn[:20])
    found = labeller.check()
    right = round(60 * found.accuracy.estimate)
    assert (found.answered, found.unanswered) == (60, 20)
    assert found.accuracy.low == pytest.approx(
        binomtest(right, 80).proportion_ci(method="wilson").low, abs=1e-3
    )
    assert found.accuracy.high > (right + 20) / 80
    assert any("20 photos" in note for note in labeller.finish(models="softmax").report.reading.notes)


def test_giving_in_to_the_model_does_not_raise_the_lower_limit(noisy):
    labeller, answer = noisy
    answer(drawn := labeller.sample(100))
    before, labels = labeller.check(), labeller.labels
    disputed = [item for item in labeller.suspects() if item in drawn]
    labeller.label(disputed, [1 - int(labels[item]) for item in disputed])
    after = labeller.check()
    assert (after.answered, after.revised) == (100, len(disputed))
    assert after.accuracy.estimate > before.accuracy.estimate
    assert after.accuracy.low <= before.accuracy.low


def test_photos_that_join_later_get_their_share_of_the_check(blobs, tmp_path):
    X, y = blobs((200, 200))
    with Labeller(X[:200], tmp_path / "project") as labeller:
        drawn = labeller.sample(60)
        labeller.label(drawn, y[list(map(int, drawn))])
    with Labeller(X, tmp_path / "project") as labeller:
        owed = labeller.check().unanswered
        assert 35 < owed < 85
        assert np.min(list(map(int, labeller.sample(owed)))) >= 200
