import numpy as np
import pytest

from pixelfit import InputError, sort_into
from pixelfit.model import Predictions


def predictions(folder, classes, probabilities, unfamiliar=None, name="photo.jpg"):
    paths = [folder / "in" / str(row) / name for row in range(len(probabilities))]
    for row, path in enumerate(paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(str(row))
    flags = np.array(unfamiliar or [False] * len(paths))
    return Predictions(list(map(str, paths)), paths, np.array(classes), np.array(probabilities), flags, ())


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*") if path.is_file()
    }


def test_doubtful_and_unfamiliar_photos_go_to_review_and_nothing_is_overwritten(tmp_path):
    found = predictions(
        tmp_path, ["a", "b"], [[0.9, 0.1], [0.1, 0.9], [0.6, 0.4], [1, 0]], [False] * 3 + [True]
    )
    (tmp_path / "out/a").mkdir(parents=True)
    (tmp_path / "out/a/photo.jpg").write_text("mine")
    for _ in range(2):
        assert sort_into(found, tmp_path / "out") == {"a": 1, "b": 1, "_review": 2}
        assert contents(tmp_path / "out") == {
            "a/photo.jpg": "mine",
            "a/photo (2).jpg": "0",
            "b/photo.jpg": "1",
            "_review/photo.jpg": "2",
            "_review/photo (2).jpg": "3",
        }


def test_any_class_name_gets_a_folder_of_its_own_inside(tmp_path):
    classes = ["..", "../up", "/abs", "a\\b", "a/b", "Cat", "cat", "_review", "CON", "猫" * 300, "C:"]
    sort_into(predictions(tmp_path, classes, np.eye(len(classes))), tmp_path / "out")
    folders = [name.split("/")[:-1] for name in contents(tmp_path / "out")]
    assert len({folder.lower() for (folder,) in folders} - {"_review", "con"}) == len(classes)
    assert {path.name for path in tmp_path.iterdir()} == {"in", "out"}


def test_links_do_not_lead_a_copy_outside(tmp_path):
    found = predictions(tmp_path, ["a", "b"], np.eye(2))
    (tmp_path / "out/a").mkdir(parents=True)
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "out/a/photo.jpg").symlink_to(tmp_path / "elsewhere/photo.jpg")
    (tmp_path / "out/b").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(InputError, match="link"):
        sort_into(found, tmp_path / "out")
    (tmp_path / "out/b").unlink()
    sort_into(found, tmp_path / "out")
    assert contents(tmp_path / "elsewhere") == {}


def test_a_photo_that_a_person_has_moved_is_not_sorted_again(tmp_path):
    found = predictions(tmp_path, ["a", "b"], [[0.9, 0.1]])
    sort_into(found, tmp_path / "out")
    (tmp_path / "out/a").rename(tmp_path / "out/b")
    assert sort_into(found, tmp_path / "out") == sort_into(found, tmp_path / "out", 0.95) == {"b": 1}
    assert contents(tmp_path / "out") == {"b/photo.jpg": "0"}
