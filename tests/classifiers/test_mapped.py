"""Rows that are mapped from disk stream through every family, with the answers that rows in memory give."""

import tracemalloc

import numpy as np
import pytest

from pixelfit import KNNClassifier, SearchCV, SoftmaxClassifier, SVMClassifier, probe, use_threads


@pytest.fixture(scope="module")
def mapped(tmp_path_factory, blobs):
    X, y = blobs((50_000,) * 3, width=384)
    file = tmp_path_factory.mktemp("mapped") / "features.npy"
    np.save(file, X)
    return np.load(file, mmap_mode="r"), y


def traced(work):
    """The answer, and the most bytes held on the way."""
    tracemalloc.start()
    try:
        with use_threads(2):
            return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "estimator",
    [
        KNNClassifier(),
        SoftmaxClassifier(),
        SVMClassifier(),
        SearchCV(SoftmaxClassifier(), {"alpha": [1, 0.1]}, 3),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_the_file_is_never_copied_whole(estimator, mapped):
    X, y = mapped
    expected = estimator.fit(np.array(X), y).predict(X[:300])
    found, peak = traced(lambda: estimator.fit(X, y).predict(X[:300]))
    np.testing.assert_array_equal(found, expected)
    assert peak < X.nbytes / 2


def test_a_probe_that_must_split_the_file_keeps_both_parts_on_disk(mapped):
    expected = probe((np.array(mapped[0]), mapped[1]), protocol="clip-logreg", progress=False)
    found, peak = traced(lambda: probe(mapped, protocol="clip-logreg", progress=False))
    assert found == expected
    assert peak < mapped[0].nbytes / 2
