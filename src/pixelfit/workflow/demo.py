"""The data for `pixelfit demo`."""

import numpy as np
from sklearn.datasets import load_digits

from pixelfit.data.items import Dataset, Images, Items
from pixelfit.data.lazy import RowNumbers
from pixelfit.selection.folds import stratified_sample

TEST_IMAGES = 297  # leaves 1,500 to train on


def digits() -> Dataset:
    """The 1,797 handwritten 8×8 digits that scikit-learn ships (Alpaydin and Kaynak, UCI, 1998)."""
    bundle = load_digits()
    ink = np.rint(255 - bundle.images * (255 / 16)).astype(np.uint8)
    rows = np.arange(len(ink))
    whole = Items(RowNumbers(range(len(ink))), Images(ink), bundle.target)
    test = stratified_sample(bundle.target, TEST_IMAGES, seed=0)
    return Dataset(whole.take(np.delete(rows, test)), whole.take(test))
