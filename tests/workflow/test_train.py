import csv
import json
import shutil

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support, roc_auc_score

import pixelfit
from pixelfit import InputError


def train(data, **options):
    return pixelfit.train(data, **{"models": "softmax", "progress": False} | options)


def test_results_hold_every_promised_key(tmp_path, blobs):
    train(blobs(apart=2), models="knn,svm,softmax,net", folds=3).save(tmp_path)
    results = json.loads((tmp_path / "results.json").read_text())
    assert {path.name for path in tmp_path.iterdir()} == {
        "model.safetensors",
        "results.json",
        "out_of_fold.csv",
        "report.html",
    }
    assert (results["classes"], results["n_samples"]) == (["0", "1", "2"], 120)
    assert (results["skipped"], results["duplicates"], results["test_accuracy"]) == ([], [], None)
    assert {candidate["model"] for candidate in results["candidates"]} == {
        "knn",
        "svm",
        "softmax",
        "net",
        "average",
    }
    assert results["best"] in results["candidates"]
    assert (results["version"], results["seed"], results["n_scored"]) == (pixelfit.__version__, 0, 120)
    assert train(blobs(apart=2), **results["options"]).to_dict()["accuracy"] == results["accuracy"]
    assert results["best"]["accuracy"] == pytest.approx(np.mean(results["best"]["fold_accuracy"]))
    accuracy = results["accuracy"]
    assert accuracy["low"] < accuracy["estimate"] <= results["best"]["accuracy"] < accuracy["high"]
    assert set(results["suspects"][0]) == {"item", "label", "predicted", "confidence"}


@pytest.mark.parametrize(
    ("family", "estimator"),
    [
        ("knn", "KNNClassifier"),
        ("svm", "SVMClassifier"),
        ("softmax", "SoftmaxClassifier"),
        ("net", "NetClassifier"),
    ],
)
def test_the_best_params_rebuild_the_model_as_an_estimator(blobs, family, estimator):
    (X, y), (new, _) = blobs(apart=1.5), blobs(apart=1.5, seed=1)
    result = train((X, y), models=family)
    rebuilt = getattr(pixelfit, estimator)(**result.best.params).fit(X, y)
    np.testing.assert_array_equal(result.model.predict(new), rebuilt.predict(new))


def test_the_result_does_not_depend_on_threads_or_on_the_test_part(blobs, monkeypatch):
    monkeypatch.setattr("pixelfit.selection.select.TINY_ITEMS", 0)  # or both would run on one thread
    data, options = blobs((300, 300, 300), width=40, apart=1.5), {"models": "knn,svm,softmax,net", "folds": 2}
    one, two = (
        train(data, threads=1, **options),
        train(data, threads=2, test=blobs(width=40, seed=5), **options),
    )
    assert one.to_dict()["candidates"] == two.to_dict()["candidates"]
    np.testing.assert_array_equal(one.model.predict_proba(data[0]), two.model.predict_proba(data[0]))


@pytest.mark.parametrize("names", [[10, 2, -1], ["10", "2", "NA"], [1.0, 2.0, 7.0]])
def test_labels_come_back_as_they_were_given(tmp_path, blobs, names):
    X, y = blobs(apart=12)
    train((X, np.array(names)[y])).save(tmp_path)
    assert pixelfit.load(tmp_path).predict(X).tolist() == np.array(names)[y].tolist()


def test_a_limit_takes_a_stratified_sample(blobs):
    results = train(blobs((200, 100, 100)), limit=40).to_dict()
    assert [of["support"] for of in results["per_class"].values()] == [20, 10, 10]


def test_a_class_with_fewer_items_than_folds_is_kept_and_named(blobs):
    X, y = blobs((8, 8, 1), apart=12)
    result = train((X, np.array(["a", "b", "rare"])[y]), models="knn,svm,softmax,net")
    assert result.model.classes.tolist() == ["a", "b", "rare"]
    assert any("not measured well" in note and "rare" in note for note in result.report.notes)


def test_two_items_of_each_class_are_enough(blobs):
    X, y = blobs((2, 2), apart=30)
    assert train((X, y), models="knn,svm,softmax,net").model.predict(X).tolist() == y.tolist()


def test_test_classes_match_by_name_and_a_new_one_counts_as_wrong(tmp_path, write_photos):
    write_photos(tmp_path / "train", ["1", "2", "10"])
    write_photos(tmp_path / "test", ["1", "2", "10", "new"], count=4, seed=1)
    shutil.rmtree(tmp_path / "test" / "1")
    result = train(tmp_path, features="pixels")
    assert result.test_accuracy == pytest.approx(8 / 12)
    assert any("new" in note for note in result.report.notes)


