"""The first screen: the figures, the verdict, and advice that follows from the run."""

import shlex
from dataclasses import replace

import numpy as np
import pytest

from pixelfit.data.items import ColumnRole, Skipped
from pixelfit.report.contents import Reading
from pixelfit.runtime.version import VERSION
from pixelfit.selection.estimate import Estimate, Figure, Interval
from pixelfit.selection.learning_curve import LearningCurve

Y = np.arange(1000) % 2


def wrong_at(rows, y=Y):
    predicted = y.copy()
    predicted[rows] ^= 1
    return predicted


def with_estimate(scored, accuracy, balanced, baseline=0.5):
    figures = {
        "accuracy": Figure("Accuracy", Interval(*accuracy), baseline),
        "balanced_accuracy": Figure("Balanced accuracy", Interval(*balanced), 0.5),
    }
    return replace(scored, estimate=Estimate(figures))


def commands(page):
    """As a shell would read them."""
    return [shlex.split("".join(code.itertext())) for code in page["next"].iter("code")]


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


def test_says_plainly_when_the_baseline_is_not_beaten(build, parse):
    page = parse(build.report(with_estimate(build.scored(Y, Y), (0.91, 0.88, 0.94), (0.52, 0.47, 0.57), 0.9)))
    assert "does not beat the baseline" in page.text("verdict")
    assert "largest class scores 90.0%" in page.text("verdict")
    assert "Check the data first" in page.text("next")
    assert "pixelfit predict" not in page.text("next")


def test_a_model_that_finds_a_rare_class_is_not_called_a_guess(build, parse):
    page = parse(build.report(with_estimate(build.scored(Y, Y), (0.85, 0.82, 0.88), (0.7, 0.62, 0.78), 0.95)))
    assert page["verdict"] is None
    assert "balanced accuracy is 70.0%, where any guess gets 50.0%" in page.text("skill")
    assert "pixelfit predict" in page.text("next")


def test_a_test_figure_outside_the_interval_comes_first_and_once(build, parse):
    warning, scored = "The test accuracy, 48.1%, is below the interval.", build.scored(Y, Y)
    page = parse(build.report(scored, test=build.tested(scored, warning=warning), notes=(warning, "Also.")))
    header, first, *_ = page.root.find(".//main")
    assert (header.tag, page.text(first)) == ("header", f"Read this first. {warning}")
    assert page.text("notes") == "Also."


@pytest.mark.parametrize(
    ("folder", "model", "place"),
    [
        ("out", "out", "where you trained"),
        ("Ann's  runs/$1; x", "Ann's  runs/$1; x", "where you trained"),
        ("-o", "./-o", "where you trained"),
        ("/srv/private/out", ".", "In this report’s folder"),
        ("line\nbreak", ".", "In this report’s folder"),
    ],
)
def test_a_clean_run_is_only_told_to_use_its_model_by_its_real_name(build, parse, folder, model, place):
    page = parse(build.report(build.scored(Y[:200], Y[:200])), folder)
    assert commands(page) == [["pixelfit", "predict", model, "new", "--sort-into", "sorted"]]
    (step,) = page["next"].iter("li")
    assert place in page.text(step)


def test_names_the_class_that_is_missed_most_however_much_else_there_is_to_say(build, parse):
    scored = build.scored(
        Y, wrong_at([0, *range(1, 150, 2)]), classes=["well", "it's ill"], copies=[0, 0, *range(2, 1000)]
    )
    test = build.tested(scored, {0: 0}, without_shared=0.5)
    page = parse(build.report(scored, test=test, skipped=(Skipped("a.jpg", "it is empty"),)))
    assert "“it's ill” is missed most The model finds 85.0% of its 500 images" in page.text("next")
    assert "takes the rest for “well”" in page.text("next")
    assert commands(page)[0] == ["--recall", "it's ill=0.9"]


def test_advises_the_lowest_cut_off_that_is_good_enough(build, parse):
    confidence = np.repeat([0.55, 0.75, 0.97], [200, 300, 500])
    text = parse(build.report(build.scored(Y, wrong_at(range(108)), confidence=confidence))).text("next")
    assert "were 80.0% of all, and 100.0% of them were right" in text
    assert "--min-confidence 0.6" in text


