"""A folder of unlabelled photos whose names tell the truth."""

from pathlib import Path

import pytest

from pixelfit import Labeller

CLASSES = ("cat", "dog", "owl")


@pytest.fixture(scope="session")
def truth():
    """The class of each photo that `write_photos` wrote."""
    return lambda items: [CLASSES[int(Path(item).name[0])] for item in items]


@pytest.fixture
def photos(tmp_path, write_photos):
    """60 photos in one folder."""
    folder = write_photos(tmp_path / "photos", count=20)
    for path in list(folder.glob("*/*")):
        path.rename(folder / path.name)
    return folder


@pytest.fixture
def labeller(photos, tmp_path):
    with Labeller(photos, tmp_path / "project", features="pixels") as opened:
        yield opened


@pytest.fixture
def started(labeller, truth):
    """With twelve suggested labels."""
    items = labeller.suggest(12)
    labeller.label(items, truth(items))
    return labeller
