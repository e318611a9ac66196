"""The page of real runs, down to the smallest that can be trained."""

import base64
import html
import re
import shlex
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import pixelfit
from pixelfit.data.items import Images, Items, Origin
from pixelfit.features import FeatureOptions
from pixelfit.model.heat_maps import heat_maps, overlay
from pixelfit.report.pictures import data_uri
from pixelfit.selection.select import select
from pixelfit.selection.settings import SearchOptions, Settings
from pixelfit.workflow.assess import assess
from pixelfit.workflow.embed import embed_items
from pixelfit.workflow.labelled import describe

QUICK = {"features": "pixels", "models": "softmax", "folds": 3, "progress": False}


@pytest.fixture
def tinted(build):
    """Three classes of images, of which the first has a wrong label."""
    y = np.arange(60) % 3
    images = build.noise(60) // 2 + (60 * y[:, None, None, None]).astype(np.uint8)
    return images, np.r_[2, y[1:]]


def report_on(images, test=None, **labels):
    items = Items([str(row) for row in range(len(images))], Images(images), **labels)
    settings = Settings.of(FeatureOptions, SearchOptions, features="pixels", models="softmax")
    items, table = embed_items(items, settings)
    return assess(select(table, items, settings), items, test, describe({"train": items}), settings)


@pytest.mark.parametrize("family", ["knn", "softmax", "svm", "net"])
def test_a_run_and_its_evaluation_show_their_own_figures(tinted, parse, family):
    images, y = tinted
    result = pixelfit.train(tinted, **QUICK | {"models": family})
    page = parse(result.report)
    assert f"new images {result.accuracy.estimate:.1%}" in page.text("summary")
    assert len(page.rows("candidates")) == len(result.candidates) + len(result.choice.dropped)
    assert page["mistakes"].find(".//figure").get("title") == "0"
    assert page["settings"].find(".//polyline") is not None
    assert (page["weights"] is not None) == (family in ("softmax", "svm"))
    assert page["heat-maps"] is None

    evaluation = pixelfit.evaluate(result.model, (images, np.where(y == 1, 7, y)), progress=False)
    page = parse(evaluation.report)
    assert f"this test set {evaluation.accuracy:.1%}" in page.text("summary")
    assert page.rows("per-class")[0][:3] == ["7", "20", "0.0% 0.0–16.1"]
    assert "None is new" in page.text("overlap")


def test_four_blank_images_make_a_page(parse):
    images = np.repeat(np.uint8([0, 60, 120, 180]), 64).reshape(4, 8, 8)
    page = parse(pixelfit.train((images, [0, 1, 0, 1]), **QUICK | {"models": "knn,softmax"}).report)
    assert "does not beat the baseline" in page.text("verdict")
    assert not any("nan" in shape.get("points") for shape in page.root.iter("polyline"))


def test_an_evaluation_shows_what_it_left_out_and_the_right_mistake(tinted, parse):
    images, y = tinted
    model = pixelfit.train((images[1:31], y[1:31]), **QUICK).model
    rows = np.r_[28:60, 0]
    page = parse(pixelfit.evaluate(model, (images[rows], y[rows]), progress=False).report)
    assert [figure.get("title") for figure in page["overlap"].iter("figure")] == ["0", "1", "2"]
    assert "learnt from 3 of these 33 images" in page.text("overlap")
    assert page["mistakes"].find(".//figure").get("title") == "32"


def test_a_run_that_is_not_measured_says_so_and_how_to_measure(tinted, parse):
    images, y = tinted
    labels = {"labels": y, "origins": np.full(60, Origin.MODEL, np.uint8)}
    page = parse(report_on(images, **labels))
    assert "Not measured" in page.text("summary")
    assert "at random" in page.text("next")
    assert "--checked" in page.text("next")
    assert "%" not in page.text(page.root.find(".//main"))

    test = Items([str(row) for row in range(30)], Images(images[:30, ::-1, ::-1]), y[:30])
    page = parse(report_on(images, test, **labels))
    assert page.text("summary").startswith("Accuracy on this test set 96.7%")
    assert page["candidates"] is None


