import pytest

import pixelfit


@pytest.fixture(scope="session")
def trained(tmp_path_factory, write_photos):
    """A folder with photos/, and in out/ a linear model of their pixels."""
    folder = tmp_path_factory.mktemp("trained")
    photos = write_photos(folder / "photos")
    pixelfit.train(photos, features="pixels", models="softmax", progress=False).save(folder / "out")
    return folder
