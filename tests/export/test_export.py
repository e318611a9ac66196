import json
from dataclasses import replace

import numpy as np
import onnx
import pytest
from PIL import Image

import pixelfit
from pixelfit.classifiers.knn import KNNSettings, StoredNeighbors
from pixelfit.export.framing import frame
from pixelfit.features.framing import Framing
from pixelfit.model.calibration import Calibration
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.graph import Graph, port
from pixelfit.runtime.onnx import onnxruntime

NAMES = np.array(['<b>&"', "=1+1", "猫"])


@pytest.fixture
def run(tmp_path):
    """Exports a model, and gives each input to the file in a session with default options."""

    def probabilities(model, inputs):
        pixelfit.export_model(model, tmp_path / "model.onnx")
        onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
        session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
        assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == model.class_names
        return np.array([session.run(["probabilities"], {"image": one})[0] for one in inputs])

    return probabilities


@pytest.fixture(scope="module")
def images():
    random, labels = np.random.default_rng(0), np.arange(60) % 3
    noise = random.integers(0, 200, (60, 8, 8, 3))
    return (noise + 20 * np.eye(3)[labels][:, None, None]).astype(np.uint8), NAMES[labels]


@pytest.fixture(scope="module")
def on_vectors(blobs):
    return pixelfit.train(blobs(apart=2.0), models="softmax").model


@pytest.mark.parametrize(
    "framing",
    [Framing(32, 32), Framing(28, 20, 1), Framing(24, 24, 3, 27), Framing(16, 16, 3, 19, "bilinear")],
)
def test_frames_equal_pillows_at_any_size(framing):
    g = Graph("g")
    source, output = port("image", np.uint8, ["h", "w", 3]), port("frame", np.uint8, framing.shape)
    session = onnxruntime.InferenceSession(
        g.finish(source, frame(g, "image", framing), output).SerializeToString()
    )
    random = np.random.default_rng(0)
    for size in [(1, 1), (32, 32), (7, 50), (900, 1300), *random.integers(2, 200, (20, 2))]:
        image = random.integers(0, 256, (*size, 3), np.uint8)
        np.testing.assert_array_equal(
            session.run(None, {"image": image})[0], framing.frame(Image.fromarray(image))
        )


@pytest.mark.parametrize("family", ["knn", "svm", "softmax", "net"])
def test_each_family_on_pixels_gives_predicts_probabilities(family, images, run):
    model = pixelfit.train(images, features="pixels", models=family, folds=2).model
    photos = np.random.default_rng(1).integers(0, 256, (20, 13, 21, 3), np.uint8)
    for inputs in (photos, images[0][:20]):
        found = run(model, inputs)
        np.testing.assert_allclose(found, model.predict_proba(inputs), atol=1e-4)
        np.testing.assert_array_equal(model.classes[found.argmax(axis=1)], model.predict(inputs))


@pytest.mark.parametrize("family", ["knn", "svm", "softmax", "net"])
def test_each_family_gives_predicts_label_on_cifar(family, cifar, run):
    data, test = (cifar["x_train"][:500], cifar["y_train"][:500]), cifar["x_test"]
    model = pixelfit.train(data, features="pixels", models=family, folds=2).model
    assert np.mean(model.classes[run(model, test).argmax(axis=1)] == model.predict(test)) >= 0.99


def test_a_large_jpeg_decoded_as_the_manual_shows_gives_predicts_probabilities(images, run, tmp_path):
    model = pixelfit.train(images, features="pixels", models="softmax", folds=2).model
    Image.fromarray(images[0][0]).resize((2000, 1500)).save(path := tmp_path / "photo.jpg")
    with Image.open(path) as photo:
        photo.draft(None, (448, 448))
        np.testing.assert_allclose(run(model, [np.asarray(photo)]), model.predict_proba([path]), atol=1e-5)


def test_a_grey_model_of_floats_takes_a_colour_photo(images, run):
    X, y = images
    model = pixelfit.train((X[..., 0] / 255, y), features="pixels", models="softmax", folds=2).model
    np.testing.assert_allclose(run(model, X), model.predict_proba(X), atol=1e-4)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("weights", ["uniform", "distance", "softmax"])
@pytest.mark.parametrize("class_weights", [(1, 1, 1), (0.5, 3, 0)])
def test_every_vote_is_the_same_ties_and_zeros_included(metric, weights, class_weights, on_vectors, run):
    random = np.random.default_rng(0)
    rows = random.integers(0, 2, (6001, 12)).astype(np.float32)  # several blocks, and ties everywhere
    rows[5] = 0
    settings = KNNSettings(4, metric, weights, 0.3)
    stored = StoredNeighbors(rows, random.integers(0, 3, 6001), np.array(class_weights, float), settings)
    model = replace(on_vectors, classifier=stored)
    queries = np.vstack([rows[:10], random.integers(0, 3, (20, 12))]).astype(np.float32)
    found = run(model, queries)
    np.testing.assert_allclose(found, model.predict_proba(queries), atol=1e-6)
    np.testing.assert_array_equal(found.argmax(axis=1), model.predict(queries))


@pytest.mark.parametrize(
    ("stated", "observed"), [([0.5], [0.2]), ([0.4, 0.6, 0.6, 0.9], [0.1, 0.5, 0.7, 0.95]), ([0, 1], [0, 1])]
)
def test_any_calibration_curve_is_followed(stated, observed, on_vectors, blobs, run):
    model = replace(on_vectors, calibration=Calibration(2.0, np.array(stated), np.array(observed)))
    X = blobs(apart=2.0)[0] * np.geomspace(0.1, 1e4, 120, dtype=np.float32)[:, None]
    np.testing.assert_allclose(run(model, X), model.predict_proba(X), atol=1e-5)


def test_vectors_too_fine_for_float32_go_in_as_float64(blobs, run):
    X, y = blobs()
    X = X.astype(np.float64) + 1e9
    model = pixelfit.train((X, y), models="knn").model
    np.testing.assert_allclose(run(model, X), model.predict_proba(X), atol=1e-5)


def test_hog_is_refused_with_the_way_out(images, tmp_path):
    model = pixelfit.train(images, features="hog", models="softmax", folds=2).model
    with pytest.raises(InputError, match="--features pixels"):
        pixelfit.export_model(model, tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_a_model_past_two_gigabytes_is_refused_and_the_earlier_file_kept(on_vectors, tmp_path):
    rows = np.broadcast_to(np.zeros(12, np.float32), (50_000_000, 12))
    stored = StoredNeighbors(rows, np.broadcast_to(0, len(rows)), np.ones(3), KNNSettings())
    (path := tmp_path / "model.onnx").write_bytes(b"earlier")
    with pytest.raises(InputError, match=r"2\.4 GB"):
        pixelfit.export_model(replace(on_vectors, classifier=stored), path)
    assert path.read_bytes() == b"earlier"