def test_evaluate_repeats_the_test_accuracy_and_agrees_with_scikit_learn(tmp_path, blobs):
    X, y = blobs(apart=1.5, seed=1)
    result = train(blobs(apart=1.5), test=(X, y))
    result.save(tmp_path)
    evaluation, predicted = pixelfit.evaluate(tmp_path, (X, y), progress=False), result.model.predict(X)
    assert evaluation.accuracy == result.test_accuracy == np.mean(predicted == y)
    assert evaluation.confusion == confusion_matrix(y, predicted).tolist()
    precision, recall, _, _ = precision_recall_fscore_support(y, predicted)
    assert [(of["precision"], of["recall"]) for of in evaluation.per_class.values()] == [
        *zip(precision, recall, strict=True)
    ]


def test_copies_are_listed_with_their_conflicts_and_broken_files_are_named(tmp_path, write_photos):
    photos, test = write_photos(tmp_path / "train"), write_photos(tmp_path / "test", count=2, seed=1)
    shutil.copy(photos / "cat/0-0.png", photos / "dog/same.png")
    Image.open(photos / "owl/2-1.png").save(photos / "owl/resaved.jpg", quality=90)
    shutil.copy(photos / "dog/1-3.png", test / "dog/leak.png")
    (photos / "cat/page.jpg").write_text("<html>")
    results = train(tmp_path, features="pixels").to_dict()
    conflict = [str(photos / "cat/0-0.png"), str(photos / "dog/same.png")]
    assert results["duplicates"] == [conflict, [str(photos / "owl/2-1.png"), str(photos / "owl/resaved.jpg")]]
    assert results["conflicts"] == [conflict]
    assert results["test_copies"] == [
        {"item": str(test / "dog/leak.png"), "copy_of": str(photos / "dog/1-3.png")}
    ]
    assert [skipped["item"] for skipped in results["skipped"]] == [str(photos / "cat/page.jpg")]
    assert results["n_samples"] == 32


def test_training_on_an_embed_folder_equals_training_on_its_source(tmp_path, write_photos):
    photos = write_photos(tmp_path / "photos" / "train").parent
    write_photos(photos / "test", count=3, seed=1)
    shutil.copy(photos / "train/cat/0-0.png", photos / "train/cat/again.png")
    (photos / "train/dog/empty.png").touch()
    pixelfit.embed(photos, tmp_path / "embedded", features="hog", progress=False)
    direct, later = train(photos, features="hog"), train(tmp_path / "embedded")
    assert later.to_dict() | {"options": None, "data": None} == direct.to_dict() | {
        "options": None,
        "data": None,
    }
    np.testing.assert_array_equal(later.model.predict_proba(photos), direct.model.predict_proba(photos))


def test_table_columns_are_matched_by_name(tmp_path, blobs):
    X, y = blobs(width=3, apart=12)

    def write(name, header, columns):
        np.savetxt(tmp_path / name, np.column_stack(columns), "%g", ",", header=header, comments="")
        return tmp_path / name

    train(write("train.csv", "label,a,b,c", [y, X])).save(tmp_path)
    model = pixelfit.load(tmp_path)
    assert model.predict(write("new.csv", "c,b,a", [X[:, ::-1]])).astype(int).tolist() == y.tolist()
    with pytest.raises(InputError, match=r"lacks the columns .b.\."):
        model.predict(write("short.csv", "a,c,d", [X]))


def test_predict_refuses_to_drop_an_input_but_classify_names_it(tmp_path, write_photos):
    model = train(write_photos(tmp_path), features="pixels").model
    (tmp_path / "empty.png").touch()
    inputs = [tmp_path / "empty.png", tmp_path / "owl/2-0.png"]
    with pytest.raises(InputError, match=r"empty\.png"):
        model.predict(inputs)
    predictions = model.classify(inputs)
    assert (predictions.labels.tolist(), predictions.skipped[0].item) == (["owl"], str(inputs[0]))


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (np.zeros(30, int), {}, "only one class"),
        (np.arange(30), {}, "unique identifiers"),
        (np.arange(20_002) // 2, {}, "limit is 10,000"),
        (np.arange(30) % 2, {"models": "forest"}, "forest"),
        (np.arange(30) % 2, {"folds": 1}, "folds"),
        (np.arange(30) % 2, {"limit": 3}, "limit"),
        (np.arange(30) % 2, {"test": (np.ones((2, 3)), ["x", "y"])}, "share no name"),
        (np.arange(30) % 2, {"device": "cuda:99"}, "cuda:99"),
    ],
)
def test_a_bad_call_names_its_cause(labels, options, message):
    with pytest.raises(InputError, match=message):
        train((np.random.default_rng(0).normal(size=(len(labels), 3)), labels), **options)


