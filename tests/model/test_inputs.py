"""A model inside a program: images that are in memory, and one frame at a time."""

import io
import os
import tempfile

import numpy as np
import pytest
from PIL import Image

import pixelfit
from pixelfit import InputError
from pixelfit.features import extraction
from pixelfit.linalg import spill


@pytest.fixture(scope="module")
def photos(tmp_path_factory, write_photos):
    return write_photos(tmp_path_factory.mktemp("photos"), count=6)


def trained(data, **options):
    return pixelfit.train(data, folds=2, progress=False, **{"models": "softmax"} | options).model


@pytest.fixture(scope="module")
def on_hog(photos):
    return trained(photos, features="hog")


@pytest.fixture(scope="module")
def on_tokens(photos, pinned_weights):
    return trained(photos, features="dinov2-small", size=28, models="attention")


@pytest.fixture(scope="module")
def on_last_block(photos, pinned_weights):
    return trained(photos, features="dinov2-small", size=28, pool="cls+mean")


def grey(height, width):
    coarse = np.random.default_rng(0).integers(0, 256, (6, 6), np.uint8)
    return np.asarray(Image.fromarray(coarse).resize((width, height)))


def just_written(path):
    Image.open(path).save(file := io.BytesIO(), "PNG")
    return file


def piped(path):
    reader, writer = os.pipe()
    os.write(writer, path.read_bytes())
    os.close(writer)
    return os.fdopen(reader, "rb")


