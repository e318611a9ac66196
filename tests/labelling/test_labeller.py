"""`Labeller`, as a script uses it."""

import csv
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import pixelfit
from pixelfit import InputError, Labeller
from pixelfit.labelling import embedding


def table(labeller):
    with (labeller.folder / "labels.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def by_name(labeller):
    return {Path(item).name: label for item, label in labeller.labels.items()}


def test_the_whole_job(started, truth, photos):
    before = {path: path.read_bytes() for path in photos.glob("*.png")}
    suggested, drawn = set(started.labels), started.sample(20)
    started.label(drawn, truth(drawn))
    result = started.finish(models="softmax")

    assert list(result.model.predict(started.items)) == truth(started.items)
    assert result.to_dict()["n_scored"] == 20
    assert (started.folder / "report.html").exists()
    sources = {Path(row["item"]).name: row["source"] for row in table(started)}
    for item in started.items:
        expected = "checked" if item in drawn else "person" if item in suggested else "model"
        assert sources[Path(item).name] == expected
    again = pixelfit.train(started.folder / "labels.csv", features="pixels", models="softmax")
    assert again.to_dict()["n_scored"] == 20
    assert before == {path: path.read_bytes() for path in photos.glob("*.png")}


def test_suggested_labels_alone_measure_nothing(started):
    assert started.finish(models="softmax").accuracy is None


def test_a_persons_label_wins(started, truth):
    odd = started.suggest(1)[0]
    wrong = next(name for name in started.classes if name != truth([odd])[0])
    started.label(odd, wrong)
    for _ in ("live", "trained"):
        said = started.predictions()
        assert list(said.items) == started.items
        row = started.items.index(odd)
        assert (said.labels[row], said.confidence[row], said.unfamiliar[row]) == (wrong, 1, False)
        assert np.mean(said.labels == truth(said.items)) > 0.8
        started.finish(models="softmax")


def test_the_trained_model_answers_until_a_label_changes(started, photos):
    model = started.finish(models="softmax").model
    started.skip(started.suggest(1))
    started.label(started.suggest(1), "fox")
    assert "fox" in started.predictions().classes
    started.undo()
    Image.open(photos / "2-0.png").rotate(90).save(photos / "new.png")
    with Labeller(photos, started.folder) as again:
        said, expected = again.predictions(), model.classify([photos / "new.png"])
        assert said.probabilities[-1] == pytest.approx(expected.probabilities[0])
        assert [row["label"] for row in table(again)] == said.label_texts


def test_nothing_labelled_skipped_or_drawn_is_suggested(started):
    skipped, drawn = started.suggest(5), started.sample(10)
    started.skip(skipped)
    rest = started.suggest(1000)
    assert sorted(rest) == sorted(set(started.items) - {*started.labels, *skipped, *drawn})


def test_it_resumes_without_embedding_again(started, photos, monkeypatch):
    labels, upcoming = started.labels, started.suggest(5)
    monkeypatch.setattr(embedding, "extract", None)
    with Labeller(photos, started.folder) as again:  # it remembers the features too
        assert (again.labels, again.suggest(5)) == (labels, upcoming)
    with pytest.raises(InputError, match="closed"):
        started.label(upcoming, "cat")


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b"rubbish" * 999)])
def test_the_cache_is_not_needed(started, photos, damage):
    upcoming = started.suggest(5)
    started.close()
    damage(started.folder / "cache.sqlite")
    with Labeller(photos, started.folder) as again:
        assert again.suggest(5) == upcoming


def test_a_collection_larger_than_the_sample_of_the_axes(photos, tmp_path, truth, monkeypatch):
    for name, value in {"SAMPLE": 20, "FIRST_STEP": 7, "LARGEST_STEP": 9}.items():
        monkeypatch.setattr(embedding, name, value)
    with Labeller(photos, tmp_path / "project", features="pixels") as labeller:
        assert sorted(truth(found)[0] for found in labeller.clusters(3)) == ["cat", "dog", "owl"]
        assert [len(set(truth(found))) for found in labeller.clusters(3)] == [1, 1, 1]