@pytest.mark.parametrize("code", [-9999, 99999, 1e14])
@pytest.mark.parametrize("family", ["softmax", "svm"])
def test_one_code_for_a_missing_value_does_not_spoil_the_linear_models(blobs, family, code):
    X, y = blobs((150, 90, 60))
    X[3, 0] = code
    assert pixelfit.train((X, y), models=family, folds=2, progress=False).best.accuracy > 0.95


def test_a_value_whose_square_overflows_is_named(blobs):
    X, y = blobs()
    X[3, 5] = np.finfo(np.float32).min
    with pytest.raises(InputError, match=r"Row 3 .* -3.4e\+38, in column 5"):
        pixelfit.train((X, y), progress=False)


def test_a_knn_model_keeps_its_rows_when_the_caller_changes_theirs(blobs):
    X, y = blobs()
    model, queries = pixelfit.train((X, y), models="knn", progress=False).model, X.copy()
    X[:] = 0
    assert np.mean(model.predict(queries) == y) > 0.95


def test_a_numpy_seed_is_saved(tmp_path, blobs):
    pixelfit.train(blobs(), models="net", folds=2, seed=np.int64(1), progress=False).save(tmp_path)
    assert json.loads((tmp_path / "results.json").read_text())["best"]["params"]["random_state"] == 1


def test_out_of_fold_rows_give_back_the_reported_figures(tmp_path, blobs):
    X, y = blobs(apart=1.5)
    names, groups = np.array(["=a", "b,c", "d"])[y], np.arange(len(y)) // 2
    train((X, names, groups)).save(tmp_path)
    results = json.loads((tmp_path / "results.json").read_text())
    header, *rows = csv.reader((tmp_path / "out_of_fold.csv").read_text().splitlines())
    assert header == ["item", "label", "fold", "group", "predicted", "confidence", "'=a", "b,c", "d"]
    item, label, fold, group, predicted, confidence, *shares = map(np.array, zip(*rows, strict=True))
    shares = np.array(shares, float).T
    assert item.astype(int).tolist() == list(range(120))
    assert len(set(zip(group, fold, strict=True))) == 60
    assert np.mean(label == predicted) == results["best"]["accuracy"]
    assert confusion_matrix(label, predicted).tolist() == results["confusion"]
    np.testing.assert_array_equal(confidence.astype(float), shares.max(axis=1))
    for index, of in enumerate(results["per_class"].values()):
        assert of["auc"] == pytest.approx(roc_auc_score(y == index, shares[:, index]), abs=1e-3)
        assert of["specificity"] == np.mean(predicted[y != index] != header[6 + index])


def test_what_was_read_is_printed_first_and_saved(tmp_path, blobs, capsys):
    X, y = blobs((20, 10), width=2)
    lines = [
        f'{n},"{"a,b" if label else "c"}",{row[0]},{row[1]}'
        for n, (row, label) in enumerate(zip(X, y, strict=True))
    ]
    (tmp_path / "t.csv").write_text("\n".join(["id,label,p,q", *lines]))
    data = pixelfit.train(tmp_path / "t.csv", models="softmax").to_dict()["data"]
    printed = capsys.readouterr().err
    assert 'and no test part: "a,b" 10, "c" 20.' in printed
    assert 'features: "p", "q"' in printed
    assert data["counts"] == {"train": {"a,b": 10, "c": 20}}
    assert {"role": "labels", "file": "t.csv", "columns": ("label",)} in data["columns"]


def test_retraining_leaves_no_file_of_the_old_model(tmp_path, blobs):
    old = train(blobs())
    old.save(tmp_path)
    pixelfit.evaluate(old.model, blobs(seed=1), progress=False).save(tmp_path)
    pixelfit.export_model(old.model, tmp_path / "old.onnx")
    pixelfit.export_model(train(blobs(seed=2)).model, tmp_path / "another.onnx")
    (tmp_path / "notes.onnx").write_text("not a model")
    train(blobs(seed=3)).save(tmp_path)
    extra = {path.name for path in tmp_path.iterdir()} - {
        "model.safetensors",
        "results.json",
        "out_of_fold.csv",
    }
    assert extra == {"report.html", "another.onnx", "notes.onnx"}


def test_an_option_of_another_function_is_refused(blobs):
    with pytest.raises(TypeError, match="no option 'folds'"):
        pixelfit.embed(blobs(), folds=3)


def test_the_order_of_a_label_file_does_not_change_the_model(tmp_path, write_photos):
    photos = write_photos(tmp_path / "photos")
    paths = np.random.default_rng(0).permutation(sorted(photos.glob("*/*")))
    (tmp_path / "labels.csv").write_text("image,label\n" + "".join(f"{p},{p.parent.name}\n" for p in paths))
    by_folder, by_file = (
        train(data, features="hog", models="net").model for data in (photos, tmp_path / "labels.csv")
    )
    np.testing.assert_array_equal(by_file.predict_proba(photos), by_folder.predict_proba(photos))
