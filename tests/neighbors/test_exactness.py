"""Every route gives brute force's neighbours, in its order, on any number of threads."""

import platform
import runpy
import shutil
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pixelfit import use_threads
from pixelfit.neighbors import METRICS, index, nearest, routes
from pixelfit.neighbors.subset import Subset

ORACLE = Path(__file__).with_name("oracle.py")
brute_force = runpy.run_path(ORACLE)["brute_force"]
ROUTES = [
    *((route, metric) for route in ("brute", "tree", "device") for metric in METRICS),
    *((route, metric) for route in ("float", "bytes", "projected") for metric in ("euclidean", "cosine")),
    ("absolute", "manhattan"),
    ("grouped", "manhattan"),
]


def smooth(random, count, width):
    return random.normal(size=(count, 5)) @ random.normal(size=(5, width)) + random.normal(
        0, 0.1, (count, width)
    )


KINDS = {
    "pixels": lambda *shape: np.clip(128 + 40 * smooth(*shape), 0, 255).astype(np.uint8),
    "ties": lambda random, *shape: random.integers(0, 2, (40, shape[1]), np.uint8)[
        random.choice(40, shape[0])
    ],
    "floats": lambda *shape: smooth(*shape).astype(np.float32),
    "far from zero": lambda *shape: (10_000 + smooth(*shape)).astype(np.float32),
    "an outlier a row": lambda random, n, d: smooth(random, n, d) * np.exp(random.normal(0, 4, (n, 1))),
    "noise": lambda random, *shape: random.normal(size=shape),
}


def assert_exact(rows, queries, k, metric, **options):
    distances, indices = nearest(rows, queries, k, metric, **options)
    true_distances, true_indices = brute_force(rows, queries, k, metric)
    np.testing.assert_array_equal(indices, true_indices)
    if rows.dtype.kind == "f":  # NumPy adds in another order
        np.testing.assert_allclose(distances, true_distances, rtol=1e-13, atol=1e-14 * (metric == "cosine"))
    else:
        np.testing.assert_array_equal(distances, true_distances)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("route", "metric"), ROUTES)
def test_each_route_equals_brute_force(route, metric, kind, monkeypatch):
    if route == "device":
        pytest.importorskip("torch")
    if kind == "far from zero" and metric == "cosine":
        kind = "noise"  # such rows are parallel to within the oracle's own rounding
    monkeypatch.setattr(index, "choose_routes", lambda *_: (route,))
    monkeypatch.setattr(routes, "NARROW", 16)
    monkeypatch.setattr(routes, "CHUNK_ROWS", 256)
    monkeypatch.setattr("pixelfit.neighbors.products.LEAST_CAPTURED", 0)
    X = KINDS[kind](np.random.default_rng(0), 660, 5 if route == "tree" else 100)
    for threads in (1, 2):
        with use_threads(threads):
            assert_exact(X[:600], X[590:], 7, metric, device="torch:cpu" if route == "device" else "cpu")


@given(
    st.integers(0, 2**32),
    st.sampled_from(["bool", "uint8", "int8", "uint16", "int32", "float16", "float32", "float64"]),
    st.sampled_from(["euclidean", "manhattan"]),
    st.sampled_from([np.array, np.asfortranarray, lambda X: X.repeat(2, axis=1)[::-1, ::2]]),
)
def test_any_dtype_layout_and_k(seed, dtype, metric, layout):
    random = np.random.default_rng(seed)
    count, width = random.integers(1, 80, 2)
    X = layout(random.integers(0, 4, (count + 9, width)).astype(dtype))
    assert_exact(X[9:], X[:9], random.integers(1, count + 1), metric)


@pytest.mark.parametrize("metric", METRICS)
def test_the_answer_does_not_depend_on_the_batch(metric):
    X = KINDS["floats"](np.random.default_rng(0), 4000, 96)
    together = nearest(X[:3000], X[3000:], 5, metric)
    for query in (0, 999):
        alone = nearest(X[:3000], X[3000 + query][None], 5, metric)
        np.testing.assert_equal([found[query] for found in together], [found[0] for found in alone])


def test_folds_that_share_a_screen_see_only_their_own_rows():
    X, rows = KINDS["pixels"](np.random.default_rng(0), 1500, 64), np.arange(1500)
    splits = [(rows[rows % 3 != fold], rows[rows % 3 == fold]) for fold in range(3)]
    for (train, test), found in zip(splits, index.Index(Subset(X)).search_splits(splits, 4), strict=True):
        np.testing.assert_equal(tuple(found), brute_force(X[train], X[test], 4, "euclidean"))


def test_bytes_do_not_wrap():
    distances, _ = nearest(np.array([[0], [250]], np.uint8), np.array([[10]], np.uint8), 2)
    assert distances.tolist() == [[10, 240]]


@pytest.mark.parametrize("count", [1, 1000])
def test_floats_do_not_cancel(count):
    rows = np.full((1000, 64), 7, np.float32)
    rows[:, 0] = 10_000.5 - np.arange(1000) / 4
    distances, _ = nearest(rows, rows[[0] * count], 3)
    assert distances.tolist() == [[0, 0.25, 0.5]] * count


@pytest.mark.parametrize("route", ["brute", "bytes", "float"])
def test_very_wide_bright_rows_do_not_overflow(route, monkeypatch):
    monkeypatch.setattr(index, "choose_routes", lambda *_: (route,))
    X = np.random.default_rng(0).integers(250, 256, (24, 50_000), np.uint8)
    X[[0, -1]] = 0
    assert_exact(X[:20], X[20:], 20, "euclidean")


@pytest.mark.parametrize("scale", [2.0**-600, 2.0**600])
def test_extreme_units_change_no_neighbour(scale):
    X = smooth(np.random.default_rng(0), 2000, 40)
    distances, indices = nearest(scale * X[:1500], scale * X[1500:], 3)
    true_distances, true_indices = brute_force(X[:1500], X[1500:], 3, "euclidean")
    np.testing.assert_array_equal(indices, true_indices)
    np.testing.assert_allclose(distances / scale, true_distances, rtol=1e-13)


def test_no_full_distance_matrix_is_held():
    X = np.random.default_rng(0).standard_normal((20_000, 32), np.float32)
    nearest(X[:3000], X[:3000], 5)
    tracemalloc.start()
    with use_threads(2):
        nearest(X, X, 5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * len(X) ** 2 / 20


@pytest.mark.parametrize("metric", METRICS)
def test_cifar_at_full_size(cifar, metric):
    X = cifar["x_train"].reshape(50_000, -1)
    distances, indices = nearest(X[:20_000], X[45_000:], 10, metric)
    asked = [0, 1234, 4999]
    expected = brute_force(X[:20_000], X[45_000:][asked], 10, metric)
    np.testing.assert_equal((distances[asked], indices[asked]), expected)


def test_exact_on_avx2_without_vnni(tmp_path, monkeypatch):
    if not shutil.which("qemu-x86_64") or platform.machine() != "x86_64":
        pytest.skip("needs qemu-x86_64, from qemu-user, on x86-64")
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    line = ["qemu-x86_64", "-cpu", "Haswell", sys.executable, ORACLE]
    done = subprocess.run(line, capture_output=True, text=True)
    assert done.stdout == "saturates\n", done.stderr
