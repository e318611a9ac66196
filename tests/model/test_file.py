import json
import struct
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import pixelfit
from pixelfit import InputError
from pixelfit.features import extract, restore_extractor

RELEASED = Path(__file__).parent / "version-1"
SECOND = RELEASED.with_name("version-2")
KINDS = sorted(path.stem for path in RELEASED.glob("*.safetensors"))


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("models") / "model.safetensors"


def rewritten(kind, path, change):
    with safe_open(RELEASED / f"{kind}.safetensors", "numpy") as file:
        header = json.loads(file.metadata()["pixelfit"])
    arrays = load_file(RELEASED / f"{kind}.safetensors")
    change(header, arrays)
    save_file(arrays, path, {"pixelfit": json.dumps(header)})
    return path


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_of_format_version_1_opens_and_predicts_the_same(kind):
    expected = json.loads((RELEASED / "expected.json").read_text())[kind]
    inputs = np.array(expected["rows"]) if "rows" in expected else RELEASED / "photos"
    answers = pixelfit.load(RELEASED / f"{kind}.safetensors").classify(inputs)
    assert answers.labels.tolist() == expected["labels"]
    assert answers.unfamiliar.tolist() == expected["unfamiliar"]
    np.testing.assert_allclose(answers.probabilities, expected["probabilities"], atol=1e-4)


@pytest.mark.parametrize("kind", ["table", "several-labels", "hog", "attention"])
def test_a_model_of_format_version_2_opens_and_predicts_the_same(kind, request):
    if kind == "attention":
        request.getfixturevalue("pinned_weights")
    expected = json.loads((SECOND / "expected.json").read_text())[kind]
    model = pixelfit.load(SECOND / f"{kind}.safetensors")
    inputs = [np.array(expected["rows"]) if "rows" in expected else RELEASED / "photos"]
    for answers in map(model.classify, inputs + [SECOND / "embedded"] * (kind == "attention")):
        assert answers.labels.tolist() == expected["labels"]
        assert answers.unfamiliar.tolist() == expected["unfamiliar"]
        np.testing.assert_allclose(answers.probabilities, expected["probabilities"], atol=1e-3)


def test_a_dinov2_model_of_format_version_1_opens_and_predicts_the_same(pinned_weights):
    expected = json.loads((RELEASED / "backbone/expected.json").read_text())
    model, photos = pixelfit.load(RELEASED / "backbone"), RELEASED / "photos"
    _, table = model.embed(pixelfit.read_dataset(photos).train)
    np.testing.assert_allclose(model.scores(table.block), expected["scores"], atol=1e-3)
    np.testing.assert_allclose(model.predict_proba(photos), expected["probabilities"], atol=1e-3)
    assert model.predict(photos).tolist() == expected["labels"]


def test_an_embed_folder_of_format_version_1_opens_whole():
    stored = pixelfit.read_dataset(RELEASED / "embedded").train
    extractor = restore_extractor(stored.source.block.extractor)
    fresh, table = extract(pixelfit.read_dataset(RELEASED / "photos").train, [extractor])
    assert [Path(item).name for item in stored.items] == [Path(item).name for item in fresh.items]
    assert stored.labels.tolist() == fresh.labels.tolist()
    np.testing.assert_allclose(stored.inputs, table.block.rows, atol=1e-5)
    np.testing.assert_array_equal(stored.source.thumbnails, table.thumbnails)
    model = pixelfit.train(RELEASED / "embedded", models="softmax", folds=2, progress=False).model
    assert model.predict(RELEASED / "photos").tolist() == model.predict(RELEASED / "embedded").tolist()


@pytest.mark.parametrize("family", ["knn", "svm", "softmax", "net"])
@pytest.mark.parametrize("layout", [np.asfortranarray, lambda X: X.astype(">f8"), lambda X: X > 1])
def test_a_saved_model_predicts_exactly_as_it_did(tmp_path, blobs, family, layout):
    X, y = blobs((15, 15, 15), apart=2)
    result = pixelfit.train((layout(X), y), models=family, folds=2, progress=False)
    result.save(tmp_path)
    np.testing.assert_array_equal(pixelfit.load(tmp_path).predict_proba(X), result.model.predict_proba(X))


def test_a_later_format_is_named(scratch):
    with pytest.raises(InputError, match="format version 3, from a later pixelfit"):
        pixelfit.load(rewritten("svm", scratch, lambda header, _: header.update(format_version=3)))


def test_other_files_are_told_apart(tmp_path):
    with pytest.raises(InputError, match="no model at"):
        pixelfit.load(tmp_path)
    save_file({"X": np.ones(3)}, tmp_path / "other.safetensors")
    with pytest.raises(InputError, match="not a model"):
        pixelfit.load(tmp_path / "other.safetensors")
    (tmp_path / "huge.safetensors").write_bytes(struct.pack("<Q", 1 << 50) + b"{}")
    with pytest.raises(InputError, match="cut off"):
        pixelfit.load(tmp_path / "huge.safetensors")


@given(st.sampled_from(KINDS), st.floats(0, 1, exclude_max=True))
def test_a_file_cut_off_anywhere_says_so(scratch, kind, share):
    contents = (RELEASED / f"{kind}.safetensors").read_bytes()
    scratch.write_bytes(contents[: int(share * len(contents))])
    with pytest.raises(InputError, match="cut off"):
        pixelfit.load(scratch)


@settings(max_examples=300)
@given(st.sampled_from(KINDS), st.data())
def test_a_damaged_file_is_refused_or_still_predicts(scratch, kind, data):
    def damage(header, arrays):
        places = [header, header["features"], header["classifier"], arrays, arrays]
        places += [inner for outer in places[1:3] for inner in outer.values() if isinstance(inner, dict)]
        place = places[data.draw(st.integers(0, len(places) - 1))]
        key = data.draw(st.sampled_from(sorted(place)))
        old = place.pop(key)
        values = [None, -1, 0, 10**12, "text", [], [[1]], {}, float("nan")]
        if place is arrays:
            values = [old[1:], old[:0], old[None], old.astype(np.int8), old + 100, old * np.nan, old[..., 0]]
        choice = data.draw(st.integers(0, len(values)))
        place.update(
            {key: values[choice].copy() if place is arrays else values[choice]}
            if choice < len(values)
            else {}
        )

    expected = json.loads((RELEASED / "expected.json").read_text())[kind]
    inputs = np.array(expected["rows"]) if "rows" in expected else RELEASED / "photos"
    try:
        answers = pixelfit.load(rewritten(kind, scratch, damage)).classify(inputs)
    except InputError:
        return
    np.testing.assert_allclose(answers.probabilities.sum(axis=1), np.ones(len(expected["labels"])))
    assert answers.probabilities.min() >= 0
