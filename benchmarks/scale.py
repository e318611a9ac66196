"""Many classes, a million rows mapped from disk beside a tenth of them, and two Dask workers beside one."""

import json
import os
import tempfile
import threading
import time
from functools import partial
from pathlib import Path

import numpy as np
from commands import run
from inputs import real_data
from sweep import clusters
from timing import best_of, megabytes

SIZES, COLUMNS, CLASSES, QUERIES = (100_000, 1_000_000), 384, 100, 10_000
PHOTOS = 600
MANY_CLASSES, MANY_SHAPES = 200, ((8000, 384), (20_000, 768))


def draw(count, seed):
    """Overlapping Gaussian classes, with a spectrum that falls as embeddings' does."""
    fixed, random = np.random.default_rng(0), np.random.default_rng(seed)
    centres = 0.17 * fixed.standard_normal((CLASSES, COLUMNS))
    mixing = (
        np.linalg.qr(fixed.standard_normal((COLUMNS, COLUMNS)))[0]
        * np.arange(1, COLUMNS + 1)[:, None] ** -0.5
    )
    y = random.integers(0, CLASSES, count)
    return ((random.standard_normal((count, COLUMNS)) + centres[y]) @ mixing).astype(np.float32), y


def many_classes():
    """For each shape: (seconds, megabytes, the estimate) of `train` on its defaults, and of softmax alone."""
    with tempfile.TemporaryDirectory() as name:

        def train(shape, *options):
            X, y = clusters(*shape, MANY_CLASSES, apart=5)
            np.savez(Path(name, "rows.npz"), X=X, y=y)
            seconds, peak, _ = run(Path(name), "train", "rows.npz", "-o", "out", *options)
            return (
                seconds,
                peak,
                json.loads(Path(name, "out", "results.json").read_text())["accuracy"]["estimate"],
            )

        train(MANY_SHAPES[0])  # compiles
        return [(train(shape), train(shape, "--models", "softmax")) for shape in MANY_SHAPES]


def write_rows(folder):
    X = np.lib.format.open_memmap(folder / "features.npy", "w+", np.float32, (SIZES[-1], COLUMNS))
    y = np.empty(len(X), int)
    for start in range(0, len(X), QUERIES):
        X[start : start + QUERIES], y[start : start + QUERIES] = draw(QUERIES, 2 + start)
    X.flush()
    np.save(folder / "labels.npy", y)


def on_disk(folder, name, count):
    """Its answer is the accuracy, and the most memory held beyond the file."""
    import pixelfit

    X, y = np.load(folder / "features.npy", mmap_mode="r")[:count], np.load(folder / "labels.npy")[:count]
    (queries, truth), held = draw(QUERIES, 1), []
    getattr(pixelfit, name)().fit(X[:5000], y[:5000]).predict(queries[:500])

    def watch():
        while True:
            held.append(megabytes("RssAnon"))
            time.sleep(0.01)

    threading.Thread(target=watch, daemon=True).start()
    return lambda: (np.mean(getattr(pixelfit, name)().fit(X, y).predict(queries) == truth), max(held))


def beyond_memory():
    """(estimator, seconds for each size, megabytes beyond the file, accuracy), the last two at the larger."""
    with tempfile.TemporaryDirectory() as folder:
        write_rows(Path(folder))
        for name in ("KNNClassifier", "SoftmaxClassifier", "NetClassifier"):
            small, large = (best_of(partial(on_disk, Path(folder), name, n), repeats=2) for n in SIZES)
            yield name, small[0], large[0], large[2][1], large[2][0]


def on_workers(count, cache):
    """From JPEG files to DINOv2 features on single-threaded workers that have already loaded the network."""
    from distributed import Client, LocalCluster

    import pixelfit

    os.environ["PIXELFIT_CACHE"] = cache
    cluster = LocalCluster(n_workers=count, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    client, paths = Client(cluster), sorted(real_data().glob("beans/train/*/*"))

    def embed(batch):
        photos = batch, [path.parent.name for path in batch]
        pixelfit.embed(photos, executor=client, progress=False)

    def close():
        client.close()
        cluster.close()

    embed(paths[-32:])
    return lambda: embed(paths[:PHOTOS]) or close


def embedding_seconds(workers):
    """In a process of its own, since Dask limits the threads of every process started after its workers."""
    with tempfile.TemporaryDirectory() as cache:
        return best_of(partial(on_workers, workers, cache), repeats=1)[0]
