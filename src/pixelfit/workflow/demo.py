"""The data for `pixelfit demo`."""

import numpy as np
from sklearn.datasets import load_digits

from pixelfit.data.dataset import Dataset, Part

# The set is in the order of its writers, so the last images are in hands that training has seen little of.
TEST_IMAGES = 297


def digits() -> Dataset:
    """The 1,797 handwritten 8×8 digits that scikit-learn ships (Alpaydin and Kaynak, UCI, 1998)."""
    bundle = load_digits()
    ink = np.rint(255 - bundle.images * (255 / 16)).astype(np.uint8)
    rows = np.arange(len(ink))
    whole = Part([str(row) for row in rows], ink, bundle.target)
    return Dataset(whole.take(rows[:-TEST_IMAGES]), whole.take(rows[-TEST_IMAGES:]))