def test_added_photos_are_picked_up_and_broken_ones_named(started, photos, write_photos, tmp_path):
    shutil.copy(write_photos(tmp_path / "more", seed=1) / "owl" / "2-0.png", photos / "2-new.png")
    (photos / "broken.png").write_bytes(b"no picture")
    started.rescan()
    said = started.predictions()
    assert dict(zip(said.items, said.labels, strict=True))[str(photos / "2-new.png")] == "owl"
    assert [Path(item).name for item, _ in said.skipped] == ["broken.png"]
    assert len(started.suggest(100)) == 49


def test_labels_follow_photos_that_are_renamed_or_swapped(started, photos):
    labels = by_name(started)
    cat, dog, owl = (next(name for name in labels if labels[name] == of) for of in ("cat", "dog", "owl"))
    for old, new in [(owl, "moved.png"), (cat, "spare"), (dog, cat), ("spare", dog)]:
        (photos / old).rename(photos / new)
    started.rescan()
    del labels[owl]
    assert by_name(started) == labels | {"moved.png": "owl", cat: "dog", dog: "cat"}


def test_a_photo_that_comes_back_has_its_label(started, photos, tmp_path):
    labels = started.labels
    away = Path(next(iter(labels)))
    away.rename(tmp_path / "away")
    started.rescan()
    assert len(started.labels) == 11
    (tmp_path / "away").rename(away)
    started.rescan()
    assert started.labels == labels


def test_existing_labels_are_a_start_and_a_test_part_is_never_learnt(tmp_path, write_photos):
    write_photos(tmp_path / "data" / "train")
    write_photos(tmp_path / "data" / "test", count=3, seed=1)
    with Labeller(tmp_path / "data", tmp_path / "project", features="pixels") as labeller:
        assert labeller.classes == ["cat", "dog", "owl"]
        assert all(Path(item).parts[-3] == "train" for item in labeller.sample(100))
        result = labeller.finish(models="softmax")
        assert (result.to_dict()["n_scored"], result.test_accuracy) == (30, 1)
        assert {(row["source"], row["part"]) for row in table(labeller)} == {
            ("checked", "train"),
            ("checked", "test"),
        }
        labeller.merge_classes("owl", "cat")
        labeller.rescan()
        assert labeller.classes == ["cat", "dog"]


def test_classes_can_be_renamed_merged_and_deleted_and_all_undone(started):
    steps = [(started.classes, started.labels)]
    for change in (
        lambda: started.rename_class("cat", "lynx"),
        lambda: started.merge_classes("dog", "lynx"),
        lambda: started.delete_class("owl"),
    ):
        change()
        steps.append((started.classes, started.labels))
    assert steps[-1] == (["lynx"], {item: "lynx" for item, label in steps[0][1].items() if label != "owl"})
    for step in steps[-2::-1]:
        assert started.undo()
        assert (started.classes, started.labels) == step
    for step in steps[1:]:
        assert started.redo()
        assert (started.classes, started.labels) == step
    assert not started.redo()


def test_several_labels(photos, tmp_path, truth):
    tags = {"cat": ["furry", "pet"], "dog": "pet", "owl": []}
    with Labeller(photos, tmp_path / "project", features="pixels", multi_label=True) as labeller:
        for choose in (labeller.suggest, labeller.suggest, labeller.sample):
            items = choose(12)
            labeller.label(items, [tags[name] for name in truth(items)])
        texts = [{"cat": "furry|pet", "dog": "pet", "owl": ""}[name] for name in truth(labeller.items)]
        assert labeller.predictions().label_texts == texts
        assert [row["label"] for row in table(labeller)] == texts
        assert labeller.check().accuracy.estimate == 1
        assert labeller.finish(models="softmax").model.class_names == ["furry", "pet"]


