import numpy as np
import pytest
from scipy.spatial.distance import cdist

from pixelfit.selection.familiarity import fit_familiarity
from pixelfit.selection.folds import make_folds


def fitted(X):
    rows = np.arange(len(X))
    return fit_familiarity(X, rows % 2, rows, make_folds(rows % 2, rows, 5, 0), 0)


@pytest.mark.parametrize("count", [500, 12_000])
def test_about_two_in_a_hundred_ordinary_rows_are_flagged_and_the_centres_stay_few(count):
    X = 1e6 + np.random.default_rng(0).normal(size=(count + 5000, 20))
    familiarity = fitted(X[:count])
    assert familiarity.unfamiliar(X[count:]).mean() == pytest.approx(0.02, abs=0.012)
    assert familiarity.unfamiliar(X[count:] + 3).all()
    assert len(familiarity.centres) <= 256
    expected = cdist(X[:9] - familiarity.origin, familiarity.centres).min(axis=1)
    np.testing.assert_allclose(familiarity.distances(X[:9]), expected)


def test_no_centre_is_a_training_row():
    X = np.random.default_rng(0).normal(size=(40, 50))
    X[0] += 20
    assert fitted(X).distances(X).min() > 1
