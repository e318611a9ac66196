"""The defaults, end to end, on data that would fool a naive estimate."""

import shutil

import numpy as np
import pytest
from PIL import Image

import pixelfit


@pytest.fixture(scope="module")
def beans(real_data):
    return pixelfit.train(real_data / "beans", progress=False)


def test_shuffled_labels_are_estimated_at_chance():
    intervals = []
    for seed in range(20):
        random = np.random.default_rng(seed)
        data = random.normal(size=(200, 20)), random.permutation(np.arange(200) % 2)
        intervals.append(pixelfit.train(data, seed=seed, progress=False).accuracy)
    assert np.mean([interval.estimate for interval in intervals]) == pytest.approx(0.5, abs=0.025)
    assert sum(interval.low <= 0.5 <= interval.high for interval in intervals) >= 17


def test_copies_of_randomly_labelled_photos_do_not_raise_the_estimate(tmp_path, real_data):
    photos = np.random.default_rng(0).permutation(sorted(real_data.glob("beans/train/*/*.jpg")))[:80]
    for number, photo in enumerate(photos):
        folder = tmp_path / "ab"[number % 2]
        folder.mkdir(exist_ok=True)
        shutil.copy(photo, folder / f"{number}.jpg")
        Image.open(photo).save(folder / f"{number}-resaved.jpg", quality=60)
        Image.open(photo).resize((150, 150)).save(folder / f"{number}-resized.jpg")
    result = pixelfit.train(tmp_path, features="pixels", progress=False)
    assert [len(group) for group in result.to_dict()["duplicates"]] == [3] * 80
    assert result.accuracy.low <= 0.5 <= result.accuracy.high


@pytest.mark.parametrize("family", ["knn", "svm", "softmax", "net"])
def test_a_rare_class_is_still_found(tmp_path, blobs, family):
    result = pixelfit.train(blobs((3000, 30), apart=2.5), models=family, progress=False)
    result.save(tmp_path)
    X, y = blobs((500, 500), apart=2.5, seed=1)
    predicted = pixelfit.load(tmp_path).predict(X)
    assert min(np.mean(predicted[y == label] == label) for label in (0, 1)) > 0.8
    assert any("balanced accuracy" in note for note in result.report.notes)


@pytest.mark.parametrize("family", ["knn", "svm", "softmax", "net"])
def test_confidence_comes_true_on_images_kept_out_of_training(cifar, family):
    X, y = cifar["x_train"], cifar["y_train"]
    model = pixelfit.train((X[:4000], y[:4000]), features="hog", models=family, progress=False).model
    answers = model.classify(X[-10_000:])
    gaps = np.bincount(
        (answers.confidence * 15).astype(int), (answers.labels == y[-10_000:]) - answers.confidence
    )
    assert np.abs(gaps).sum() / 10_000 < 0.04
    assert answers.unfamiliar.mean() == pytest.approx(0.02, abs=0.012)


def test_the_beans_are_classified_well(beans):
    assert beans.accuracy.estimate >= 0.96
    assert beans.test_accuracy >= 0.96


def test_a_bean_model_knows_what_is_not_a_bean(beans, real_data, cifar):
    assert beans.model.classify(cifar["x_test"][:200]).unfamiliar.mean() >= 0.95
    assert beans.model.classify(real_data / "beans" / "test").unfamiliar.mean() <= 0.06


def test_flipped_labels_lead_the_suspects(beans):
    rows, random = beans.report.scored.table.block.rows[:, :768], np.random.default_rng(0)
    y = beans.report.scored.assessment.y.copy()
    flipped = random.choice(len(y), len(y) // 20, replace=False)
    y[flipped] = (y[flipped] + random.integers(1, 3, len(flipped))) % 3
    suspects = pixelfit.train((rows, y), progress=False).to_dict()["suspects"][: len(flipped)]
    assert np.isin([int(suspect["item"]) for suspect in suspects], flipped).mean() >= 0.8


@pytest.mark.parametrize("metric", ["auto", "accuracy"])
@pytest.mark.parametrize(("family", "ratio"), [("softmax", 20), ("svm", 15), ("knn", 20), ("net", 15)])
def test_confidence_holds_for_each_class_at_its_real_frequency(blobs, family, ratio, metric):
    data = blobs((150 * ratio, 150), width=4, apart=1.6)
    model = pixelfit.train(data, models=family, metric=metric, folds=3, progress=False).model
    X, y = blobs((2000 * ratio, 2000), width=4, apart=1.6, seed=1)
    answers = model.classify(X)
    for label in (0, 1):
        given = answers.labels == label
        assert answers.confidence[given].mean() == pytest.approx(np.mean(y[given] == label), abs=0.07)


def test_a_rare_class_is_found_about_as_often_on_either_side_of_ten_to_one(blobs):
    X, y = blobs((1, 3000), apart=1.2, seed=1)
    models = [
        pixelfit.train(blobs((n, 100), apart=1.2), models="softmax", progress=False).model
        for n in (950, 1050)
    ]
    below, above = (np.mean(model.predict(X[y == 1]) == 1) for model in models)
    assert above == pytest.approx(below, abs=0.1)


@pytest.mark.parametrize("models", ["knn", None])
def test_a_model_from_few_items_gives_graded_confidence(blobs, models):
    new, _ = blobs((250, 250), apart=2.5, seed=99)
    for seed in range(4):
        model = pixelfit.train(blobs((25, 25), apart=2.5, seed=seed), models=models, progress=False).model
        assert len(set(model.classify(new).confidence.round(6))) >= 100


def test_a_recall_that_is_asked_for_comes_true_and_its_cost_is_given(blobs):
    result = pixelfit.train(blobs([300] * 3, apart=1.2), models="softmax", recall="2=0.9", progress=False)
    X, y = blobs([3000] * 3, apart=1.2, seed=1)
    predicted = result.model.predict(X)
    assert np.mean(predicted[y == 2] == 2) == pytest.approx(0.9, abs=0.04)
    assert result.accuracy.low <= np.mean(predicted == y) <= result.accuracy.high
    assert "Accuracy went from" in result.to_dict()["notes"][0]
