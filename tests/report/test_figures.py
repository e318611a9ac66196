"""The tables and charts say what scikit-learn, or a count by hand, says."""

import base64
import io
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.special import softmax
from sklearn import metrics
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from pixelfit.classifiers.stack import AffineStack
from pixelfit.report.charts import linear_axis
from pixelfit.report.reliability import reliability_chart
from pixelfit.selection.search import Dropped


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


def ranked(build, count, classes):
    """Answers that follow from probabilities, of which many are tied."""
    y = np.arange(count) % classes
    scores = 1.5 * np.eye(classes)[y] + np.random.default_rng(0).normal(size=(count, classes))
    P = softmax(scores, axis=1).round(2)
    return build.scored(y, P.argmax(axis=1), probabilities=P, confidence=P.max(axis=1)), y, P


def several(build):
    """Three labels, of which the first is unknown for some items."""
    random = np.random.default_rng(0)
    Y = (random.random((200, 3)) < [0.5, 0.3, 0.1]).astype(np.float32)
    P = 1 / (1 + np.exp(1.2 - 2.4 * Y - random.normal(size=Y.shape)))
    Y[:30, 0] = np.nan
    return build.label_sets(Y, P), Y, P


def without_intervals(rows):
    return [[row[0], *(cell.split()[0] for cell in row[1:] if cell)] for row in rows]


def test_confusion_and_per_class_scores_match_scikit_learn(build, parse):
    scored, y, P = ranked(build, 300, 5)
    page, predicted = parse(build.report(scored)), P.argmax(axis=1)
    counts = [[int(cell or 0) for cell in row[1:]] for row in page.rows("matrix")]
    assert counts == confusion_matrix(y, predicted).tolist()
    precision, recall, _, support = precision_recall_fscore_support(y, predicted)
    assert [row[:6] for row in without_intervals(page.rows("per-class"))] == [
        [
            f"class {i}",
            str(support[i]),
            f"{recall[i]:.1%}",
            f"{metrics.recall_score(y != i, predicted != i):.1%}",
            f"{precision[i]:.1%}",
            f"{metrics.roc_auc_score(y == i, P[:, i]):.3f}",
        ]
        for i in np.argsort(recall, kind="stable")
    ]


def test_copies_do_not_narrow_a_class_s_intervals(build, parse):
    once, y, P = ranked(build, 60, 3)
    y, P, copies = (np.repeat(values, 5, axis=0) for values in (y, P, np.arange(0, 300, 5)))
    repeated = build.scored(y, P.argmax(axis=1), probabilities=P, copies=copies)
    first, second = (parse(build.report(scored)).rows("per-class") for scored in (once, repeated))
    assert [row[2:6] for row in first] == [row[2:6] for row in second]


@pytest.mark.parametrize("count", [90, 6000])
def test_the_areas_under_the_drawn_curves_match_scikit_learn(build, parse, count):
    scored, y, P = ranked(build, count, 3)
    page = parse(build.report(scored))
    weakest = int(page.rows("per-class")[0][0][-1])
    peers = metrics.roc_auc_score, metrics.average_precision_score
    for figure, peer in zip(page["curves"].iter("figure"), peers, strict=True):
        across, up = read_off(figure, "polyline")
        assert np.trapezoid(up, across) / 1e4 == pytest.approx(peer(y == weakest, P[:, weakest]), abs=0.002)
        assert len(across) <= 402


def test_every_chart_can_be_saved_with_the_same_lines(build, parse):
    page = parse(build.crowded(["cat", "dog", "fox"]))
    charts = [figure for figure in page.root.iter("figure") if "chart" in figure.get("class")]
    assert len(charts) == 6
    for chart in charts:
        saved = ElementTree.fromstring(base64.b64decode(chart.find(".//a").get("href").split(",")[1]))
        assert saved.findtext("{*}title") == page.text(chart.find(".//h3"))
        for lines in zip(chart.iter("polyline"), saved.iterfind("{*}polyline"), strict=True):
            shown, filed = (
                np.array([p.split(",") for p in line.get("points").split()], float) for line in lines
            )
            np.testing.assert_allclose(filed - filed[0], (shown - shown[0]) * [4.6, 3.4], atol=0.11)


def test_marks_a_class_whose_answers_are_too_sure(build, parse):
    y, predicted = np.repeat([0, 0, 1], [90, 70, 40]), np.repeat([0, 1], [90, 110])
    page = parse(build.report(build.scored(y, predicted, confidence=np.repeat([0.99, 0.8], [90, 110]))))
    assert without_intervals(page.rows("by-answer")) == [
        ["class 1 too sure", "110", "80.0%", "36.4%"],
        ["class 0", "90", "99.0%", "100.0%"],
    ]


