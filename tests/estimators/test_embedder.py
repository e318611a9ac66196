import pickle

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.compose import make_column_transformer
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import pixelfit


@pytest.fixture
def photos(tmp_path, write_photos):
    paths = sorted(write_photos(tmp_path).glob("*/*.png"))
    return paths, [path.parent.name for path in paths]


def test_it_works_in_a_pipeline_in_cross_validation_and_after_pickling(photos):
    paths, labels = photos
    pipeline = make_pipeline(pixelfit.Embedder("hog"), pixelfit.SoftmaxClassifier())
    assert cross_val_score(pipeline, paths, labels, cv=3).mean() > 0.9
    assert pickle.loads(pickle.dumps(pipeline.fit(paths, labels))).predict(paths).tolist() == labels


def test_every_form_of_an_image_gives_its_pixels(photos):
    paths, _ = photos
    arrays = np.array([np.asarray(Image.open(path)) for path in paths])
    embedder = pixelfit.Embedder("pixels").fit(paths)
    for form in (
        np.array(list(map(str, paths))),
        [p.read_bytes() for p in paths],
        list(map(Image.open, paths)),
        arrays,
    ):
        np.testing.assert_array_equal(embedder.transform(form), arrays.reshape(len(paths), -1))
    by_column = make_column_transformer((embedder, ["file"])).fit_transform(pd.DataFrame({"file": paths}))
    np.testing.assert_array_equal(by_column, arrays.reshape(len(paths), -1))


def test_an_unreadable_image_is_an_error_and_not_a_missing_row(photos):
    paths, _ = photos
    paths[3].write_bytes(b"")
    with pytest.raises(pixelfit.InputError, match=paths[3].name):
        pixelfit.Embedder("hog").fit_transform(paths)
