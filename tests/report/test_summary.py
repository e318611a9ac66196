"""The first screen: the figures, the verdict, and advice that follows from the run."""

from dataclasses import replace

import numpy as np
import pytest

from pixelfit.data.items import Skipped
from pixelfit.selection.estimate import Estimate, Interval

Y = np.arange(1000) % 2


def wrong_at(rows, y=Y):
    predicted = y.copy()
    predicted[rows] ^= 1
    return predicted


def with_estimate(scored, accuracy, balanced, baseline=0.5, metric="accuracy"):
    return replace(scored, estimate=Estimate(Interval(*accuracy), Interval(*balanced), baseline, 0.5, metric))


def test_shows_the_corrected_estimate_with_its_companions(build, parse):
    scored = with_estimate(build.scored(Y, Y), (0.812, 0.771, 0.849), (0.733, 0.7, 0.76), baseline=0.615)
    test = build.scored(Y[:40], wrong_at([0, 1, 2], Y[:40]))
    page = parse(build.report(scored, test=test, notes=("Two classes are rare.",)))
    text = page.text("summary")
    for phrase in (
        "new images 81.2%",
        "77.1% to 84.9%",
        "Baseline61.5%",
        "accuracy73.3%",
        "Test accuracy92.5%",
    ):
        assert phrase in text
    assert page["verdict"] is None
    assert "Two classes are rare." in page.html


@pytest.mark.parametrize(
    ("metric", "figure"), [("accuracy", "right 90.0%"), ("balanced", "accuracy of 50.0%")]
)
def test_says_plainly_when_the_baseline_is_not_beaten(build, parse, metric, figure):
    scored = with_estimate(build.scored(Y, Y), (0.91, 0.88, 0.94), (0.52, 0.47, 0.57), 0.9, metric)
    page = parse(build.report(scored))
    assert "does not beat the baseline" in page.text("verdict")
    assert figure in page.text("verdict")
    assert "Check the data first" in page.text("next")
    assert "pixelfit predict" not in page.text("next")


def test_a_clean_run_is_only_told_to_use_its_model(build, parse):
    page = parse(build.report(build.scored(Y, Y)))
    (step,) = page["next"].iter("li")
    assert page.text(step).endswith("pixelfit predict MODEL new/ --sort-into sorted/")


def test_advises_the_lowest_cut_off_that_is_good_enough(build, parse):
    confidence = np.repeat([0.55, 0.75, 0.97], [200, 300, 500])
    text = parse(build.report(build.scored(Y, wrong_at(range(108)), confidence=confidence))).text("next")
    assert "were 80.0% of all, and 100.0% of them were right" in text
    assert "--min-confidence 0.6" in text


def test_gives_the_test_accuracy_without_copies_of_training_images(build, parse):
    test = build.scored(Y[:10], wrong_at([8, 9], Y[:10]))
    report = build.report(build.scored(Y, Y), test=test, test_copies=((0, 5), (1, 7)))
    assert "Without such copies, the test accuracy is 75.0%" in parse(report).text("next")
    every = tuple((row, row) for row in range(10))
    assert "says nothing" in parse(replace(report, test_copies=every)).text("next")


FINDINGS = {
    "how the test set differs": lambda b: b.report(b.scored(Y, Y), test=b.scored(Y, wrong_at(range(300)))),
    "labels of 1 repeated image": lambda b: b.report(b.scored(Y, Y, copies=[0, 0, *range(2, 1000)])),
    "1 skipped item": lambda b: b.report(b.scored(Y, Y), skipped=(Skipped("a.jpg", "the file is empty"),)),
    "--features dinov2-small": lambda b: b.report(b.scored(Y, wrong_at(range(200)))),
    "3 suspect labels": lambda b: b.report(b.scored(Y, wrong_at(range(3)), confidence=np.full(1000, 0.99))),
    "more of “class 1”": lambda b: b.report(b.scored(Y, wrong_at(range(1, 400, 2)))),
    "more than one class": lambda b: b.report(b.scored(0 * Y, Y), trained=False),
    "Label more images": lambda b: b.report(b.scored(Y[:20], Y[:20])),
}


@pytest.mark.parametrize("advice", FINDINGS)
def test_each_finding_brings_its_advice_and_a_link_that_works(build, parse, advice):
    page = parse(FINDINGS[advice](build))
    assert advice in page.text("next")
    assert all(page[link.get("href")[1:]] is not None for link in page.root.iter("a"))


def test_says_what_sharing_would_give_away(build, parse):
    scored = build.scored(Y[:20], Y[:20])
    linear, knn = (parse(build.report(scored, classifier=kind)).text("sharing") for kind in ("linear", "knn"))
    assert "thumbnails" in linear
    assert "training rows" not in linear
    assert "training rows" in knn
