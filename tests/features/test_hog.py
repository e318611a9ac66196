import numpy as np
import pytest
from skimage.feature import hog as reference

from pixelfit.features import restore_extractor
from pixelfit.features.hog import hog
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.threads import use_threads


@pytest.mark.parametrize(
    ("shape", "cell"),
    [((32, 32, 3), (8, 8)), ((64, 40, 3), (8, 8)), ((28, 28), (4, 4)), ((8, 48), (2, 8))],
)
@pytest.mark.parametrize("levels", [3, 256])  # few levels make ties between channels, and flat patches
def test_histograms_equal_scikit_images(shape, cell, levels):
    images = np.random.default_rng(0).integers(0, levels, (4, *shape), np.uint8)
    axis = -1 if len(shape) == 3 else None
    expected = np.array([reference(image, 9, cell, (2, 2), channel_axis=axis) for image in images])
    np.testing.assert_allclose(hog(images)[:, : expected.shape[1]], expected, atol=1e-6)


def test_colour_statistics_are_each_cells_mean_and_deviation(pictures):
    images = pictures()
    r, g, b = images.reshape(6, 4, 8, 4, 8, 3).astype(float).transpose(5, 0, 1, 3, 2, 4)
    colours = np.stack([(r + g + b) / 3 / 512, (r - g) / 256, ((r + g) / 2 - b) / 256], axis=3)
    expected = np.stack([colours.mean(axis=(4, 5)), 2 * colours.std(axis=(4, 5))], axis=-1)
    np.testing.assert_allclose(hog(images)[:, 324:], expected.reshape(6, -1), atol=1e-6)


@pytest.mark.parametrize("size", [(1, 1), (3, 2), (37, 45)])
def test_every_corner_of_any_size_is_seen(size):
    images = np.zeros((2, *size), np.uint8)
    images[1, -1, -1] = 255
    blank, marked = hog(images)
    assert not blank.any()
    assert marked.any()
    assert np.isfinite(marked).all()


def test_features_depend_on_neither_batch_nor_threads_nor_strides():
    images = np.random.default_rng(0).integers(0, 256, (400, 32, 32, 3), np.uint8)
    with use_threads(1):
        alone = hog(np.asfortranarray(images[::-7]))
    with use_threads(2):
        np.testing.assert_array_equal(hog(images)[::-7], alone)


def test_version_1_keeps_its_cells(fitted):
    images = np.random.default_rng(0).integers(0, 256, (2, 28, 28), np.uint8)
    today = fitted("hog", images).describe()
    old = {key: value for key, value in today.items() if "cell" not in key} | {
        "version": 1,
        "n_features": 356,
    }
    expected = [reference(image, 9, (7, 7), (2, 2)) for image in images]
    np.testing.assert_allclose(restore_extractor(old).embed(images)[:, :324], expected, atol=1e-6)


def test_floats_are_refused():
    with pytest.raises(InputError, match="uint8"):
        hog(np.zeros((1, 8, 8)))


def test_both_parts_share_a_scale_and_separate_cifar(cifar):
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    X, y = hog(cifar["x_train"][:20000]), cifar["y_train"][:20000].ravel()
    spread = X.std(axis=0)
    assert 0.5 < spread[:324].mean() / spread[324:].mean() < 2
    assert LinearDiscriminantAnalysis("lsqr").fit(X[:16000], y[:16000]).score(X[16000:], y[16000:]) > 0.57