def test_several_labels_lead_with_f1_and_precision_as_scikit_learn_has_them(build, parse):
    scored, Y, P = several(build)
    page, known = parse(build.report(scored)), ~np.isnan(Y)
    rows = {row[0]: row[1:5] for row in without_intervals(page.rows("per-label"))}
    averages = []
    for label in range(3):
        has, probability = Y[known[:, label], label], P[known[:, label], label]
        averages.append(metrics.average_precision_score(has, probability))
        shares = [score(has, probability > 0.5) for score in (metrics.recall_score, metrics.precision_score)]
        assert rows[f"label {label}"] == [f"{has.sum():.0f}", *(f"{v:.1%}" for v in (*shares, averages[-1]))]
    f1 = metrics.f1_score(Y[known], P[known] > 0.5)
    assert page.text("summary").startswith(f"Micro F1 to expect on new images {f1:.1%}")
    assert f"Mean average precision{np.mean(averages):.1%}" in page.text("summary")
    assert [page.text(title) for title in page["label-curves"].iter("h3")] == list(rows)
    assert page["confusion"] is None


def test_several_labels_show_those_that_look_most_missing_and_most_wrong(build, parse):
    scored, Y, P = several(build)
    page = parse(build.report(scored))
    for section, doubt in {"missing": np.where(Y == 0, P, 0), "wrong": np.where(Y == 1, 1 - P, 0)}.items():
        row, label = np.unravel_index(doubt.argmax(), doubt.shape)
        first = page[section].find(".//figure")
        assert first.get("title") == str(row)
        assert page.text(first).startswith(f"label {label} {P[row, label]:.1%}")
        assert first.find("img") is not None


def test_says_that_a_tie_went_to_the_probabilities_and_who_was_dropped(build, parse):
    candidates = [
        build.candidate("knn", [0.9, 0.9], n_neighbors=1),
        build.candidate("average", [0.88, 0.9], members=["svm", "net"]),
    ]
    report = build.report(build.scored(*guesses(30, 3)), candidates=candidates)
    assert parse(report)["tie"] is None
    choice = replace(
        report.choice, best=candidates[1], dropped=[Dropped("hog", "standardised", "net", 0.4, 0.9)]
    )
    page = parse(replace(report, choice=choice))
    assert page.rows("candidates")[0][:2] == ["Average on pixels chosen svm + net", "svm + net"]
    assert "Nearest neighbours (k 1) scored 90.0%, and the chosen one 89.0%" in page.text("tie")
    assert "the tie went to the better probabilities" in page.text("tie")
    assert page.rows("dropped") == [["Neural network on hog (standardised)", "40.0%", "90.0%"]]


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
    assert page.rows("per-class")[0][:3] == ["class 77", "4", "0.0% 0.0–49.0"]
    assert page.rows("per-class")[0][-1] == "class 31"
    assert len(page.rows("per-class")) == min(classes, 200)

    overview = Image.open(
        io.BytesIO(base64.b64decode(page["confusion"].find(".//img").get("src").split(",")[1]))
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

    path, loss = page["settings"].iter("figure")
    np.testing.assert_allclose(read_off(path, "polyline"), [[0, 50, 100], [55, 80, 65]])
    np.testing.assert_allclose(read_off(path, "polygon")[1], [50, 70, 60, 70, 90, 60])
    np.testing.assert_allclose(read_off(loss, "polyline")[1], [2, 1, 0.5])


def test_a_long_loss_curve_is_thinned_and_keeps_its_ends(build, parse):
    curve = (np.inf, *np.linspace(3, 1, 100_000))
    classifier = AffineStack((np.ones((192, 3)),), (np.zeros(3),), curve)
    *_, figure = parse(build.report(build.scored(*guesses(30, 3)), classifier=classifier))["settings"].iter(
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


def test_tied_confidences_leave_no_sliver_of_a_bin(build):
    confidence = np.repeat([0.6, 0.9, 0.95, 0.99], [100, 98, 3, 99])
    scored = build.scored(np.zeros(300, int), 1 * (confidence == 0.95), confidence=confidence)
    (line,) = reliability_chart({"": scored}).lines
    assert [mark.tip.split()[0] for mark in line.marks] == ["100", "98", "102"]
