import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from pixelfit import InputError, read_dataset, sort_into, train
from pixelfit.data.items import Origin
from pixelfit.model import Predictions
from pixelfit.targets import Calibration, Thresholds

PERSON, PICKED, MODEL = Origin
RECORD = ".pixelfit-sorted.json"


def predictions(folder, classes, probabilities, unfamiliar=None, name="photo.jpg", chosen=None):
    """A model's answers for files that each hold their row's number. `chosen` gives several labels."""
    paths = [folder / "in" / str(row) / name.format(row) for row in range(len(probabilities))]
    for row, path in enumerate(paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(str(row))
    flags = np.array(unfamiliar or [False] * len(paths))
    shares = np.array(probabilities)
    rule, answers = Calibration, shares.argmax(axis=1)
    if chosen is not None:
        rule, answers = Thresholds, np.array([np.isin(range(len(classes)), own) for own in chosen])
    plain = rule.at_temperature(1, len(classes))
    return Predictions(list(map(str, paths)), paths, np.array(classes), shares, flags, (), answers, plain)


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*.jpg")}


def read_back(data, **options):
    """The label and the origin of each file, by its name."""
    part = read_dataset(data, **options).train
    labels = [""] * len(part) if part.labels is None else part.labels.tolist()
    origins = [PERSON] * len(part) if part.origins is None else part.origins.tolist()
    found = {Path(name).stem: pair for name, *pair in zip(part.names, labels, origins, strict=True)}
    assert len(found) == len(part)
    return found


def move(folder, source, target):
    (folder / target).parent.mkdir(exist_ok=True)
    (folder / source).rename(folder / target)


def test_doubtful_and_unfamiliar_photos_go_to_review_and_nothing_is_overwritten(tmp_path):
    found = predictions(
        tmp_path, ["a", "b"], [[0.9, 0.1], [0.1, 0.9], [0.6, 0.4], [1, 0]], [False] * 3 + [True]
    )
    (tmp_path / "out/a").mkdir(parents=True)
    (tmp_path / "out/a/photo.jpg").write_text("mine")
    for _ in range(2):
        assert sort_into(found, tmp_path / "out") == {"a": 1, "b": 1, "_review": 2}
        assert contents(tmp_path / "out") == {
            "a/photo.jpg": "mine",
            "a/photo (2).jpg": "0",
            "b/photo.jpg": "1",
            "_review/photo.jpg": "2",
            "_review/photo (2).jpg": "3",
        }


def test_any_class_name_gets_a_folder_of_its_own_inside(tmp_path):
    classes = ["..", "../up", "/abs", "a\\b", "a/b", "Cat", "cat", "_review", "CON", "猫" * 300, "C:"]
    sort_into(predictions(tmp_path, classes, np.eye(len(classes))), tmp_path / "out")
    folders = [name.split("/")[:-1] for name in contents(tmp_path / "out")]
    assert len({folder.lower() for (folder,) in folders} - {"_review", "con"}) == len(classes)
    assert {path.name for path in tmp_path.iterdir()} == {"in", "out"}


@pytest.mark.parametrize(
    "classes",
    [
        ["a/b", "a:b", ".x", "_review", "__MACOSX", " pad", "unlabeled", "_no_label", "猫" * 70],
        ["test", "train"],
    ],
)
def test_a_folder_reads_back_as_its_class(classes, tmp_path):
    sort_into(predictions(tmp_path, classes[1:], np.eye(len(classes) - 1), name="{}.jpg"), tmp_path / "out")
    sort_into(
        predictions(tmp_path, classes, np.roll(np.eye(len(classes)), 1, 1), name="{}.jpg"), tmp_path / "out"
    )
    expected = {str(row): [label, MODEL] for row, label in enumerate([*classes[1:], classes[0]])}
    assert read_back(tmp_path / "out") == expected


def test_links_do_not_lead_a_copy_outside(tmp_path):
    found = predictions(tmp_path, ["a", "b"], np.eye(2))
    (tmp_path / "out/a").mkdir(parents=True)
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "out/a/photo.jpg").symlink_to(tmp_path / "elsewhere/photo.jpg")
    (tmp_path / "out/b").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(InputError, match="link"):
        sort_into(found, tmp_path / "out")
    (tmp_path / "out/b").unlink()
    sort_into(found, tmp_path / "out")
    assert contents(tmp_path / "elsewhere") == {}


def test_a_photo_that_a_person_has_moved_is_not_sorted_again(tmp_path):
    found = predictions(tmp_path, ["a", "b"], [[0.9, 0.1]])
    sort_into(found, tmp_path / "out")
    (tmp_path / "out/a").rename(tmp_path / "out/b")
    assert sort_into(found, tmp_path / "out") == sort_into(found, tmp_path / "out", 0.95) == {"b": 1}
    assert contents(tmp_path / "out") == {"b/photo.jpg": "0"}


@pytest.fixture
def tidied(tmp_path):
    """A sorted folder after a person's work, and the answers that made it."""
    shares = [[1, 0], [1, 0], [0, 1], [0.5, 0.5], [0.5, 0.5], [0.5, 0.5], [0, 1]]
    sort_into(predictions(tmp_path, ["a", "b"], shares, name="{}.jpg"), out := tmp_path / "work/out")
    move(out, "a/1.jpg", "b/renamed.jpg")
    move(out, "b/2.jpg", "fox/2.jpg")
    shutil.copy(out / "_review/3.jpg", out / "a/3.jpg")
    (out / "b/6.jpg").write_text("rotated")
    (out / "b/mine.jpg").write_text("9")
    return out


