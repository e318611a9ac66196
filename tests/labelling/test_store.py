"""Stored projects keep opening. format-1/ was made once, of synthetic photos, and is never made again."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from pixelfit import InputError, Labeller

LABELS = {"0-1.png": "cat", "0-3.png": "cat", "1-1.png": "chien é", "2-2.png": "owl", "2-3.png": "owl"}
WAITING = "0-1.png"  # drawn for the check, and not yet answered
OPEN = ["0-0.png", "1-0.png", "1-3.png", "2-0.png", "2-1.png"]


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "moved")


def test_a_project_of_format_1_opens_wherever_it_is_moved(stored):
    with Labeller(stored / "photos", stored / "project") as labeller:
        assert labeller.classes == ["cat", "chien é", "owl"]
        assert {Path(item).name: label for item, label in labeller.labels.items()} == LABELS
        checked = labeller.check()
        assert (checked.answered, checked.unanswered, checked.revised) == (2, 1, 0)
        assert [Path(item).name for item in labeller.sample(1)] == [WAITING]
        assert sorted(Path(item).name for item in labeller.suggest(99)) == OPEN
        assert labeller.wait().embedded.extractor.name == "pixels"
    assert not list(stored.glob("project/labels-edited*"))


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("PRAGMA user_version = 2", "later pixelfit"),
        ("PRAGMA application_id = 7", "another program"),
        ("DROP TABLE labels", "damaged"),
        (None, "not a database"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_and_left_alone(stored, statement, message):
    file = stored / "project" / "labels.sqlite"
    if statement:
        with closing(sqlite3.connect(file)) as database:
            database.execute(statement)
    else:
        file.write_bytes(b"rubbish" * 999)
    before = file.read_bytes()
    with pytest.raises(InputError, match=message):
        Labeller(stored / "photos", stored / "project")
    assert file.read_bytes() == before