def test_gives_the_test_accuracy_without_what_training_gave_away(build, parse):
    scored, test = build.scored(Y, Y), build.scored(Y[:10], wrong_at([8, 9], Y[:10]))
    page = parse(build.report(scored, test=build.tested(test, {0: 5}, [1], without_shared=0.75)))
    assert "Set aside 2 test images that training gave away The test figure is then 75.0%" in page.text(
        "next"
    )
    assert "Of 10 test images, 1 are copies; 1 look alike." in page.text("overlap")
    assert "is 75.0% rather than 80.0%" in page.text("overlap")
    page = parse(build.report(scored, test=build.tested(test, related=range(10))))
    assert "says little" in page.text("next")
    assert "None is new" in page.text("overlap")


FINDINGS = {
    "labels of 1 repeated image": lambda b: b.report(b.scored(Y, Y, copies=[0, 0, *range(2, 1000)])),
    "1 skipped item": lambda b: b.report(b.scored(Y, Y), skipped=(Skipped("a.jpg", "the file is empty"),)),
    "--features dinov2-small": lambda b: b.report(b.scored(Y, wrong_at(range(200)))),
    "3 suspect labels": lambda b: b.report(b.scored(Y, wrong_at(range(3)), confidence=np.full(1000, 0.99))),
    "“class 1” is missed most": lambda b: b.report(b.scored(Y, wrong_at(range(1, 400, 2)))),
    "more than one class": lambda b: b.report(b.scored(0 * Y, Y), trained=False),
    "Label more images": lambda b: b.report(b.scored(Y[:20], Y[:20])),
}


@pytest.mark.parametrize("advice", FINDINGS)
def test_each_finding_brings_its_advice_and_a_link_that_works(build, parse, advice):
    page = parse(FINDINGS[advice](build))
    assert advice in page.text("next")
    assert all(
        page[link.get("href")[1:]] is not None for link in page.root.iter("a") if not link.get("download")
    )
    assert page["next"].find(".//a") is not None


def test_says_what_sharing_would_give_away(build, parse):
    scored = build.scored(Y[:20], Y[:20])
    linear, knn = (parse(build.report(scored, classifier=kind)).text("sharing") for kind in ("linear", "knn"))
    assert "thumbnails" in linear
    assert "training rows" not in linear
    assert "training rows" in knn


@pytest.mark.parametrize(
    ("figures", "held_out", "verdict"),
    [
        ([0.6, 0.7, 0.76, 0.8], 400, "would probably help"),
        ([0.6, 0.8, 0.803, 0.8], 400, "would probably add little"),
        ([0.7, 0.7, 0.7, 0.75], 20, "too few to tell"),
        ([0.99, 0.99, 0.995, 0.995], 400, "little left"),
    ],
)
def test_says_whether_more_labels_would_help(build, parse, figures, held_out, verdict):
    curve = LearningCurve("softmax", [100, 200, 400, 800], figures, held_out)
    page = parse(build.report(build.scored(Y, Y), curve=curve))
    assert verdict in page.text("learning")
    assert f"{figures[-1]:.1%} with 800." in page.text("learning")
    assert ("Label more images" in page.text("next")) == (verdict == "would probably help")


def test_says_what_was_read_and_with_which_options(build, parse):
    counts = {"train": {"a, b": 7, "A, b": 2}, "test": {"a, b": 3, "new": 1}}
    roles = (ColumnRole("t.csv", "labels", ("kind",)), ColumnRole("t.csv", "features", ("x, y", "z")))
    reading = Reading(counts, {"train": 9, "test": 4}, roles, ("Left out 2 unlabelled items.",))
    options = {"seed": 0, "limit": None, "models": ["svm", "knn"], "checked": True, "recall": {"ill": 0.9}}
    page = parse(build.report(build.scored(Y[:9], Y[:9]), reading=reading, options=options))
    assert page.rows("counts") == [["“a, b”", "7", "3"], ["“A, b”", "2", "0"], ["“new”", "0", "1"]]
    assert "training part has 9 labelled images. The test part has 4" in page.text("data")
    assert page.text("roles") == (
        "Columns of t.csv labels: “kind” features: “x, y”, “z” Notes Left out 2 unlabelled items."
    )
    shown = {page.text(name): page.text(value) for name, value in page["run"].find("dl")}
    expected = {"seed": "0", "models": "svm, knn", "checked": "yes", "recall": "ill=0.9"}
    assert shown == {"version": f"pixelfit {VERSION}", **expected}


def test_the_confusions_and_pictures_lead_and_the_settings_come_last(build, parse):
    page = parse(build.crowded(["cat", "dog", "fox"]))
    sections = [section.get("id") for section in page.root.iter("section")]
    assert sections[:3] == ["summary", "confusion", "mistakes"]
    assert sections[-1] == "settings"
    assert [link.get("href")[1:] for link in page.root.find(".//nav")] == sections[1:]
