import numpy as np
import pytest

from pixelfit.model.filler import fit_filler


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([0, 1], [-9999]),
        ([0, 1], [-9999, -999]),
        ([1, 2, 3, 4, 5], [99]),
        (np.linspace(36, 41, 50), [-9999, -9998, 999]),
        (np.linspace(0, 1, 50), [1.234e9]),
        ([100, 101, 500, 1000, 2000], []),
        ([0, 1000, 1010, 1050], []),
        (np.round(np.geomspace(1, 1e7, 40)), []),
        ([0, 0.001, 0.002, 3.5], []),
    ],
)
def test_codes_become_the_median_and_ordinary_values_stay(values, codes):
    X = np.r_[values, codes, np.nan][:, None]
    filled = fit_filler(X, np.arange(len(X)))(X)
    assert filled[:, 0].tolist() == [*values, *[np.median(values)] * (len(codes) + 1)]
    assert filled[:, 1].tolist() == [0] * len(values) + [1] * (len(codes) + 1)
