"""Paths are shown from the data's own folder on, whichever machine they are from."""

from dataclasses import replace

import pytest

from pixelfit.data.items import ColumnRole, Skipped
from pixelfit.report.paths import ShortPaths, short_paths
from pixelfit.selection.search import Dropped

PATHS = ShortPaths(("/srv/my data/",), frozenset({"/m/01g317"}))


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("Read /srv/my data/cat/1.jpg, and more.", "Read cat/1.jpg, and more."),
        ("No such file: '/mnt/ann/x.jpg'", "No such file: 'x.jpg'"),
        (r'Found "C:\Users\Ann Lee\leaf.jpg" by its end.', 'Found "leaf.jpg" by its end.'),
        (r"Found \\server\ann\leaf.jpg there.", "Found leaf.jpg there."),
        ("Both /a/b/1.png /a/c/2.png (/a/3.png)", "Both 1.png 2.png (3.png)"),
        ("See file:///home/ann/x.csv", "See x.csv"),
        ("hog,/opt/ann/net.onnx:pool", "hog,net.onnx:pool"),
    ],
)
def test_a_sentence_loses_the_folders_of_its_paths(given, shown):
    assert PATHS.sentence(given) == shown


@pytest.mark.parametrize(
    "text", ["cat/1.jpg and/or 3 / 4", "See https://example.org/a/b.", 'The class "/m/01g317" is rare.']
)
def test_what_is_no_absolute_path_stays(text):
    assert PATHS.sentence(text) == text


@pytest.mark.parametrize(
    ("train", "test", "shown"),
    [
        ("/srv/d/train", "/srv/d/test", ["train/0/a.png", "test/0/a.png"]),
        ("/srv/ann/train", "/mnt/bob/test", ["0/a.png", "0/a.png"]),
        ("/home/ann/train", "/home/bob/test", ["0/a.png", "0/a.png"]),
        ("d/train", "/mnt/bob/test", ["d/train/0/a.png", "0/a.png"]),
    ],
)
def test_parts_that_lie_far_apart_each_start_from_their_own_folder(build, monkeypatch, train, test, shown):
    monkeypatch.setenv("HOME", "/home/ann")
    own, tested = (
        build.scored([0, 1], [0, 1], items=[f"{f}/0/a.png", f"{f}/1/a.png"]) for f in (train, test)
    )
    paths = short_paths(build.report(own, test=tested))
    assert [paths.path(part.items.names[0]) for part in (own, tested)] == shown


def test_no_field_of_a_report_carries_a_path_to_the_page(build, parse):
    path = "/secret/" + "deep/" * 100 + "file.onnx"
    report, sentence = build.crowded(["cat", "dog"]), f"See {path} first."
    candidates = [build.candidate("svm", [0.5, 0.7], path, alpha=alpha) for alpha in (0.1, 1.0)]
    dropped = [Dropped(path, "", "knn", 0.1, 0.7)]
    roles = (ColumnRole(path, "images", (path,)),)
    report = replace(
        report,
        model=replace(report.model, features=report.model.features | {"name": path}),
        scored=replace(report.scored, grouping=replace(report.scored.grouping, rules=(sentence,))),
        choice=replace(report.choice, candidates=candidates, best=candidates[0], dropped=dropped),
        test=replace(report.test, warning=sentence),
        reading=replace(report.reading, roles=roles, notes=(sentence,)),
        skipped=(Skipped(path, sentence),),
        notes=(f"{sentence} Again.",),
        options={"features": [path], "weights": path},
    )
    for shown in report, replace(report, choice=None, test=None, trained_on=(path,)):
        page = parse(shown, "/secret/out")
        assert "See file.onnx first." in page.html
        assert "/secret" not in page.html
        assert "deep/" not in page.html
