import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax
from sklearn.metrics import average_precision_score, precision_recall_fscore_support, roc_auc_score

from pixelfit.targets import LabelSets, OneClass


def calibrated(scores, y, weights=None, recall=None):
    count = scores.shape[1]
    return OneClass(y, count).fit_rule(scores, np.ones(count) if weights is None else weights, recall or {})


def drawn_from(logits, random):
    return (logits + random.gumbel(size=logits.shape)).argmax(axis=1)


@pytest.mark.parametrize("scale", [1e-3, 1, 500])
def test_calibration_recovers_the_true_probabilities_at_any_scale_of_scores(scale):
    random = np.random.default_rng(0)
    logits = 2 * random.normal(size=(20_000, 5))
    calibration = calibrated(scale * logits, drawn_from(logits, random))
    assert calibration.temperature == pytest.approx(scale, rel=0.05)
    assert np.abs(calibration.probabilities(scale * logits) - softmax(logits, axis=1)).mean() < 0.01


def test_weighted_scores_give_probabilities_at_the_real_frequencies():
    random, weights = np.random.default_rng(0), np.array([0.5, 10])
    logits = random.normal(size=(20_000, 2)) - np.log(weights)
    scores = logits + np.log(weights)
    calibration = calibrated(scores, drawn_from(logits, random), weights)
    assert np.abs(calibration.probabilities(scores) - softmax(logits, axis=1)).mean() < 0.01
    np.testing.assert_array_equal(calibration.decide(scores), scores.argmax(axis=1))


def test_a_small_easy_set_is_not_certainty_and_a_toss_up_is_still_a_toss_up():
    y = np.arange(30) % 2
    sure, unsure = calibrated(10.0 * np.eye(2)[y], y).probabilities(np.array([[1000.0, 0], [0.01, 0]]))[:, 0]
    assert sure == pytest.approx(31 / 32)
    assert unsure < 0.55


@given(st.integers(8, 400), st.floats(0, 6), st.integers(0, 999))
def test_a_higher_score_always_gives_a_higher_confidence(count, signal, seed):
    random, y = np.random.default_rng(seed), np.arange(count) % 2
    calibration = calibrated(random.normal(size=(count, 2)) + signal * np.eye(2)[y], y)
    margins = (
        np.linspace(0, 8, 50) * calibration.temperature
        + abs(np.diff(calibration.biases))[0] * calibration.temperature
    )
    assert (np.diff(calibration.probabilities(np.c_[margins, 0 * margins])[1:, 0]) > 0).all()


@given(st.integers(2, 6), st.integers(4, 300), st.integers(0, 999))
def test_probabilities_sum_to_one_and_keep_the_label_through_ties_and_absent_classes(classes, count, seed):
    random = np.random.default_rng(seed)
    scores = random.integers(3, size=(count, classes)).astype(float)
    scores[: random.integers(count + 1), -1] = -np.inf
    probabilities = calibrated(scores, random.integers(classes, size=count)).probabilities(scores)
    assert probabilities.min() >= 0
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert probabilities.astype(np.float32).argmax(axis=1).tolist() == scores.argmax(axis=1).tolist()


def test_recalls_set_on_held_out_scores_come_true_on_new_ones():
    random = np.random.default_rng(0)
    old, new = random.normal(size=(2, 6000, 4))
    calibration = calibrated(old, drawn_from(2 * old, random), recall={1: 0.85, 3: 0.4})
    y = drawn_from(2 * new, random)
    found = [np.mean(calibration.decide(new)[y == label] == label) for label in (1, 3)]
    assert found == pytest.approx([0.85, 0.4], abs=0.03)


def test_each_of_several_labels_gets_its_own_probabilities_and_figures():
    random = np.random.default_rng(0)
    scores = random.normal(size=(5000, 3))
    truth = expit(scores * [1, 3, 6] + [1, -2, 0])
    Y = (random.random(truth.shape) < truth).astype(np.float32)
    Y[:500, 0] = np.nan
    targets = LabelSets(Y, 3)
    rule = targets.fit_rule(scores, np.ones(3), {2: 0.7})
    assert np.abs(rule.probabilities(scores) - truth).mean() < 0.015
    assessment = targets.assess(list("abc"), [""] * len(Y), scores, rule)
    assert assessment.per_class["c"]["recall"] == pytest.approx(0.7, abs=0.002)
    for label, of in enumerate(assessment.per_class.values()):
        known = ~np.isnan(Y[:, label])
        y, score, given = Y[known, label], scores[known, label], rule.decide(scores)[known, label]
        expected = precision_recall_fscore_support(y, given, average="binary")[:2]
        assert (of["precision"], of["recall"]) == pytest.approx(expected)
        assert of["auc"] == pytest.approx(roc_auc_score(y, score))
        assert of["average_precision"] == pytest.approx(average_precision_score(y, score))
