import pickle
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from pixelfit.features import backbone, batch
from pixelfit.features import cache as store
from pixelfit.features.dinov2 import Dinov2

RUN = """
import os, pickle, sys
from pixelfit.features import extract
from pixelfit.features.cache import Cache
{fault}
items, extractor = pickle.loads(open(sys.argv[1], "rb").read())
sys.stdout.buffer.write(extract(items, [extractor])[1].block.rows.tobytes())
"""
FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))"
KILLED_WHILE_WRITING = """
def put(cache, key, record, put=Cache.put, kept=[]):
    put(cache, key, record)
    kept.append(key)
    if len(kept) == 12:
        os.truncate(cache._path(key), 100)
        os._exit(9)
Cache.put = put
"""


@pytest.fixture
def embedded(monkeypatch):
    """The frames that have been through the network."""
    frames, run = [], Dinov2.run
    monkeypatch.setattr(
        Dinov2, "run", lambda self, frame, *rest: frames.append(frame) or run(self, frame, *rest)
    )
    return frames


@pytest.fixture
def paths(pictures, saved):
    return saved(pictures(24))


@pytest.fixture
def extractor(paths, fitted, tiny_dinov2):
    return fitted(tiny_dinov2(), paths)


@pytest.fixture
def expected(extractor, paths, rows, monkeypatch, tmp_path):
    """The features, made without leaving anything in the cache."""
    with monkeypatch.context() as patch:
        patch.setenv("PIXELFIT_CACHE", str(tmp_path / "elsewhere"))
        patch.setattr(backbone, "_sessions", {})
        return rows(extractor, paths, cache=False)


@pytest.fixture
def start(extractor, paths, as_items, tmp_path):
    """Starts a run in a process of its own."""
    (job := tmp_path / "job").write_bytes(pickle.dumps((as_items(paths), extractor)))
    return lambda fault="": subprocess.Popen(
        [sys.executable, "-B", "-c", RUN.format(fault=fault), job], stdout=subprocess.PIPE
    )


def test_only_new_contents_are_embedded(extractor, paths, rows, embedded, pictures):
    first = rows(extractor, paths[:20])
    paths[0] = paths[0].rename(paths[0].with_name("relabelled.png"))
    Image.fromarray(pictures(1, seed=5)[0]).save(paths[1])
    embedded.clear()
    second = rows(extractor, paths)
    assert len(embedded) == 5
    assert (second[:20] == first).all(axis=1).tolist() == [True, False] + [True] * 18


def test_arrays_are_cached_too(extractor, rows, embedded, pictures):
    np.testing.assert_array_equal(rows(extractor, pictures()), rows(extractor, pictures()))
    assert len(embedded) == 6


def test_every_setting_has_features_of_its_own(paths, fitted, rows, tiny_dinov2):
    folder = tiny_dinov2()
    settings = [
        {},
        {"precision": "float32"},
        {"crop": "center"},
        {"pool": "cls"},
        {"pool": "mean"},
        {"size": 28},
    ]
    extractors = [fitted(folder, paths, **options) for options in settings]
    extractors.append(fitted(tiny_dinov2("other", seed=1), paths))
    cached = [rows(extractor, paths[:2]).tobytes() for extractor in extractors]
    assert cached == [rows(extractor, paths[:2], cache=False).tobytes() for extractor in extractors]
    assert len(set(cached)) == 7


def test_large_photos_are_decoded_once_for_cheap_features(fitted, rows, saved, monkeypatch):
    photos = saved(np.random.default_rng(0).integers(0, 256, (2, 80, 80, 3), np.uint8))
    extractor = fitted("pixels", photos)
    first = rows(extractor, photos)
    monkeypatch.delattr(batch, "decode")
    np.testing.assert_array_equal(rows(extractor, photos), first)


@pytest.mark.parametrize("damage", ["flip", "cut", "empty", "swap"])
def test_damaged_records_and_graphs_are_made_again(damage, extractor, paths, rows, expected, cache, embedded):
    rows(extractor, paths)
    files = sorted(path for path in cache.rglob("*") if path.is_file())
    assert {"features", "graphs"} <= {file.parts[-3] for file in files}
    contents = [file.read_bytes() for file in files]
    for file, own, other in zip(files, contents, contents[1:] + contents[:1], strict=True):
        flipped = bytearray(own)
        flipped[len(own) * 9 // 10] ^= 1
        file.write_bytes({"flip": flipped, "cut": own[:-4], "empty": b"", "swap": other}[damage])
    backbone._sessions.clear()
    embedded.clear()
    for _ in range(2):
        np.testing.assert_array_equal(rows(extractor, paths), expected)
    assert len(embedded) == 24


def test_a_cache_that_cannot_be_written_is_done_without(extractor, paths, rows, expected, monkeypatch):
    monkeypatch.setenv("PIXELFIT_CACHE", str(paths[0] / "cache"))  # under a file, which stops root too
    np.testing.assert_array_equal(rows(extractor, paths), expected)


def test_a_full_disk_spoils_neither_this_run_nor_the_next(start, extractor, paths, rows, expected, cache):
    assert start(FULL_DISK).communicate()[0] == expected.tobytes()
    assert not list(cache.glob("features/*/*"))
    np.testing.assert_array_equal(rows(extractor, paths), expected)


def test_a_killed_run_resumes(start, extractor, paths, rows, expected, embedded):
    with start(KILLED_WHILE_WRITING) as run:
        assert run.wait() == 9
    np.testing.assert_array_equal(rows(extractor, paths), expected)
    assert 0 < len(embedded) <= 16


def test_two_runs_share_one_cache(start, extractor, paths, rows, expected, embedded):
    assert [run.communicate()[0] for run in [start(), start()]] == [expected.tobytes()] * 2
    np.testing.assert_array_equal(rows(extractor, paths), expected)
    assert not embedded


def test_a_file_that_changes_while_it_is_read_is_not_cached(extractor, paths, rows, expected, monkeypatch):
    original, decode = paths[0].read_bytes(), batch.decode
    with monkeypatch.context() as patch:
        patch.setattr(batch, "decode", lambda *a: paths[0].write_bytes(paths[1].read_bytes()) and decode(*a))
        rows(extractor, paths[:1])
    paths[0].write_bytes(original)
    np.testing.assert_array_equal(rows(extractor, paths[:1]), expected[:1])


def test_weights_are_hashed_again_only_when_they_change(tmp_path, monkeypatch):
    hashed, hash_file = [], store.hash_file
    monkeypatch.setattr(store, "hash_file", lambda path: hashed.append(path) or hash_file(path))
    monkeypatch.setattr(store, "SETTLED_SECONDS", -1)
    (file := tmp_path / "weights").write_bytes(b"one")
    assert store.remembered_hash(file) == store.remembered_hash(file) == hash_file(file)
    assert len(hashed) == 1
    file.write_bytes(b"other")
    assert store.remembered_hash(file) == hash_file(file)
