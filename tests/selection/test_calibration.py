import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from pixelfit.selection.calibration import fit_calibration


@pytest.mark.parametrize("scale", [1e-3, 1, 500])
def test_calibration_recovers_the_true_probabilities_at_any_scale_of_scores(scale):
    random = np.random.default_rng(0)
    logits = 2 * random.normal(size=(20_000, 5))
    y = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    calibration = fit_calibration(scale * logits, y)
    assert calibration.temperature == pytest.approx(scale, rel=0.05)
    assert np.abs(calibration.probabilities(scale * logits) - softmax(logits, axis=1)).mean() < 0.01


def test_a_small_easy_set_is_not_certainty_and_a_toss_up_is_still_a_toss_up():
    y = np.arange(30) % 2
    calibration = fit_calibration(10.0 * np.eye(2)[y], y)
    sure, unsure = calibration.probabilities(np.array([[1000.0, 0], [0.01, 0]]))[:, 0]
    assert sure == pytest.approx(31 / 32)
    assert unsure < 0.55


@given(st.integers(2, 6), st.integers(4, 300), st.integers(0, 999))
def test_probabilities_sum_to_one_and_keep_the_label_through_ties_and_absent_classes(classes, count, seed):
    random = np.random.default_rng(seed)
    scores = random.integers(3, size=(count, classes)).astype(float)
    scores[: random.integers(count + 1), -1] = -np.inf
    probabilities = fit_calibration(scores, random.integers(classes, size=count)).probabilities(scores)
    assert probabilities.min() >= 0
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert probabilities.astype(np.float32).argmax(axis=1).tolist() == scores.argmax(axis=1).tolist()
