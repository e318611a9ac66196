"""The tables and charts say what scikit-learn, or a count by hand, says."""

import base64
import io
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from pixelfit.classifiers.stack import AffineStack
from pixelfit.report.charts import linear_axis
from pixelfit.report.reliability import reliability_chart


def guesses(count, classes):
    random = np.random.default_rng(0)
    y = np.arange(count) % classes
    return y, np.where(random.random(count) < 0.7, y, random.integers(classes, size=count))


def read_off(figure, shape):
    """The points of a chart's first `shape`, in the units that its own y labels give."""
    labels = [text for text in figure.iter("text") if text.get("text-anchor") == "end"]
    places, values = (
        [float(f(text).rstrip("%")) for text in labels] for f in (lambda t: t.get("y"), lambda t: t.text)
    )
    x, y = np.array([point.split(",") for point in next(figure.iter(shape)).get("points").split()], float).T
    return x, np.interp(y, places[::-1], values[::-1])


def test_confusion_and_per_class_scores_match_scikit_learn(build, parse):
    y, predicted = guesses(300, 5)
    page = parse(build.report(build.scored(y, predicted)))
    counts = [[int(cell or 0) for cell in row[1:]] for row in page.rows("matrix")]
    assert counts == confusion_matrix(y, predicted).tolist()
    precision, recall, _, support = precision_recall_fscore_support(y, predicted)
    assert [row[:4] for row in page.rows("per-class")] == [
        [f"class {i}", f"{recall[i]:.1%}", f"{precision[i]:.1%}", str(support[i])]
        for i in np.argsort(recall, kind="stable")
    ]


@pytest.mark.parametrize(("classes", "pooled"), [(100, 1), (1000, 5)])
def test_many_classes_lead_with_the_most_confused(build, parse, classes, pooled):
    y = np.arange(4 * classes) % classes
    predicted = np.where(y == 77, 31, y)
    predicted[5] = 90
    page = parse(build.report(build.scored(y, predicted)))
    assert page.rows("pairs") == [
        ["class 77", "class 31", "4", "100.0%"],
        ["class 5", "class 90", "1", "25.0%"],
    ]
    rows = {row[0]: row[1:] for row in page.rows("matrix")}
    assert len(rows) == 12
    assert rows["class 77"][list(rows).index("class 31")] == "4"
    assert page.rows("per-class")[0] == ["class 77", "0.0%", "–", "4", "class 31"]
    assert len(page.rows("per-class")) == classes

    overview = Image.open(
        io.BytesIO(base64.b64decode(page["classes"].find(".//img").get("src").split(",")[1]))
    )
    expected = confusion_matrix(y // pooled, predicted // pooled) > 0
    np.testing.assert_array_equal(np.asarray(overview)[..., 3] > 0, expected)


def test_cut_offs_and_reliability_match_a_count_by_hand(build, parse):
    y = np.arange(200) % 2
    predicted = np.where((np.arange(200) < 50) | (np.arange(200) >= 190), 1 - y, y)
    page = parse(build.report(build.scored(y, predicted, confidence=np.repeat([0.6, 0.95], 100))))
    table = {row[0]: row[1:] for row in page.rows("cut-offs")}
    assert table["none"] == table["60%"] == ["100.0%", "70.0%"]
    assert table["70%"] == table["95%"] == ["50.0%", "90.0%"]
    assert table["99%"] == ["0.0%", "–"]
    np.testing.assert_allclose(read_off(page["confidence"], "polyline"), [[60, 95], [50, 90]])


def test_lists_the_best_of_each_family_and_draws_its_path(build, parse):
    folds = {1: [0.5, 0.6], 10: [0.7, 0.9], 100: [0.6, 0.7]}
    candidates = [
        build.candidate("svm", [0.7, 0.7], alpha=0.1),
        *(build.candidate("knn", [0.3, 0.4], n_neighbors=k, metric="cosine") for k in folds),
        *(build.candidate("knn", folds[k], n_neighbors=k, metric="manhattan") for k in (100, 1, 10)),
    ]
    page = parse(build.report(build.scored(*guesses(30, 3)), candidates=candidates))
    rows, folded = page.rows("candidates"), page.rows(page["candidates"].find("details"))
    assert [row[1:3] for row in rows[:2]] == [["k 10, metric manhattan", "80.0%"], ["alpha 0.1", "70.0%"]]
    assert rows[2:] == folded
    assert len(folded) == 5
    assert ["chosen" in row[0] for row in rows] == [True] + [False] * 6

    path, loss = page["curves"].iter("figure")
    np.testing.assert_allclose(read_off(path, "polyline"), [[0, 50, 100], [55, 80, 65]])
    np.testing.assert_allclose(read_off(path, "polygon")[1], [50, 70, 60, 70, 90, 60])
    np.testing.assert_allclose(read_off(loss, "polyline")[1], [2, 1, 0.5])


def test_a_long_loss_curve_is_thinned_and_keeps_its_ends(build, parse):
    curve = (np.inf, *np.linspace(3, 1, 100_000))
    classifier = AffineStack((np.ones((192, 3)),), (np.zeros(3),), curve)
    *_, figure = parse(build.report(build.scored(*guesses(30, 3)), classifier=classifier))["curves"].iter(
        "figure"
    )
    losses = read_off(figure, "polyline")[1]
    assert len(losses) <= 300
    np.testing.assert_allclose(losses[[0, -1]], [3, 1], atol=1e-3)


@given(st.floats(0, 1), st.floats(0, 1))
def test_an_axis_of_shares_covers_its_values_and_stays_within_100_percent(a, b):
    axis = linear_axis("accuracy", min(a, b), max(a, b), ".0%", 0.01)
    assert 0 <= axis.low < axis.high <= 1 + 1e-9
    assert all(0 <= place <= 100 for place in axis.place([a, b]))
    assert 2 <= len(set(axis.labels.values())) == len(axis.labels) <= 7


def test_tied_confidences_leave_no_sliver_of_a_bin():
    confidence = np.repeat([0.6, 0.9, 0.95, 0.99], [100, 98, 3, 99])
    answers = SimpleNamespace(confidence=confidence, right=confidence != 0.95)
    (line,) = reliability_chart({"": answers}).lines
    assert [tip.split()[0] for tip in line.tips] == ["100", "98", "102"]