FORMS = {
    "bytes": lambda path: path.read_bytes(),
    "bytearray": lambda path: bytearray(path.read_bytes()),
    "memoryview": lambda path: memoryview(path.read_bytes()),
    "BytesIO": lambda path: io.BytesIO(path.read_bytes()),
    "just written": just_written,
    "open file": lambda path: path.open("rb"),
    "pipe": piped,
    "Pillow": Image.open,
    "array": lambda path: np.asarray(Image.open(path)),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_an_image_in_any_form_gets_its_files_answer(form, on_hog, photos):
    first, second = paths = [photos / "cat/0-0.png", photos / "dog/1-0.png"]
    expected = on_hog.predict_proba(paths)
    np.testing.assert_allclose(on_hog.classify(form(first)).probabilities, expected[:1], atol=1e-5)
    for inputs in (
        [form(first), form(second)],
        (form(first), form(second)),
        [form(first), second],
        [first, form(second)],
        map(form, paths),
    ):
        np.testing.assert_allclose(on_hog.predict_proba(inputs), expected, atol=1e-5)


def test_an_open_file_keeps_its_name_and_stays_open(on_hog, photos):
    with (photos / "cat/0-0.png").open("rb") as file:
        found = on_hog.classify([io.BytesIO(b"no image"), file])
        assert not file.closed
    assert (list(found.items), found.paths) == ([str(photos / "cat/0-0.png")], None)
    assert [skipped.item for skipped in found.skipped] == ["0"]


def test_a_file_that_gives_no_bytes_is_refused_with_advice(on_hog, photos):
    with (photos / "cat/0-0.png").open(encoding="latin-1") as text, pytest.raises(InputError, match='"rb"'):
        on_hog.predict(text)
    with pytest.raises(InputError, match="closed file"):
        on_hog.predict([text])


@pytest.mark.parametrize(
    "form",
    [np.asarray, np.float32, np.int64, lambda frame: frame / 255, lambda frame: frame[..., None]],
)
@pytest.mark.parametrize("name", ["on_hog", "on_last_block"])
def test_a_grey_frame_is_one_image_even_as_wide_as_the_features(name, form, request):
    model, frame = request.getfixturevalue(name), grey(576, 768)
    expected = model.predict_proba(Image.fromarray(frame))
    np.testing.assert_allclose(model.predict_proba(form(frame)), expected, atol=1e-5)


def test_grey_frames_go_in_lists_and_tuples_and_among_paths(on_hog, photos):
    frame, path = grey(40, 60), photos / "cat/0-0.png"
    expected = on_hog.predict_proba(Image.fromarray(frame))[0]
    for inputs in ([frame, frame], (frame, frame), [path, frame], [grey(9, 9), frame]):
        np.testing.assert_allclose(on_hog.predict_proba(inputs)[1], expected, atol=1e-5)


def test_a_grey_frame_has_one_heat_map(on_last_block):
    assert on_last_block.explain(grey(576, 768)).shape == (1, 2, 2)


@pytest.mark.parametrize("name", ["on_hog", "on_last_block"])
def test_the_models_own_features_stay_rows(name, photos, request):
    model = request.getfixturevalue(name)
    rows = np.tile(model.embed(pixelfit.read_dataset(photos).train)[1].block.rows, (20, 1))
    assert model.predict(rows).tolist() == model.predict(photos).tolist() * 20


def test_flattened_frames_stay_rows():
    X = np.random.default_rng(0).integers(0, 256, (64, 8, 8), np.uint8)
    model = trained((X, np.arange(64) % 2), features="pixels")
    np.testing.assert_allclose(model.predict_proba(X.reshape(64, 64)), model.predict_proba(X))
    np.testing.assert_allclose(model.predict_proba(X[3]), model.predict_proba(X)[3:4], atol=1e-5)


@pytest.mark.parametrize("rectified", [False, True])
def test_another_networks_features_are_not_taken_for_a_frame(rectified, on_hog):
    rows = np.random.default_rng(0).normal(size=(200, 512))
    with pytest.raises(InputError, match=r"512 values each.*put it in a list"):
        on_hog.predict(np.maximum(rows, 0) if rectified else rows)


def test_one_frame_of_many_bands_is_one_image():
    X = np.random.default_rng(0).integers(0, 4000, (20, 12, 12, 6), np.uint16)
    model = trained((X, np.arange(20) % 2), features="pixels", bands=(4, 3, 2))
    np.testing.assert_allclose(model.predict_proba(X[5]), model.predict_proba(X)[5:6], atol=1e-5)


@pytest.mark.parametrize("form", ["bytes", "Pillow", "array", "open file"])
def test_images_in_memory_leave_nothing_on_disk(form, on_tokens, photos, tmp_path, monkeypatch):
    paths = sorted(photos.glob("cat/*"))
    on_tokens.extractor.prepare()
    monkeypatch.setenv("PIXELFIT_CACHE", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))  # so that a temporary file fails
    on_tokens.classify(list(map(FORMS[form], paths)))
    on_tokens.predict(FORMS[form](paths[0]))
    assert list(tmp_path.iterdir()) == []
    on_tokens.predict(paths)
    assert list(tmp_path.iterdir()) != []


def test_many_images_tokens_go_to_a_file_and_give_the_same_answers(on_tokens, photos, monkeypatch):
    expected, files = on_tokens.predict_proba(photos), []

    def recorded(**options):
        files.append(tempfile.TemporaryFile(**options))  # noqa: SIM115
        return files[-1]

    monkeypatch.setattr(extraction, "TOKENS_IN_MEMORY", 1000)
    monkeypatch.setattr(spill, "TemporaryFile", recorded)
    np.testing.assert_array_equal(on_tokens.predict_proba(photos), expected)
    assert len(files) == 1


def test_a_16_bit_pillow_image_gets_its_files_answer(on_hog, tmp_path):
    Image.fromarray(grey(40, 40).astype(np.uint16) * 240).save(path := tmp_path / "deep.png")
    with Image.open(path) as image:
        np.testing.assert_allclose(on_hog.predict_proba(image), on_hog.predict_proba(path))


def test_a_closed_pillow_image_is_named(on_hog, photos):
    with Image.open(photos / "cat/0-0.png") as left:
        closed = Image.open(photos / "cat/0-0.png")
    closed.close()
    for image in left, closed:
        with pytest.raises(InputError, match="closed before its pixels were read"):
            on_hog.classify(image)
