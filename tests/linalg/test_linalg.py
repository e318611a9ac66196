import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest

from pixelfit.linalg import products
from pixelfit.linalg.rows import gather, is_mapped, moments
from pixelfit.linalg.spectrum import principal_axes
from pixelfit.runtime.jobs import run_jobs


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("shape", [(3, 5, 7), (10, 3000, 130), (10, 40, 3000), (40, 500, 500)])
def test_a_thin_product_is_the_product(shape, in_place, monkeypatch):
    monkeypatch.setattr(products, "_multiplies_in_place", lambda: in_place)
    random = np.random.default_rng(0)
    thin, large = random.normal(size=shape[:2]), random.normal(size=shape[1:])
    for layout in (large, np.asfortranarray(large)):
        np.testing.assert_allclose(products.thin_product(thin, layout), thin @ large, atol=1e-10)


@pytest.mark.parametrize(("dtype", "offset"), [(np.uint8, 0), (np.float16, 100), (np.float64, 1e9)])
def test_moments_are_numpys(dtype, offset):
    random = np.random.default_rng(0)
    X, rows = (random.integers(0, 256, (9000, 300)) + offset).astype(dtype), random.permutation(9000)[:8000]
    expected = X[rows].mean(axis=0, dtype=float), X[rows].var(axis=0, dtype=float)
    np.testing.assert_allclose(moments(X, rows), expected, rtol=1e-10)


def test_principal_axes_are_the_singular_vectors():
    X = np.random.default_rng(0).normal(size=(500, 60)) * 0.7 ** np.arange(60) + 5
    _, singular, axes = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    spectrum = principal_axes(X, 4)
    np.testing.assert_allclose(spectrum.variances, singular[:4] ** 2 / 500, rtol=1e-4)
    np.testing.assert_allclose(np.abs(axes[:4] @ spectrum.axes), np.eye(4), atol=1e-3)


def test_gathered_rows_reach_a_worker_that_cannot_open_their_file(tmp_path, monkeypatch):
    monkeypatch.setattr("pixelfit.linalg.rows.GATHERED_BYTES", 0)
    monkeypatch.setattr("pixelfit.linalg.spill.TemporaryFile", tempfile.NamedTemporaryFile)  # as on Windows
    X, picked = np.arange(600).reshape(100, 2, 3), np.array([7, 2, 50])
    np.save(tmp_path / "X.npy", X)
    gathered = gather(np.load(tmp_path / "X.npy", mmap_mode="r"), picked)
    assert is_mapped(gathered)
    with ProcessPoolExecutor(1, get_context("spawn")) as worker:
        (arrived,) = run_jobs(worker, np.array, [gathered])
    np.testing.assert_array_equal(arrived, X[picked])