def test_a_run_with_several_labels_finds_the_one_that_is_missing(build, parse):
    Y = np.random.default_rng(0).integers(2, size=(80, 3))
    images = (build.noise(80) // 2 + 120 * Y[:, None, None]).astype(np.uint8)
    row = int(Y[:, 1].argmax())
    Y[row, 1] = 0
    report = report_on(images, labels=Y.astype(np.float32), label_names=("blue", "green", "red"))
    page = parse(report)
    assert page["missing"].find(".//figure").get("title") == str(row)
    assert page.text(page["missing"].find(".//b")) == "green"
    assert "80 images · 3 labels" in page.text(page.root.find(".//header"))


def test_the_page_holds_no_absolute_path(tmp_path, write_photos):
    root = tmp_path / "a private place"
    for seed, part in enumerate(("train", "test")):
        write_photos(root / part, seed=seed)
    (root / "train/cat/broken.png").write_bytes(b"not a picture")
    shutil.copy(root / "train/cat/0-0.png", root / "train/dog/copy.png")
    shutil.copy(root / "train/owl/2-0.png", root / "test/owl/copy.png")
    rows = [f"{path},{path.parent.name}" for path in sorted(root.glob("train/*/*.png"))]
    (root / "labels.csv").write_text("\n".join(["image,label", *rows, "/home/someone/else/gone.png,cat"]))
    result = pixelfit.train(root / "labels.csv", test=root / "test", **QUICK)
    result.save(root / "out")
    pixelfit.evaluate(result.model, root / "train", progress=False).save(root / "out")

    for name, shown in {"report.html": "train/dog/copy.png", "evaluation.html": "dog/copy.png"}.items():
        page = (root / "out" / name).read_text(encoding="utf-8")
        charts = [base64.b64decode(code).decode() for code in re.findall(r'svg\+xml;base64,([^"]*)', page)]
        text = html.unescape(re.sub(r'base64,[^"]*', "", page) + "".join(charts))
        assert f">{shown}<" in text
        assert "broken.png" in text
        assert not [word for word in (tmp_path.name, "private place", "someone") if word in text]


def test_the_commands_run_as_they_stand(tmp_path, write_photos, command, parse, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result, folder = pixelfit.train(write_photos(tmp_path / "photos"), **QUICK), "Ann's run #1"
    result.save(folder)
    shutil.copytree("photos/owl", "new")
    *_, code = parse(result.report, folder)["next"].iter("code")
    program, *arguments = shlex.split("".join(code.itertext()), comments=True)
    command(*arguments)
    assert program == "pixelfit"
    assert len(list((tmp_path / "sorted/owl").glob("*.png"))) == 10


def test_heat_maps_are_of_the_class_named_and_go_when_the_images_or_weights_do(
    tmp_path, write_photos, pinned_weights, parse
):
    photos = write_photos(tmp_path / "photos", count=5, side=56)
    (photos / "cat/0-0.png").rename(photos / "dog/stray.png")
    options = {"features": pinned_weights, "size": 56, "group_by": "copies"}
    report = pixelfit.train(photos, **QUICK | options).report
    page = parse(report)
    assert str(pinned_weights.parent) not in page.html
    figures = list(page["heat-maps"].iter("figure"))
    assert len(figures) == 6 + min(len(report.scored.answers.mistakes), 6)
    for figure in figures[0], figures[-1]:
        file, label = (
            photos / figure.get("title"),
            report.model.class_names.index(page.text(figure.find(".//b"))),
        )
        (heat,) = heat_maps(report.model, Items([str(file)], Images([file])), [label])
        with Image.open(file) as image:
            assert figure.findall(".//img")[1].get("src") == data_uri(overlay(image, heat), "jpeg")

    moved = replace(report.model, weights=tmp_path / "gone")
    assert parse(replace(report, model=moved))["heat-maps"] is None
    shutil.rmtree(photos)
    assert parse(report)["heat-maps"] is None