TIDIED = {
    "0": ["a", MODEL],
    "renamed": ["b", PICKED],
    "2": ["fox", PICKED],
    "3": ["a", PICKED],
    "4": ["", MODEL],
    "5": ["", MODEL],
    "6": ["b", MODEL],
    "mine": ["b", PERSON],
}


def test_each_label_knows_who_gave_it_however_the_folder_is_reached(tidied, tmp_path):
    copy = shutil.copytree(tidied, tmp_path / "renamed")
    assert read_back(tidied) == read_back(tidied.parent) == read_back(copy) == TIDIED
    assert read_back(shutil.make_archive(tmp_path / "sent", "zip", tidied.parent)) == TIDIED
    assert read_back(tidied / "b") == {"6": ["", MODEL], "mine": ["", PERSON], "renamed": ["", PICKED]}
    assert read_dataset(tidied, checked=True).train.origins is None


def test_a_second_sort_keeps_a_persons_choices_and_clears_what_it_has_filed(tidied, tmp_path):
    move(tidied, "a/0.jpg", "_review/0.jpg")
    shares = [[1, 0]] * 5 + [[0.5, 0.5], [1, 0]]
    counts = sort_into(predictions(tmp_path, ["a", "b"], shares, name="{}.jpg"), tidied)
    assert counts == {"a": 2, "b": 2, "fox": 1, "_review": 2}
    places = ["_review/0", "_review/5", "a/3", "a/4", "b/6", "b/mine", "b/renamed", "fox/2"]
    assert sorted(contents(tidied)) == [f"{place}.jpg" for place in places]
    assert read_back(tidied) == TIDIED | {"0": ["", PICKED], "4": ["a", MODEL]}


def test_the_review_folder_or_an_inbox_may_be_the_input(tmp_path):
    found = predictions(tmp_path, ["a", "b"], [[0.5, 0.5], [0, 1]], name="{}.jpg")
    sort_into(found, tmp_path)
    found = predictions(tmp_path, ["a", "b"], [[1, 0]], name="{}.jpg")
    shutil.rmtree(tmp_path / "in")
    found.paths[0] = tmp_path / "_review/0.jpg"
    sort_into(found, tmp_path)
    assert contents(tmp_path) == {"a/0.jpg": "0", "b/1.jpg": "1"}


def test_a_sorted_folder_without_a_record_is_the_models_work(tmp_path):
    sort_into(predictions(tmp_path, ["a", "b"], [[1, 0], [0.5, 0.5]], name="{}.jpg"), out := tmp_path / "out")
    (out / RECORD).unlink()
    assert read_back(out) == {"0": ["a", MODEL], "1": ["", MODEL]}
    sort_into(predictions(tmp_path, ["a", "b"], [[0, 1]] * 2, name="{}.jpg"), out)
    assert read_back(out) == {"0": ["a", MODEL], "1": ["b", MODEL]}


def test_a_record_from_a_later_version_or_cut_off_is_refused(tidied):
    record = json.loads((tidied / RECORD).read_text())
    for text, message in ((json.dumps(record | {"version": 2}), "later pixelfit"), ("{", "not a whole")):
        (tidied / RECORD).write_text(text)
        with pytest.raises(InputError, match=message):
            read_dataset(tidied)


def test_several_labels_get_a_copy_each_and_read_back_as_one_item(tmp_path):
    chosen = [[0, 1], [], [1], [0, 1], [0]]
    sure = [[float(label in own) for label in (0, 1)] for own in chosen]
    found = predictions(tmp_path, ["a", "b"], sure, [False] * 4 + [True], "{}.jpg", chosen)
    out = tmp_path / "out"
    assert sort_into(found, out) == {"a": 2, "b": 3, "_no_label": 1, "_review": 1}
    (out / "b/3.jpg").unlink()
    sort_into(found, out)
    assert read_dataset(out).train.label_names == ("a", "b")
    expected = {"0": [[1, 1], MODEL], "1": [[0, 0], MODEL], "2": [[0, 1], MODEL], "3": [[1, 0], PICKED]}
    np.testing.assert_equal(read_back(out), expected | {"4": [[np.nan, np.nan], MODEL]})


def test_the_work_grows_linearly_when_files_share_a_name(tmp_path, monkeypatch):
    found, calls = predictions(tmp_path, ["a", "b"], [[1, 0]] * 200), []
    for name in ("stat", "lstat"):
        real = getattr(os, name)
        monkeypatch.setattr(
            os, name, lambda *given, real=real, **named: calls.append(1) or real(*given, **named)
        )
    for _ in range(2):
        assert sort_into(found, tmp_path / "out") == {"a": 200}
    assert len(calls) < 20 * 200  # comparing each with every other would take 100 a photo
    assert len(contents(tmp_path / "out")) == 200


def test_a_trained_model_sorts_a_zip_and_its_answers_read_back_as_its_own(tmp_path, write_photos):
    model = train(
        write_photos(tmp_path / "photos"), features="pixels", models="softmax", progress=False
    ).model
    new = write_photos(tmp_path / "new", count=2, seed=1)
    answers = model.classify(shutil.make_archive(new, "zip", new))
    sort_into(replace(answers, unfamiliar=np.zeros(6, bool)), tmp_path / "out", 0)
    assert read_back(tmp_path / "out") == {
        path.stem: [path.parent.name, MODEL] for path in new.rglob("*.png")
    }
