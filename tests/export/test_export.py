import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

import pixelfit
from pixelfit.classifiers.knn import KNNSettings, StoredNeighbors
from pixelfit.export.framing import frame
from pixelfit.features.framing import Framing
from pixelfit.model.member import Member
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.graph import Graph, port
from pixelfit.runtime.onnx import onnxruntime
from pixelfit.selection.fitter import Fitter
from pixelfit.selection.settings import Settings
from pixelfit.targets import OneClass
from pixelfit.targets.calibration import Calibration

NAMES = np.array(['<b>&"', "=1+1", "猫"])
FAMILIES = ["knn", "svm", "softmax", "net"]
RELEASED = Path(__file__).parents[1] / "model/version-1"


def trained(data, **options):
    return pixelfit.train(data, folds=2, progress=False, **options).model


def write_table(path, X, y):
    lines = [",".join([*map(str, row), "xyz"[label]]) for row, label in zip(X, y, strict=True)]
    path.write_text("\n".join([",".join([*"abcd"[: X.shape[1]], "label"]), *lines]).replace("nan", ""))
    return path


def with_classifier(model, neighbors):
    return replace(model, members=(Member("knn", neighbors, neighbors.rows.shape[1]),))


@pytest.fixture
def agrees(tmp_path):
    """Exports a model, and checks each of the file's outputs against `classify`, which it returns.

    The file takes `inputs`, in a session with default options. The model takes `originals`, if they differ.
    """

    def check(model, inputs, originals=None, atol=1e-4):
        pixelfit.export_model(model, file := tmp_path / "model.onnx")
        onnx.checker.check_model(file, full_check=True)
        session = onnxruntime.InferenceSession(file)
        assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == model.class_names
        outputs = (session.run(["probabilities", "label", "unfamiliar"], {"image": one}) for one in inputs)
        probabilities, labels, flags = map(np.array, zip(*outputs, strict=True))
        expected = model.classify(inputs if originals is None else originals)
        np.testing.assert_allclose(probabilities, expected.probabilities, atol=atol)
        assert labels.tolist() == expected.answers.astype(int).tolist()
        assert flags.tolist() == expected.unfamiliar.tolist()
        return expected

    return check


@pytest.fixture(scope="module")
def images():
    random, labels = np.random.default_rng(0), np.arange(60) % 3
    noise = random.integers(0, 200, (60, 8, 8, 3))
    return (noise + 20 * np.eye(3)[labels][:, None, None]).astype(np.uint8), NAMES[labels]


@pytest.fixture(scope="module")
def on_vectors(blobs):
    return trained(blobs(apart=2.0), models="softmax")


@pytest.mark.parametrize(
    "framing",
    [Framing(32, 32), Framing(28, 20, 1), Framing(24, 24, 3, 27), Framing(16, 16, 3, 19, "bilinear")],
)
def test_frames_equal_pillows_at_any_size(framing):
    g = Graph("g")
    source, output = port("image", np.uint8, ["h", "w", 3]), port("frame", np.uint8, framing.shape)
    session = onnxruntime.InferenceSession(
        g.finish(source, {frame(g, "image", framing): output}).SerializeToString()
    )
    random = np.random.default_rng(0)
    for size in [(1, 1), (32, 32), (7, 50), (900, 1300), *random.integers(2, 200, (20, 2))]:
        image = random.integers(0, 256, (*size, 3), np.uint8)
        np.testing.assert_array_equal(
            session.run(None, {"image": image})[0], framing.frame(Image.fromarray(image))
        )


@pytest.mark.parametrize("features", ["pixels", "hog"])
@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_gives_predicts_answers_on_cifar(family, features, cifar, agrees):
    model = trained((cifar["x_train"][:100], cifar["y_train"][:100]), features=features, models=family)
    agrees(model, cifar["x_test"][:50], atol=1e-3)


def test_every_view_of_dinov2_and_an_average_give_predicts_answers(cifar, pinned_weights, agrees):
    rows = np.flatnonzero(cifar["y_train"] < 3)[:45]
    result = pixelfit.train(
        (cifar["x_train"][rows], cifar["y_train"][rows]), size=42, models="softmax,knn,attention", folds=2
    )
    parts = {part[:2]: part for candidate in result.candidates for part in candidate.ingredients}
    assert {view.name for view, _ in parts} == {"last block", "all blocks", "patch tokens"}
    everyone = replace(result.best, ingredients=tuple(part._replace(weight=0.3) for part in parts.values()))
    choice = result.choice
    model = Fitter(choice.table, choice.targets, Settings()).model(
        result.model.classes, everyone, result.model.rule, choice.grouping, choice.folds
    )
    photo = np.asarray(Image.fromarray(cifar["x_test"][0]).resize((1900, 950)))
    agrees(model, [photo, *cifar["x_test"][:30]], atol=1e-3)


@pytest.mark.parametrize("features", ["pixels", "hog"])
def test_a_large_jpeg_decoded_in_the_ordinary_way_gives_predicts_answer(features, images, agrees, tmp_path):
    model = trained(images, features=features, models="softmax")
    Image.fromarray(images[0][0]).resize((3000, 2000)).save(path := tmp_path / "photo.jpg")
    with Image.open(path) as photo:
        agrees(model, [np.asarray(photo)], [path])


def test_a_grey_model_of_floats_takes_a_colour_photo(images, agrees):
    X, y = images
    agrees(trained((X[..., 0] / 255, y), features="pixels", models="softmax"), X)