def test_finding(started, photos, truth):
    first = started.items[0]
    assert set(truth(started.similar(first, 10))) == {"cat"}
    assert set(truth(started.least_sure("dog"))) == {"dog"}
    items = started.suggest(20)
    started.label(items, truth(items))
    started.label(items[0], "cat" if truth(items)[0] == "owl" else "owl")
    assert started.suspects()[0] == items[0]

    Image.open(first).save(photos / "copy.bmp")
    for number in range(4):
        stripes = np.uint8(np.arange(24) // 3 % 2 * (250 - 40 * number))
        Image.fromarray(np.tile(stripes, (24, 1))).save(photos / f"new-{number}.png")
    started.rescan()
    assert any({first, str(photos / "copy.bmp")} <= set(found) for found in started.lookalikes())
    assert str(photos / "new-0.png") in {item for found in started.unlike_any() for item in found}


def test_an_array_of_images_or_vectors(tmp_path, blobs):
    X, y = blobs()
    for name, data in {"vectors": X, "images": np.uint8(X.reshape(-1, 2, 2, 3) * 20 + 100)}.items():
        with Labeller(data, tmp_path / name, features="pixels" if data.ndim > 2 else "auto") as labeller:
            items = labeller.suggest(15)
            labeller.label(items, y[list(map(int, items))])
            assert np.mean(labeller.predictions().labels == y.astype(str)) > 0.9


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda it: it.label(["nowhere.png"], ["cat"]), "not among"),
        (lambda it: it.label(it.items[:2], ["cat"]), "2 items and 1 labels"),
        (lambda it: it.label(it.items[:2], ["new", ["cat", "dog"]]), "multi-label"),
        (lambda it: it.label(it.items[:2], ["cat", "a|b"]), "cannot be named"),
        (lambda it: it.label(it.items[0], " "), "cannot be named"),
        (lambda it: it.rename_class("cat", "Dog"), "merge them"),
        (lambda it: it.delete_class("fox"), "no class"),
    ],
)
def test_a_bad_call_changes_nothing(started, call, message):
    before = started.classes, started.labels
    with pytest.raises(InputError, match=message):
        call(started)
    assert (started.classes, started.labels) == before


def test_there_is_no_model_of_one_class(labeller):
    labeller.label(labeller.suggest(5), "cat")
    for call in (labeller.predictions, labeller.finish):
        with pytest.raises(InputError, match="two classes"):
            call()
    assert len(labeller.suggest(5)) == 5


def test_a_users_table_is_never_overwritten(started, photos, tmp_path):
    (started.folder / "labels.csv").write_text("edited")
    started.label(started.suggest(1), "=cat()")
    assert (started.folder / "labels-edited.csv").read_text() == "edited"
    assert "'=cat()" in {row["label"] for row in table(started)}
    (tmp_path / "labels.csv").write_text("mine")
    with pytest.raises(InputError, match=r"already has a labels\.csv"):
        Labeller(photos, tmp_path)


def test_a_project_among_the_photos_is_refused(photos):
    with pytest.raises(InputError, match="among the photos"):
        Labeller(photos, photos / "project")


def test_a_mistaken_option_is_not_remembered(started, photos):
    with pytest.raises(InputError, match="features is 'pixles'"):
        Labeller(photos, started.folder, features="pixles").wait()
    assert len(Labeller(photos, started.folder).suggest(5)) == 5


def test_a_labeller_that_is_dropped_lets_go_of_its_project(photos, tmp_path):
    Labeller(photos, tmp_path / "project", features="pixels").label(photos / "0-0.png", "cat")
    assert list(Labeller(photos, tmp_path / "project").labels.values()) == ["cat"]


def test_the_first_photos_do_not_wait_for_scikit_learn():
    code = "import sys, pixelfit.web.label_routes; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
