"""An accuracy is measured only on labels that a person gave, to items that the model has not seen."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import pixelfit
from pixelfit import InputError
from pixelfit.data.items import Origin

QUICK = {"features": "pixels", "models": "softmax", "progress": False}
TRAIN = ["--features", "pixels", "--models", "softmax", "-o"]


@pytest.fixture(scope="module")
def noise(tmp_path_factory, command):
    """Photos whose labels mean nothing, a model of them, and its answers on more as a file and as folders."""
    folder, random = tmp_path_factory.mktemp("noise"), np.random.default_rng(0)
    for number in range(260):
        path = folder / (f"photos/{'ab'[number % 2]}" if number < 60 else "new") / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(random.integers(256, size=(3, 3, 3), dtype=np.uint8)).resize((16, 16)).save(path)
    pixelfit.train(folder / "photos", **QUICK).save(folder / "out")
    command(
        "predict", "out", "new", "-o", "said.csv", "--sort-into", "sorted", "--min-confidence", 0, cwd=folder
    )
    return folder


@pytest.mark.parametrize("source", ["said.csv", "sorted"])
def test_a_models_own_labels_do_not_move_the_estimate(noise, source):
    alone, joined = (
        pixelfit.train(data, **QUICK) for data in (noise / "photos", [noise / "photos", noise / source])
    )
    assert joined.accuracy.estimate == pytest.approx(alone.accuracy.estimate, abs=0.03)
    results = joined.to_dict()
    assert (results["n_scored"], results["n_samples"] > 240) == (60, True)
    assert "learnt from but not scored" in results["notes"][0]


@pytest.mark.parametrize("source", ["said.csv", "sorted"])
def test_with_nothing_else_the_accuracy_is_not_measured_until_a_person_has_checked(
    noise, source, command, tmp_path
):
    done = command("train", noise / source, *TRAIN, tmp_path)
    results = json.loads((tmp_path / "results.json").read_text())
    assert "not measured" in done.stdout
    assert "%" not in done.stdout
    assert "--checked" in done.stderr
    assert (results["accuracy"], results["n_scored"], results["per_class"]) == (None, 0, {})
    assert pixelfit.train(noise / source, checked=True, **QUICK).accuracy.estimate > 0.75
    with pytest.raises(InputError, match="not measured"):
        pixelfit.evaluate(noise / "out", noise / source, progress=False)


def test_corrections_are_learnt_from_in_the_folds(blobs):
    def estimate(origin):
        X, y = blobs([200, 200], width=60, apart=2)
        items = pixelfit.read_dataset((X, y)).train
        origins = np.where(np.arange(400) < 40, 0, origin).astype(np.uint8)
        return pixelfit.train(replace(items, origins=origins), models="softmax", progress=False).best.accuracy

    assert estimate(Origin.PICKED) > estimate(Origin.MODEL) + 0.05


def test_evaluate_names_what_was_trained_on_and_leaves_it_out(tmp_path, write_photos):
    model = pixelfit.train(write_photos(tmp_path / "photos"), **QUICK).model
    later = write_photos(tmp_path / "later", count=3, seed=1)
    shutil.copy(tmp_path / "photos/cat/0-4.png", later / "cat/renamed.png")
    evaluation = pixelfit.evaluate(model, later, progress=False)
    assert (evaluation.n_samples, evaluation.trained_on) == (9, (str(later / "cat/renamed.png"),))
    assert (
        "None is new" in pixelfit.evaluate(model, tmp_path / "photos", progress=False).to_dict()["notes"][0]
    )


def test_a_test_part_made_another_way_is_named_first(blobs, command, tmp_path):
    (X, y), (new, truth) = blobs([100] * 3), blobs([100] * 3, seed=1)
    np.savez(tmp_path / "data.npz", x_train=X, y_train=y, x_test=new + 4 * np.eye(12)[0] + 2, y_test=truth)
    first = command(
        "train", tmp_path / "data.npz", "--models", "softmax", "-o", tmp_path
    ).stdout.splitlines()[0]
    assert "is below what cross-validation led to expect" in first
    assert "other occasions, places or devices" in first


def test_a_test_part_that_leaks_or_has_other_classes_is_explained(blobs):
    X, y = blobs([100, 100], width=150, apart=0.8)
    new, truth = blobs([25, 25], width=150, apart=0.8, seed=1)
    leaky = pixelfit.train(
        (X, y), test=(np.r_[new, X[:150]], np.r_[truth, y[:150]]), models="net", progress=False
    )
    results = leaky.to_dict()
    assert "give themselves away" in results["notes"][0]
    assert results["test_accuracy_without_shared"] == np.mean(leaky.model.predict(new) == truth)
    wider = pixelfit.train(blobs([50, 50]), test=blobs([50] * 3, seed=1), models="softmax", progress=False)
    assert 'classes that training lacks: "2"' in wider.to_dict()["notes"][0]


def test_a_label_that_the_test_part_never_mentions_is_named(blobs):
    X, _ = blobs()
    model = pixelfit.train((X, (X[:, :3] > 0).astype(int)), models="softmax", progress=False).model
    new, _ = blobs(seed=1)
    notes = pixelfit.evaluate(model, (new, (new[:, :2] > 0).astype(int)), progress=False).to_dict()["notes"]
    assert any('never mention "2"' in note for note in notes)