@pytest.mark.parametrize("step", [12, 128], ids=["digits", "masks"])
def test_images_of_small_integers_are_stretched_as_in_training(step, images, agrees):
    X, y = images
    agrees(trained((X // step, y), features="pixels", models="softmax"), np.vstack([X // step, X]))


@pytest.mark.parametrize("family", FAMILIES)
def test_blank_cells_codes_and_unlike_units_are_read_as_predict_reads_them(family, blobs, agrees, tmp_path):
    X, y = blobs(width=6)
    X[:, 3:] *= 1000  # with one such column alone, the cosine of the raw values still tells the classes
    X[::7, 0], X[::11, 1] = np.nan, -9999
    table = write_table(tmp_path / "rows.csv", X, y)
    result = pixelfit.train(table, models=family, folds=2, progress=False)
    assert result.model.filler.marked.tolist() == [0, 1]
    assert family != "knn" or "standardised" in result.best.view  # the others scale columns themselves
    agrees(result.model, X, table)


def test_a_blank_cell_is_filled_where_training_had_none(blobs, agrees, tmp_path):
    X, y = blobs(width=3)
    model = trained(write_table(tmp_path / "full.csv", X, y), models="softmax")
    X[::3, 1] = np.nan
    agrees(model, X, write_table(tmp_path / "gaps.csv", X, y))


@pytest.mark.parametrize("family", FAMILIES)
def test_several_labels_come_as_flags(family, blobs, agrees):
    X = blobs(width=4, apart=0)[0]
    answers = agrees(trained((X, (X[:, :3] > 0).astype(int)), models=family), X).answers
    assert set(answers.sum(axis=1)) == {0, 1, 2, 3}


@pytest.mark.parametrize(
    ("sizes", "options"), [((60, 60, 60), {"recall": {"2": 0.99}}), ((200, 200, 12), {})]
)
def test_an_answer_that_is_not_the_likeliest_class_is_kept(sizes, options, blobs, agrees):
    X, y = blobs(sizes, width=3, apart=1.5)
    found = agrees(trained((X, y), models="softmax", **options), X)
    assert (found.answers != found.probabilities.argmax(axis=1)).any()


def test_a_row_unlike_the_training_rows_is_flagged(on_vectors, blobs, agrees):
    X = blobs(apart=2.0)[0][:20]
    flags = agrees(on_vectors, np.vstack([X, X + 50])).unfamiliar
    assert flags[20:].all()
    assert not flags[:20].all()


@pytest.mark.parametrize("kind", FAMILIES)
def test_a_model_of_format_version_1_exports(kind, agrees):
    expected = json.loads((RELEASED / "expected.json").read_text())[kind]
    photos = [pixelfit.read_image(file) for file in sorted(RELEASED.glob("photos/*/*"))]
    inputs = np.array(expected["rows"], np.float32) if "rows" in expected else photos
    agrees(pixelfit.load(RELEASED / f"{kind}.safetensors"), inputs)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("weights", ["uniform", "distance", "softmax"])
@pytest.mark.parametrize("class_weights", [(1, 1, 1), (0.5, 3, 0)])
def test_every_vote_is_the_same_ties_and_zeros_included(metric, weights, class_weights, on_vectors, agrees):
    random = np.random.default_rng(0)
    rows = random.integers(0, 2, (6001, 12)).astype(np.float32)  # several blocks, and ties everywhere
    rows[5] = 0
    settings = KNNSettings(4, metric, weights, 0.3)
    stored = StoredNeighbors(
        rows, OneClass(random.integers(0, 3, 6001), 3), np.array(class_weights, float), settings
    )
    model = with_classifier(on_vectors, stored)
    queries = np.vstack([rows[:10], random.integers(0, 3, (20, 12))]).astype(np.float32)
    agrees(model, queries, atol=1e-6)


@pytest.mark.parametrize(
    ("stated", "observed"), [([0.5], [0.2]), ([0.4, 0.6, 0.6, 0.9], [0.1, 0.5, 0.7, 0.95]), ([0, 1], [0, 1])]
)
@pytest.mark.parametrize("tilted", [False, True])
def test_any_calibration_curve_is_followed(stated, observed, tilted, on_vectors, blobs, agrees):
    biases, offsets = np.array([0.3, 0, -0.5]), np.array([0, 1.0, 0])
    model = replace(
        on_vectors, rule=Calibration(2.0, biases, np.array(stated), np.array(observed), offsets, tilted)
    )
    X = blobs(apart=2.0)[0] * np.geomspace(0.1, 1e4, 120, dtype=np.float32)[:, None]
    agrees(model, X, atol=1e-5)


def test_vectors_too_fine_for_float32_go_in_as_float64(blobs, agrees):
    X, y = blobs()
    X = X.astype(np.float64) + 1e9
    model = trained((X, y), models="knn")
    agrees(model, X, atol=1e-5)


def test_a_model_past_two_gigabytes_is_refused_and_the_earlier_file_kept(on_vectors, tmp_path):
    rows = np.broadcast_to(np.zeros(12, np.float32), (50_000_000, 12))
    stored = StoredNeighbors(rows, OneClass(np.broadcast_to(0, len(rows)), 3), np.ones(3), KNNSettings())
    (path := tmp_path / "model.onnx").write_bytes(b"earlier")
    with pytest.raises(InputError, match=r"2\.8 GB"):  # the rows, and their int64 labels
        pixelfit.export_model(with_classifier(on_vectors, stored), path)
    assert path.read_bytes() == b"earlier"
