from unittest import SkipTest

import pytest


@pytest.fixture
def run_check():
    """Runs one of scikit-learn's checks. One that is for a method that the estimator lacks passes."""

    def run(estimator, check):
        try:
            check(estimator)
        except SkipTest as skip:
            if "does not have a" not in str(skip):
                raise

    return run
