"""Several labels an image, through every command."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from PIL import Image
from sklearn import metrics
from typer.testing import CliRunner

import pixelfit
from pixelfit.cli import commands, explain  # noqa: F401 (importing a command's module adds it)

LABELS = ["blue", "green", "red"]
QUICK = ("--features", "pixels", "--models", "softmax")


def run(*arguments):
    done = CliRunner().invoke(commands.app, [*map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done


def write_table(folder, count, seed, labels=LABELS):
    """Images in which each label brightens its own colour. Every eighth has no label."""
    folder.mkdir()
    random = np.random.default_rng(seed)
    Y = (np.arange(count)[:, None] >> np.arange(3)) & 1
    rows = [["image", *labels]]
    for number, y in enumerate(Y):
        coarse = random.integers(0, 110, (5, 5, 3)) + 140 * y[::-1]
        Image.fromarray(coarse.astype(np.uint8)).resize((24, 24)).save(folder / f"{number:02}.png")
        rows.append([f"{number:02}.png", *y])
    (folder / "labels.csv").write_text("\n".join(",".join(map(str, row)) for row in rows))
    return folder / "labels.csv", sorted(folder.glob("*.png")), Y


def flags(cells, labels=LABELS):
    return np.array([[label in cell.split("|") for label in labels] for cell in cells])


def read_csv(text):
    return list(csv.DictReader(io.StringIO(text)))


def rows_and_labels(count=120):
    random = np.random.default_rng(0)
    X = random.normal(size=(count, 8))
    return X, (X[:, :3] + random.normal(scale=0.6, size=(count, 3)) > 0.3).astype(float)


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return write_table(tmp_path_factory.mktemp("several") / "photos", 64, seed=0)[0]


@pytest.fixture(scope="module")
def model(table):
    run("train", table, "-o", table.parents[1] / "model", *QUICK)
    return table.parents[1] / "model"


@pytest.fixture
def new(tmp_path):
    return write_table(tmp_path / "new", 16, seed=1)


def test_predict_joins_the_labels_and_lists_those_that_came_next(model, new):
    _, images, Y = new
    lines = run("predict", model, *images, "--top", 2, "--format", "jsonl").stdout.splitlines()
    records = [json.loads(line) for line in lines]
    assert np.array_equal(flags(record["label"] for record in records), Y)
    assert np.array_equal(pixelfit.load(model).predict(images), Y)
    assert [bool(record["label_2"]) for record in records] == (Y.sum(axis=1) < 3).tolist()
    assert not any(record["label_2"] in record["label"].split("|") for record in records)


def test_sorting_copies_under_each_label_and_the_folder_trains_again(model, new, tmp_path):
    _, images, Y = new
    run("predict", model, *images, "--sort-into", tmp_path / "sorted", "--min-confidence", 0)
    for name, has in [*zip(LABELS, Y.T, strict=True), ("_no_label", ~Y.any(axis=1))]:
        copies = sorted(copy.name for copy in (tmp_path / "sorted" / name).iterdir())
        assert copies == [images[row].name for row in np.flatnonzero(has)]
    again = pixelfit.train(tmp_path / "sorted", features="pixels", models="softmax", progress=False)
    assert again.to_dict()["data"]["counts"] == {"train": dict.fromkeys(LABELS, 8)}
    assert again.to_dict()["n_samples"] == 16
    assert again.accuracy is None  # a model gave every label


def test_evaluate_counts_a_label_that_the_model_lacks_as_missed(model, tmp_path):
    test, images, Y = write_table(tmp_path / "test", 16, seed=1, labels=["blue", "green", "pink"])
    found = json.loads(run("evaluate", model, test, "--json").stdout)
    truth = np.c_[Y[:, :2], np.zeros(16), Y[:, 2]]
    answers = np.c_[pixelfit.load(model).predict(images), np.zeros(16)]
    assert found["classes"] == [*LABELS, "pink"]
    assert found["f1"]["estimate"] == pytest.approx(metrics.f1_score(truth, answers, average="micro"))
    assert any("never shown" in note and "pink" in note for note in found["notes"])


def test_two_tables_of_one_name_are_described_apart(table, tmp_path, capsys):
    test = write_table(tmp_path / "test", 8, seed=1, labels=["blue", "green", "pink"])[0]
    pixelfit.train(table, test=test, features="pixels", models="softmax", limit=24)
    _, training, testing = capsys.readouterr().err.split("Training on")[0].split("Columns of labels.csv:")
    assert ("red" in training, "pink" in training) == (True, False)
    assert ("red" in testing, "pink" in testing) == (False, True)


def test_an_embed_folder_gives_the_same_model_as_its_source(table, model, new, tmp_path):
    run("embed", table, "-o", tmp_path / "features", "--features", "pixels")
    run("train", tmp_path / "features", "-o", tmp_path / "out", "--models", "softmax")
    ours, theirs = (pixelfit.load(folder).predict_proba(new[1]) for folder in (tmp_path / "out", model))
    assert ours == pytest.approx(theirs, abs=1e-6)


def test_the_exported_file_gives_the_same_labels(model, new, tmp_path):
    _, images, Y = new
    run("export", model, "-o", tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    port = session.get_inputs()[0].name
    assert np.array_equal([session.run(["label"], {port: pixelfit.read_image(i)})[0] for i in images], Y)


@pytest.mark.usefixtures("pinned_weights")
def test_explain_draws_a_map_for_each_label_that_is_given(new, tmp_path):
    test, images, _ = new
    trained = pixelfit.train(
        test, features="dinov2-small", size=56, models="softmax", folds=2, progress=False
    )
    trained.save(tmp_path / "out")
    rows = read_csv(run("explain", tmp_path / "out", images[7], "-o", tmp_path / "maps").stdout)
    assert sorted(row["label"] for row in rows) == LABELS
    assert len({Path(row["picture"]).read_bytes() for row in rows}) == 3


def test_the_figures_equal_scikit_learns_on_the_known_cells(tmp_path):
    X, Y = rows_and_labels()
    Y[::5, 1] = np.nan
    pixelfit.train((X, Y), models="softmax", progress=False).save(tmp_path)
    results, rows = (
        json.loads((tmp_path / "results.json").read_text()),
        read_csv((tmp_path / "out_of_fold.csv").read_text()),
    )
    given, precisions = flags([row["predicted"] for row in rows], "012"), []
    assert np.array_equal(flags([row["label"] for row in rows], "012"), Y == 1)
    for label, name in enumerate("012"):
        known = ~np.isnan(Y[:, label])
        has, shares = Y[known, label], np.array([float(row[name]) for row in rows])[known]
        precisions.append(metrics.average_precision_score(has, shares))
        assert results["per_class"][name] == pytest.approx(
            {
                "precision": metrics.precision_score(has, given[known, label]),
                "recall": metrics.recall_score(has, given[known, label]),
                "specificity": metrics.recall_score(has, given[known, label], pos_label=0),
                "auc": metrics.roc_auc_score(has, shares),
                "average_precision": precisions[-1],
                "support": has.sum(),
            },
            abs=1e-3,  # the file rounds probabilities, which may tie two of them
        )
    assert results["mean_average_precision"] == pytest.approx(np.mean(precisions), abs=1e-3)


@pytest.mark.parametrize(("seed", "share"), [(0, 0.1), (1, 0.3), (2, 0.3), (3, 0.6)])
def test_random_labels_show_no_skill(seed, share):
    random = np.random.default_rng(seed)
    X, Y = random.normal(size=(200, 16)), random.random((200, 5)) < share
    results = pixelfit.train((X, Y), models="softmax,knn", seed=seed, progress=False).to_dict()
    assert not results["beats_baseline"]
    assert results["f1"]["low"] <= results["baseline"] <= results["f1"]["high"]
    assert results["mean_average_precision"] == pytest.approx(Y.mean(), abs=0.07)


def test_a_label_with_three_examples_trains_and_is_named_as_poorly_measured():
    X, Y = rows_and_labels()
    X[:3, 7] += 12
    result = pixelfit.train((X, np.c_[Y, np.arange(120) < 3]), models="softmax", progress=False)
    assert np.flatnonzero(result.model.predict(X)[:, 3]).tolist() == [0, 1, 2]
    (note,) = (note for note in result.to_dict()["notes"] if "not measured well" in note)
    assert note.endswith(': "3".')


def test_a_recall_is_reached_for_its_own_label_and_moves_no_other():
    X, Y = rows_and_labels(2400)
    plain, asked = (
        pixelfit.train((X[:400], Y[:400]), models="softmax", recall=recall, progress=False).model.predict(
            X[400:]
        )
        for recall in ({}, {"1": 0.95})
    )
    assert metrics.recall_score(Y[400:, 1], asked[:, 1]) == pytest.approx(0.95, abs=0.04)
    assert np.array_equal(plain[:, [0, 2]], asked[:, [0, 2]])


@pytest.mark.parametrize("count", [0, 1])
def test_a_recall_needs_two_examples_of_its_label(count):
    X, Y = rows_and_labels()
    with pytest.raises(pixelfit.InputError, match='"3", with fewer than two items'):
        pixelfit.train((X, np.c_[Y, np.arange(120) < count]), recall="3=0.9", progress=False)


def test_two_recalls_in_one_option_are_told_apart_from_an_unknown_label():
    with pytest.raises(pixelfit.InputError, match="repeat the option"):
        pixelfit.train(rows_and_labels(), recall="0=0.9,1=0.8", progress=False)


def test_the_summary_says_why_the_highest_score_was_not_chosen(tmp_path):
    X, Y = rows_and_labels()
    np.savez(tmp_path / "rows.npz", X=X, y=Y)
    said = run("train", tmp_path / "rows.npz", "-o", tmp_path / "out", "--models", "softmax,knn").stdout
    results = json.loads((tmp_path / "out" / "results.json").read_text())
    assert max(candidate["f1"] for candidate in results["candidates"]) > results["best"]["f1"]
    assert "Another scored higher" in said
