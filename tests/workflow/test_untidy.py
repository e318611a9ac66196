"""What happens to a folder of photos between a first run and a second."""

from functools import partial

import pytest
from PIL import Image

import pixelfit
from pixelfit import InputError

QUICK = {"features": "pixels", "models": "softmax", "progress": False}


@pytest.fixture
def photos(tmp_path, write_photos):
    return write_photos(tmp_path / "photos")


def shoot_as_a_burst(folder):
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0x9003] = "2026:05:01 12:00:00"
    for path in list(folder.iterdir()):
        Image.open(path).save(path.with_suffix(".jpg"), exif=exif, quality=95)
        path.unlink()


def test_photos_for_review_are_not_a_class(photos):
    (photos / "owl").rename(photos / "_review")
    assert pixelfit.train(photos, **QUICK).model.class_names == ["cat", "dog"]


def test_one_burst_for_each_class_is_refused_unless_bursts_are_waived(photos):
    for folder in photos.iterdir():
        shoot_as_a_burst(folder)
    with pytest.raises(InputError, match=r"cat.*dog.*owl.*bursts.*--group-by copies"):
        pixelfit.train(photos, **QUICK)
    assert pixelfit.train(photos, group_by="copies", **QUICK).best.accuracy == 1


def test_one_such_class_does_not_spoil_the_confidence_of_the_others(photos):
    shoot_as_a_burst(photos / "owl")
    result = pixelfit.train(photos, **QUICK)
    assert result.best.accuracy == pytest.approx(2 / 3)
    assert result.model.classify(photos / "cat").confidence.min() > 0.9


def test_a_patient_column_groups_and_a_test_part_that_shares_it_is_named(photos):
    paths = sorted(photos.glob("*/*"))
    lines = [f"{p},{p.parent.name},p{n % 5},{'train' if n % 10 else 'test'}" for n, p in enumerate(paths)]
    (photos / "labels.csv").write_text("\n".join(["image,label,Patient ID,split", *lines]))
    results = pixelfit.train(photos / "labels.csv", **QUICK).to_dict()
    assert results["grouping"].startswith("5 groups")
    assert any("3 are from groups that were also trained on" in note for note in results["notes"])


def test_a_lone_folder_named_test_hides_no_photo_from_predict(photos, tmp_path):
    model = pixelfit.train(photos, **QUICK).model
    (photos / "cat/test").mkdir()
    (photos / "dog").rename(photos / "cat/test/dog")
    assert len(model.predict(photos / "cat")) == 20


def test_nothing_but_unreadable_images_is_an_error_that_gives_reasons(photos):
    model = pixelfit.train(photos, **QUICK).model
    for path in photos.glob("*/*"):
        path.write_bytes(b"")
    for call in (
        model.classify,
        lambda data: pixelfit.evaluate(model, data),
        partial(pixelfit.embed, features="hog"),
        partial(pixelfit.train, **QUICK),
    ):
        with pytest.raises(InputError, match=r"0-0\.png.*empty"):
            call(photos)


@pytest.mark.parametrize(("name", "message"), [("photos/cat/0-0.png", "not replaced"), ("p.xlsx", ".csv or")])
def test_predict_refuses_a_name_that_is_not_for_its_output(command, photos, tmp_path, name, message):
    pixelfit.train(photos, **QUICK).save(tmp_path)
    assert message in command("predict", tmp_path, photos, "-o", tmp_path / name, status=2).stderr
    assert pixelfit.read_image(photos / "cat/0-0.png").shape == (24, 24, 3)
