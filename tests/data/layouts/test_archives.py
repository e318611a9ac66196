import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

from pixelfit.data import read_dataset, read_inputs
from pixelfit.data.layouts import archives


def archive(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile("data.zip", "w", method) as file:
        for name, contents in members.items():
            file.writestr(name, contents)
    return "data.zip"


def test_a_zip_reads_as_its_folder_and_its_names_can_be_given_back(photos, here, labelled):
    photos("p/pets/train/a/1.jpg", "p/pets/train/é/2.jpg", "p/pets/test/a/3.jpg", "p/__MACOSX/pets/a/1.jpg")
    photos("p/pets/train/a/raw.nef")
    shutil.make_archive("data", "zip", "p")
    dataset = read_dataset("data.zip")
    assert labelled(dataset.train) == {"data.zip/pets/train/a/1.jpg": "a", "data.zip/pets/train/é/2.jpg": "é"}
    assert Path(dataset.train.skipped[0].item) == Path("data.zip/pets/train/a/raw.nef")
    again = read_inputs(list(dataset.test.names))
    assert again.names == dataset.test.names
    assert again.inputs[0].read_bytes() == Path("p/pets/test/a/3.jpg").read_bytes()
    assert sorted(path.name for path in here.iterdir()) == ["data.zip", "p"]


def test_backslashes_part_folders_and_a_changed_archive_is_read_again(photos):
    photos("1.jpg")
    for names in (["a", "b"], ["cat", "dog"]):
        members = {f"{name}\\1.jpg": Path("1.jpg").read_bytes() for name in names}
        assert read_dataset(archive(members)).train.labels.tolist() == names


def test_a_lone_table_is_read_and_a_message_names_the_archive(here, refusal):
    part = read_dataset(archive({"t.csv": "label,u,v\na,1,2.5\nb,3,4.5\n"})).train
    np.testing.assert_equal(part.inputs, [[1, 2.5], [3, 4.5]])
    assert refusal(archive({"a.doc": "", "b.doc": ""})).startswith("data.zip has no images")


@pytest.mark.parametrize(
    "name", ["../out.jpg", "a/../../out.jpg", "..\\out.jpg", "{here}/out.jpg", "C:out.jpg"]
)
def test_a_name_that_leads_outside_is_refused(name, here, refusal):
    assert "leads out of the archive" in refusal(archive({name.format(here=here): "x"}))
    assert not (here / "out.jpg").exists()


@pytest.mark.parametrize("declared", [1 << 30, 40 << 30])
def test_too_large_an_archive_is_refused_before_it_is_unpacked(declared, here, refusal, monkeypatch):
    with zipfile.ZipFile("data.zip", "w") as file:
        file.writestr("a/1.jpg", "x")
        file.getinfo("a/1.jpg").file_size = declared
    monkeypatch.delattr(zipfile.ZipFile, "extract")
    assert f"The limit is {archives.MAX_BYTES >> 30} GiB" in refusal("data.zip")


def test_a_damaged_or_unusual_archive_is_refused(photos, here, refusal, damage):
    photos("1.jpg")
    members = {f"{name}/1.jpg": Path("1.jpg").read_bytes() for name in "ab"}
    assert "Deflate" in refusal(archive(members, zipfile.ZIP_BZIP2))
    assert damage(here / archive(members)) >= 20


def test_a_table_may_name_images_in_a_zip(photos, here, labelled):
    photos("p/1.jpg", "p/2.jpg")
    shutil.make_archive("data", "zip", "p")
    (here / "labels.csv").write_text("item,label\ndata.zip/1.jpg,a\ndata.zip/2.jpg,b\n")
    part = read_dataset("labels.csv").train
    assert labelled(part) == {"data.zip/1.jpg": "a", "data.zip/2.jpg": "b"}
    assert part.inputs[1].read_bytes() == Path("p/2.jpg").read_bytes()
