"""The page of real runs, down to the smallest that can be trained."""

import numpy as np
import pytest

from pixelfit.workflow.evaluate import evaluate
from pixelfit.workflow.train import train


@pytest.mark.parametrize("family", ["knn", "softmax", "svm", "net"])
def test_a_run_and_its_evaluation_show_their_own_figures(build, parse, family):
    y = np.arange(60) % 3
    images = build.noise(60) // 2 + (60 * y[:, None, None, None]).astype(np.uint8)
    y[0] = 2  # a wrong label
    result = train((images, y), features="pixels", models=family, folds=3, progress=False)
    page = parse(result.report)
    assert f"new images {result.accuracy.estimate:.1%}" in page.text("summary")
    assert len(page.rows("candidates")) == len(result.candidates)
    assert page["mistakes"].find(".//figure").get("title") == "0"
    assert page["curves"].find(".//polyline") is not None
    assert (page["weights"] is not None) == (family in ("softmax", "svm"))

    evaluation = evaluate(result.model, (images, np.where(y == 1, 7, y)), progress=False)
    page = parse(evaluation.report)
    assert f"this test set {evaluation.accuracy:.1%}" in page.text("summary")
    assert page.rows("per-class")[0] == ["7", "0.0%", "–", "20", "1"]


def test_four_blank_images_make_a_page(parse):
    images = np.repeat(np.uint8([0, 60, 120, 180]), 64).reshape(4, 8, 8)
    page = parse(train((images, [0, 1, 0, 1]), models="knn,softmax", progress=False).report)
    assert "does not beat the baseline" in page.text("verdict")
    assert not any("nan" in shape.get("points") for shape in page.root.iter("polyline"))
